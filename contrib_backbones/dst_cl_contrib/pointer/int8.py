"""BERT's forward pass in ONNX Runtime with 8-bit matrix products, for a CPU that has VNNI.

Each token has a scale of its own and each turn runs alone, so a turn's states never depend on its
batch. One scale for a whole turn would be a quarter faster, with more than twice the error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dst_cl_contrib.pointer.graph import MICROSOFT, Graph, Node


def is_supported(model: Any) -> bool:
    """Without VNNI, sums of 8-bit products saturate."""
    config = model.config
    plain = config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder
    return bool(plain and torch.cpu._is_vnni_supported())


def _linear(rows: Node, *parts: nn.Linear) -> Node:
    weight = torch.cat([part.weight for part in parts])
    columns = weight.abs().amax(dim=1).clamp_min(1e-8) / 127
    integers = (weight.T / columns).round().to(torch.int8).contiguous()
    scales = rows("Abs").amax(1, keep=True) * (1 / 127) + 1e-10
    middle = torch.tensor(128, dtype=torch.uint8)
    quantized = rows("Div", scales)("QuantizeLinear", 1.0, middle)
    product = quantized("MatMulIntegerToFloat", integers, 1.0, columns, middle, domain=MICROSOFT)
    return product * scales + torch.cat([part.bias for part in parts])


def _layer(states: Node, layer: Any, heads: int) -> Node:
    attention = layer.attention.self
    size = attention.query.out_features // heads
    projected = _linear(states, attention.query, attention.key, attention.value)
    parts = projected.view(0, 3, heads, size).permute(1, 2, 0, 3)
    queries, keys, values = (parts("Gather", number) for number in range(3))
    scores = queries("FusedMatMul", keys, transB=1, alpha=size**-0.5, domain=MICROSOFT)
    attended = (scores("Softmax") @ values).permute(1, 0, 2)
    merged = _linear(attended("Flatten"), layer.attention.output.dense)
    states = (merged + states).normed(layer.attention.output.LayerNorm)
    wide = _linear(states, layer.intermediate.dense)("Gelu", domain=MICROSOFT)
    return (_linear(wide, layer.output.dense) + states).normed(layer.output.LayerNorm)


class Int8Bert:
    def __init__(self, model: Any, layers: Sequence[int]) -> None:
        tables, graph = model.embeddings, Graph()
        self._tokens, self._places, self._segments = (
            each.weight.detach().numpy()
            for each in (
                tables.word_embeddings,
                tables.position_embeddings,
                tables.token_type_embeddings,
            )
        )
        embedded = graph.input("embedded", np.float32, "tokens", model.config.hidden_size)
        hidden = [embedded.normed(tables.LayerNorm)]
        for layer in model.encoder.layer:
            hidden.append(_layer(hidden[-1], layer, model.config.num_attention_heads))
        first, *others = (hidden[layer] for layer in layers)
        self._run = graph.compile(first.joined(1, *others))

    def __call__(self, ids: Sequence[int], second: int) -> Tensor:
        """[tokens, width] of the chosen layers. `second` is where the second segment begins."""
        segments = np.minimum(np.arange(len(ids)) >= second, len(self._segments) - 1)
        embedded = self._tokens[[*ids]] + self._places[: len(ids)] + self._segments[segments]
        return torch.from_numpy(self._run({"embedded": embedded})[0])
