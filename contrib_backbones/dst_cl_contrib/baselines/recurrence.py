"""Many bidirectional LSTMs over the same texts at once.

These models read each text once for each slot. PyTorch's LSTM would take a call for each, would
project the same words again for each, and on a CPU is fast only if it reads the padding too.
This stays because it makes an update of GLAD or GCE over 1.3 times as fast as `nn.LSTM` does.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from dst_cl_contrib.baselines.layers import rounded_up
from dst_cl_contrib.baselines.lexicon import Texts

# Word vectors are small, and with the usual weights attention would long stay flat.
_INPUT_GAIN = 3.0


class BiLstm(nn.Module):
    """The weights of one, whose states are `2 * width` wide. `run_together` runs it."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        directions = [nn.Linear(input_width, 4 * width) for _ in range(2)]
        for layer in directions:
            nn.init.normal_(layer.weight, std=_INPUT_GAIN * input_width**-0.5)
        self.inputs = nn.ModuleList(directions)
        bound = width**-0.5
        self.recurrent = nn.Parameter(torch.empty(2, width, 4 * width).uniform_(-bound, bound))


def run_together(
    lstms: Sequence[Any], words: Tensor, texts: Texts, offsets: Tensor | None = None
) -> Tensor:
    """[rows, length, input width] to [LSTMs, rows, length, 2 * width], with zeros at padding.

    With `offsets` [runs, 8 * width], one LSTM runs several times, each with its own gate biases.
    """
    ordered = [rounded_up(words.flatten(0, 1).index_select(0, order)) for order in texts.orders]
    gates = torch.stack([lstm.inputs[way](ordered[way]) for lstm in lstms for way in range(2)])
    weights = torch.cat([lstm.recurrent.to(gates.dtype) for lstm in lstms])
    if offsets is not None:
        gates = (gates + offsets.to(gates.dtype).view(len(offsets), 2, 1, -1)).flatten(0, 1)
        weights = weights.repeat(len(offsets), 1, 1)
    recur: Any = _Recurrence.apply
    states = recur(gates, weights, texts.step_sizes)[:, : texts.orders.shape[1]]
    runs, width = len(states) // 2, states.shape[2]
    places = torch.cat([2 * texts.orders[0], 2 * texts.orders[1] + 1])
    unpacked: Tensor = states.new_zeros(runs, 2 * texts.ids.numel(), width)
    unpacked.index_copy_(1, places, states.reshape(runs, -1, width))
    return unpacked.view(runs, *texts.ids.shape, 2 * width)


def last_states(states: Tensor, texts: Texts) -> tuple[Tensor, Tensor]:
    """Where each direction of `run_together` ends: two [LSTMs, rows, width]."""
    ahead, behind = states.chunk(2, dim=3)
    rows = torch.arange(len(texts.ids), device=states.device)
    return ahead[:, rows, texts.mask.sum(dim=1) - 1], behind[:, :, 0]


def _steps(sizes: Sequence[int]) -> list[tuple[slice, slice]]:
    """Each step's words, and the words before them in the same rows."""
    starts = [0, *accumulate(sizes)]
    return [
        (slice(start, start + size), slice(before, before + size))
        for start, before, size in zip(starts, [0, *starts], sizes, strict=False)
    ]


class _Recurrence(torch.autograd.Function):
    """Shapes: G runs, N words, W wide. The gates are input, forget, output and new.

    The weights' gradient is taken in one product, and under autocast the cells stay in fp32.
    """

    @staticmethod
    def forward(ctx: Any, projected: Tensor, weights: Tensor, sizes: Sequence[int]) -> Tensor:
        """[G, N, 4W] and [G, W, 4W] to [G, N, W]."""
        width = weights.shape[1]
        states = projected.new_zeros(*projected.shape[:2], width)
        ctx.steps, ctx.kept = _steps(sizes), []
        cell = torch.zeros_like(states[:, : sizes[0]], dtype=torch.float)
        for now, before in ctx.steps:
            given = projected[:, now]
            gates = (given.baddbmm(states[:, before], weights) if now.start else given).float()
            opened, new = gates[..., : 3 * width].sigmoid(), gates[..., 3 * width :].contiguous()
            (admit, forget, emit), new = opened.chunk(3, dim=2), new.tanh()
            old = cell[:, : new.shape[1]]
            cell = (admit * new).addcmul_(forget, old)
            squashed = cell.tanh()
            states[:, now] = emit * squashed
            if any(ctx.needs_input_grad):
                ctx.kept.append((opened, new, old, squashed))
        ctx.save_for_backward(states, weights)
        return states

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor, Tensor, None]:
        states, weights = ctx.saved_tensors
        aten, (runs, words, width) = torch.ops.aten, states.shape
        back = weights.transpose(1, 2).contiguous()
        of_gates, earlier = states.new_zeros(runs, words, 4 * width), torch.zeros_like(states)
        later_state = later_cell = states.new_zeros(runs, 0, width)
        for (now, before), kept in zip(reversed(ctx.steps), reversed(ctx.kept), strict=True):
            opened, new, old, squashed = kept
            admit, forget, emit = opened.chunk(3, dim=2)
            of_state = incoming[0][:, now].to(torch.float, copy=True)
            of_state[:, : later_state.shape[1]] += later_state
            of_cell = aten.tanh_backward(of_state * emit, squashed)
            of_cell[:, : later_cell.shape[1]] += later_cell
            of_opened = torch.cat([of_cell * new, of_cell * old, of_state * squashed], dim=2)
            of_gates[:, now, : 3 * width] = aten.sigmoid_backward(of_opened, opened)
            of_gates[:, now, 3 * width :] = aten.tanh_backward(of_cell * admit, new)
            if now.start:
                later_state, later_cell = of_gates[:, now] @ back, of_cell * forget
                earlier[:, now] = states[:, before]
        return of_gates, earlier.transpose(1, 2) @ of_gates, None
