"""Running and freezing a Hugging Face encoder, whichever of the BERT family it is."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from dst_cl import InputError
from dst_cl_plugins.backbones.pointer_generator import IMPOSSIBLE
from dst_cl_plugins.backbones.somdst.batches import Layout
from dst_cl_plugins.backbones.somdst.fast_cpu import encode_packed


def is_bert(encoder: Any) -> bool:
    """Whether it has BERT's own architecture, as MiniLM does."""
    return encoder.config.model_type == "bert" and not encoder.config.is_decoder


def layer_names(encoder: Any) -> list[str]:
    """The transformer layers, lowest first. ALBERT repeats one, and so has none."""
    return [
        f"{name}.{place}"
        for name, module in encoder.named_modules()
        if isinstance(module, nn.ModuleList) and len(module) == encoder.config.num_hidden_layers
        for place in range(len(module))
    ]


def freeze_lowest(encoder: Any, count: int) -> None:
    """Freeze the embeddings and the first `count` layers."""
    layers = layer_names(encoder)
    if count > len(layers):
        raise InputError(
            f"The encoder has {len(layers)} layers of their own weights. "
            "Lower backbone.frozen_layers."
        )
    for name in ("embeddings", *layers[:count]):
        encoder.get_submodule(name).requires_grad_(False)


def encode(encoder: Any, embedded: Tensor, layout: Layout, pack: bool) -> tuple[Tensor, Tensor]:
    """The states [inputs, length, width], and the pooled [CLS] states [inputs, width]."""
    has_segments = getattr(encoder.config, "type_vocab_size", 0) > 1
    mask = ~layout.padding
    if is_bert(encoder):
        # Given a plain mask, transformers would wait for a GPU to say whether it holds any padding.
        mask = (layout.padding * IMPOSSIBLE)[:, None, None]
        if pack and embedded.is_cpu:
            states = encode_packed(encoder, embedded, layout.segments * has_segments, mask)
            return states, encoder.pooler(states)
    segments = {"token_type_ids": layout.segments} if has_segments else {}
    # The first DeBERTa masks with fp32's lowest number, which overflows in bf16.
    needs_fp32 = encoder.config.model_type == "deberta"
    with torch.autocast(embedded.device.type, enabled=False) if needs_fp32 else nullcontext():
        output = encoder(inputs_embeds=embedded, attention_mask=mask, **segments)
    states, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
    return states, states[:, 0].tanh() if pooled is None else pooled
