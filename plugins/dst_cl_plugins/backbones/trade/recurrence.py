"""Several GRUs over padded rows at once, for a CPU.

PyTorch's own takes the weights' gradient one step at a time there. This takes it in one product,
and under autocast keeps the state in fp32.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from dst_cl_plugins.backbones.decoder import run_gru


def run_together(grus: Sequence[Any], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """The states [rows, length, width] of one-layer GRUs of one size, each on its own input."""
    # PyTorch's own is faster for the one row of a tracked turn.
    plain = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if (plain and len(inputs[0]) == 1) or not inputs[0].is_cpu:
        return [run_gru(gru, each)[0] for gru, each in zip(grus, inputs, strict=True)]
    projected = [
        linear(each.transpose(0, 1), gru.weight_ih_l0, gru.bias_ih_l0)
        for gru, each in zip(grus, inputs, strict=True)
    ]
    weight = torch.stack([gru.weight_hh_l0 for gru in grus]).to(projected[0].dtype)
    bias = torch.stack([gru.bias_hh_l0 for gru in grus])[:, None]
    recur: Any = _Recurrence.apply
    states: Tensor = recur(torch.stack(projected), weight, bias)
    return states.transpose(1, 2).unbind()


class _Recurrence(torch.autograd.Function):
    """Shapes: G GRUs, T steps, B rows, W wide. The gates are reset, update and new."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """[G, T, B, 3W], [G, 3W, W] and [G, 1, 3W] to [G, T, B, W]."""
        grus, steps, rows, _ = projected.shape
        width, across = weight.shape[2], weight.transpose(1, 2).contiguous()
        states = bias.new_zeros(grus, steps + 1, rows, width)
        gates = bias.new_empty(grus, steps, rows, 4 * width)
        reset, update, recalled, new = gates.split(width, dim=3)
        for step in range(steps):
            state, given = states[:, step], projected[:, step]
            torch.add(state.to(across.dtype) @ across, bias, out=gates[:, step, :, : 3 * width])
            gates[:, step, :, : 2 * width].add_(given[..., : 2 * width]).sigmoid_()
            torch.mul(reset[:, step], recalled[:, step], out=new[:, step])
            new[:, step].add_(given[..., 2 * width :]).tanh_()
            torch.lerp(new[:, step], state, update[:, step], out=states[:, step + 1])
        ctx.save_for_backward(states, gates, weight)
        return states[:, 1:]

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, gates, weight = ctx.saved_tensors
        grus, steps, rows, width = incoming[0].shape
        by_input = weight.new_empty(grus, steps, rows, 3 * width)
        by_state = torch.empty_like(by_input)
        carried = states.new_zeros(grus, rows, width)
        for step in reversed(range(steps)):
            reset, update, recalled, new = gates[:, step].split(width, dim=2)
            whole = carried + incoming[0][:, step]
            kept = whole * update
            fresh = whole - kept
            of_new = fresh * (1 - new.square())
            of_recalled = of_new * reset
            of_reset = of_recalled * recalled * (1 - reset)
            of_update = fresh * update * (states[:, step] - new)
            by_input[:, step] = torch.cat([of_reset, of_update, of_new], dim=2)
            by_state[:, step] = torch.cat([of_reset, of_update, of_recalled], dim=2)
            carried = kept + by_state[:, step] @ weight
        flat, before = by_state.flatten(1, 2), states[:, :-1].flatten(1, 2).to(weight.dtype)
        return by_input, flat.transpose(1, 2) @ before, flat.sum(1, True, dtype=states.dtype)
