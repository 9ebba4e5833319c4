"""Dropout and attention for a CPU, where PyTorch's own take as long as all the linear layers."""

from typing import Any

import torch
from torch import Tensor, nn

_ATTENTION = "dst_cl_packed"
_LEVELS = 1 << 16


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


def replace_dropout(model: nn.Module) -> None:
    for name, module in [*model.named_modules()]:
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))


def allow_packing(bert: Any) -> None:
    """Prepare a BERT for `encode_packed`. Its other calls work as before."""
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(_ATTENTION, _attention)
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    bert.set_attn_implementation(_ATTENTION)


def encode_packed(bert: Any, embedded: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
    """The states of `embedded` [inputs, length, width], with zeros at padding.

    All real tokens pass through the layers as one row, so only attention meets any padding.
    `mask` [inputs, 1, 1, length] is added to the attention scores, and is zero at real tokens.
    """
    real = (mask.flatten() == 0).nonzero().squeeze(1)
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
