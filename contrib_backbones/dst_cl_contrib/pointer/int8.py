"""BERT's forward pass in ONNX Runtime with 8-bit matrix products, for a CPU that has VNNI.

The graph is written out here because exporting one takes seconds at every load. Each token has a
scale of its own and each turn runs alone, so a turn's states never depend on its batch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_OPSETS = {"": 20, "com.microsoft": 1}


def is_supported(model: Any) -> bool:
    """Without VNNI, sums of 8-bit products saturate."""
    config = model.config
    plain = config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder
    return bool(plain and torch.cpu._is_vnni_supported())


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        """Add a node, and give the name of its output."""
        from onnx import helper, numpy_helper

        names = []
        for each in inputs:
            if isinstance(each, Tensor):
                name = f"constant{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(each.detach().numpy(), name))
                each = name
            names.append(each)
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, rows: str, *parts: nn.Linear) -> str:
        weight = torch.cat([part.weight for part in parts])
        columns = weight.abs().amax(dim=1).clamp_min(1e-8) / 127
        integers = (weight.T / columns).round().to(torch.int8).contiguous()
        most = self("ReduceMax", self("Abs", rows), torch.tensor([1]))
        scales = self("Add", self("Mul", most, torch.tensor(1 / 127)), torch.tensor(1e-10))
        one, middle = torch.tensor(1.0), torch.tensor(128, dtype=torch.uint8)
        quantized = self("QuantizeLinear", self("Div", rows, scales), one, middle)
        product = self(
            "MatMulIntegerToFloat",
            quantized,
            integers,
            one,
            columns,
            middle,
            domain="com.microsoft",
        )
        return self("Add", self("Mul", product, scales), torch.cat([part.bias for part in parts]))

    def normed(self, rows: str, norm: nn.LayerNorm) -> str:
        return self("LayerNormalization", rows, norm.weight, norm.bias, epsilon=norm.eps)

    def layer(self, states: str, layer: Any, heads: int) -> str:
        attention = layer.attention.self
        width = attention.query.out_features
        projected = self.linear(states, attention.query, attention.key, attention.value)
        parts = self("Reshape", projected, torch.tensor([0, 3, heads, width // heads]))
        parts = self("Transpose", parts, perm=[1, 2, 0, 3])
        queries, keys, values = (self("Gather", parts, torch.tensor(n)) for n in range(3))
        scale = (width // heads) ** -0.5
        scores = self("FusedMatMul", queries, keys, transB=1, alpha=scale, domain="com.microsoft")
        attended = self(
            "Transpose", self("MatMul", self("Softmax", scores), values), perm=[1, 0, 2]
        )
        merged = self.linear(self("Flatten", attended), layer.attention.output.dense)
        states = self.normed(self("Add", merged, states), layer.attention.output.LayerNorm)
        wide = self("Gelu", self.linear(states, layer.intermediate.dense), domain="com.microsoft")
        narrow = self.linear(wide, layer.output.dense)
        return self.normed(self("Add", narrow, states), layer.output.LayerNorm)


class Int8Bert:
    def __init__(self, model: Any, layers: Sequence[int]) -> None:
        from onnx import TensorProto, helper
        from onnxruntime import InferenceSession, SessionOptions

        tables, graph = model.embeddings, _Graph()
        self._tokens, self._places, self._segments = (
            each.weight.detach().numpy()
            for each in (
                tables.word_embeddings,
                tables.position_embeddings,
                tables.token_type_embeddings,
            )
        )
        hidden = [graph.normed("embedded", tables.LayerNorm)]
        for layer in model.encoder.layer:
            hidden.append(graph.layer(hidden[-1], layer, model.config.num_attention_heads))
        output = graph("Concat", *(hidden[layer] for layer in layers), axis=1)
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["tokens", None])]
            for name in ("embedded", output)
        ]
        whole = helper.make_model(
            helper.make_graph(graph.nodes, "bert", ends[0], ends[1], graph.constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=9,
        )
        options = SessionOptions()
        options.intra_op_num_threads = 1  # One turn is too little work to share out.
        self._session = InferenceSession(
            whole.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, ids: Sequence[int], second: int) -> Tensor:
        """[tokens, width] of the chosen layers. `second` is where the second segment begins."""
        segments = np.minimum(np.arange(len(ids)) >= second, len(self._segments) - 1)
        embedded = self._tokens[[*ids]] + self._places[: len(ids)] + self._segments[segments]
        return torch.from_numpy(self._session.run(None, {"embedded": embedded})[0])
