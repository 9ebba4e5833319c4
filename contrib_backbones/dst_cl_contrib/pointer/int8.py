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
from dst_cl_contrib.pointer.words import Words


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
        shares = graph.input("shares", np.float32, "places", "tokens")
        self._run = graph.compile((shares @ first.joined(1, *others)).cast(np.float16))

    def __call__(self, turn: Words) -> Tensor:
        """[places, width] in fp16: the chosen layers, as a mean over each word's tokens."""
        steps = np.arange(len(turn.ids))
        segments = np.minimum(steps >= turn.system_tokens, len(self._segments) - 1)
        embedded = self._tokens[[*turn.ids]] + self._places[: len(steps)] + self._segments[segments]
        first, after = np.array(turn.tokens).reshape(-1, 2, 1).swapaxes(0, 1)
        shares = ((first <= steps) & (steps < after)) / (after - first)
        (states,) = self._run({"embedded": embedded, "shares": shares.astype(np.float32)})
        return torch.from_numpy(states.copy())  # The session's own memory is not fit for a cache.
