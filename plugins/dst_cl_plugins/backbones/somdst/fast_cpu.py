"""Faster dropout, attention and linear layers for a CPU, which compute the same functions."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_ATTENTION = "dst_cl_packed"
_LEVELS = 1 << 16
_TOKENS_ROUNDED_TO = 32
_WIDE = 256
"""A narrower layer takes less time than oneDNN needs to prepare for it."""


def dropped(values: Tensor, rate: float) -> Tensor:
    """Dropout that cuts four 16-bit numbers from each random draw, where PyTorch takes one."""
    if not (cut := min(round(rate * _LEVELS), _LEVELS - 1)):
        return values
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None)
    kept = draws.view(torch.int16)[: values.numel()].ge_(cut - _LEVELS // 2)
    return values * kept.view(values.shape).to(values.dtype).mul_(_LEVELS / (_LEVELS - cut))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropped(input, self.p) if self.training and input.is_cpu else super().forward(input)


class Linear(nn.Linear):
    """Tracks through oneDNN, whose fp32 product is twice as fast as MKL's on AMD's processors."""

    def forward(self, input: Tensor) -> Tensor:
        training = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
        if training or not input.is_cpu or input.dtype != torch.float32:
            return super().forward(input)
        return linear(input.contiguous().to_mkldnn(), self.weight, self.bias).to_dense()


def replace_layers(encoder: nn.Module) -> None:
    """In place, so that parameters keep their names."""
    has_onednn = torch.backends.mkldnn.is_available()
    tuned = has_onednn and torch.backends.cpu.get_cpu_capability() == "AVX512"
    for module in encoder.modules():
        if type(module) is nn.Dropout:
            module.__class__ = Dropout
        elif type(module) is nn.Linear and tuned and module.in_features >= _WIDE:
            module.__class__ = Linear


def allow_packing(bert: Any) -> None:
    """Prepare a BERT for `encode_packed`. Its other calls work as before."""
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(_ATTENTION, _attention)
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    bert.set_attn_implementation(_ATTENTION)


def encode_packed(bert: Any, embedded: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
    """The states of `embedded` [inputs, length, width]. Those of padding mean nothing.

    All real tokens pass through the layers as one row, so only attention meets any padding.
    `mask` [inputs, 1, 1, length] is added to the attention scores, and is zero at real tokens.
    """
    padding = mask.flatten() < 0
    count = len(padding) - int(padding.sum())
    # Some padding rounds the count up, because oneDNN compiles a kernel for each new shape.
    real = padding.argsort(stable=True)[: count + -count % _TOKENS_ROUNDED_TO]
    output = bert(
        inputs_embeds=embedded.flatten(0, 1).index_select(0, real)[None],
        token_type_ids=segments.flatten()[real][None],
        position_ids=(real % embedded.shape[1])[None],
        attention_mask=mask,
        real_tokens=real,
    )
    return _unpacked(output.last_hidden_state[0], real, mask)


def _unpacked(rows: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """[tokens, ...] to [inputs, length, ...]"""
    table = rows.new_zeros(mask.numel(), *rows.shape[1:]).index_copy_(0, real, rows)
    return table.view(len(mask), -1, *rows.shape[1:])


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    real_tokens: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Plain products, which in bf16 are four times as fast as the fused kernel."""
    if real_tokens is None:
        from transformers import AttentionInterface

        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)[0], None
    query, key, value = (
        _unpacked(each[0].transpose(0, 1), real_tokens, mask).transpose(1, 2)
        for each in (query * options["scaling"], key, value)
    )
    weights = (query @ key.mT).add_(mask.to(query.dtype)).softmax(dim=3)
    context = dropped(weights, options["dropout"]) @ value
    return context.transpose(1, 2).flatten(0, 1).index_select(0, real_tokens)[None], None
