"""Writing a graph for ONNX Runtime, since exporting one would take seconds at every load."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from attrs import frozen
from numpy.typing import NDArray
from torch import Tensor, nn

MICROSOFT = "com.microsoft"
_OPSETS = {"": 20, MICROSOFT: 1}
_END = 2**62

Operand: TypeAlias = "Node | Tensor | float | Sequence[int]"


def _element_type(dtype: type[np.generic]) -> int:
    from onnx import helper

    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@frozen(eq=False)
class Node:
    """A tensor of the graph. Its operators and methods add nodes, and broadcast as PyTorch's do."""

    graph: "Graph"
    name: str

    def __call__(self, operator: str, *others: Operand, **attributes: Any) -> "Node":
        return self.graph.add(operator, [self, *others], **attributes)[0]

    def __add__(self, other: Operand) -> "Node":
        return self("Add", other)

    def __sub__(self, other: Operand) -> "Node":
        return self("Sub", other)

    def __mul__(self, other: Operand) -> "Node":
        return self("Mul", other)

    def __matmul__(self, other: Operand) -> "Node":
        return self("MatMul", other)

    def cast(self, dtype: type[np.generic]) -> "Node":
        return self("Cast", to=_element_type(dtype))

    def cut(self, axis: int, start: int, end: int = _END) -> "Node":
        return self("Slice", [start], [end], [axis])

    def split(self, axis: int, *sizes: int) -> list["Node"]:
        return self.graph.add("Split", [self, sizes], len(sizes), axis=axis)

    def joined(self, axis: int, *others: Operand) -> "Node":
        return self("Concat", *others, axis=axis)

    def view(self, *shape: int) -> "Node":
        """A size of 0 keeps that axis as it is."""
        return self("Reshape", shape)

    def unsqueeze(self, axis: int) -> "Node":
        return self("Unsqueeze", [axis])

    def permute(self, *axes: int) -> "Node":
        return self("Transpose", perm=axes)

    def amax(self, axis: int, keep: bool = False) -> "Node":
        return self("ReduceMax", [axis], keepdims=int(keep))

    def logsumexp(self, axis: int) -> "Node":
        """Keeps the axis. ONNX Runtime's own operator for this is not vectorised."""
        most = self.amax(axis, keep=True)
        return (self - most)("Max", -60.0)("Exp")("ReduceSum", [axis])("Log") + most

    def silu(self) -> "Node":
        return self("QuickGelu", alpha=1.0, domain=MICROSOFT)

    def linear(self, layer: nn.Linear) -> "Node":
        return self @ layer.weight.T + layer.bias

    def normed(self, norm: nn.LayerNorm) -> "Node":
        return self("LayerNormalization", norm.weight, norm.bias, epsilon=norm.eps)


class Graph:
    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, dtype: type[np.generic], *shape: int | str) -> Node:
        from onnx import helper

        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Node(self, name)

    def constant(self, value: Operand) -> Node:
        from onnx import numpy_helper

        if isinstance(value, Node):
            return value
        name = f"constant{len(self._constants)}"
        array = torch.as_tensor(value).detach().numpy()
        self._constants.append(numpy_helper.from_array(array, name))
        return Node(self, name)

    def add(
        self, operator: str, inputs: Sequence[Operand], outputs: int = 1, **attributes: Any
    ) -> list[Node]:
        from onnx import helper

        names = [f"node{len(self._nodes)}.{number}" for number in range(outputs)]
        sources = [self.constant(each).name for each in inputs]
        self._nodes.append(helper.make_node(operator, sources, names, **attributes))
        return [Node(self, name) for name in names]

    def compile(self, *outputs: Node) -> "Compiled":
        from onnx import helper
        from onnxruntime import InferenceSession, SessionOptions

        ends = [helper.make_empty_tensor_value_info(each.name) for each in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, "graph", self._inputs, ends, self._constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=9,
        )
        options = SessionOptions()
        options.intra_op_num_threads = 1  # One turn is too little work to share out.
        options.enable_mem_pattern = False  # It would keep a plan for every length of turn.
        return Compiled(
            InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        )


@frozen(eq=False)
class Compiled:
    _session: Any

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(None, inputs)
        return outputs
