"""Export the reader as the graph that tracking runs. After a change to the reader, run:

    python -m dst_cl_contrib.pointer.tracking.export

The graph ships with the package, since exporting it would take many seconds at every load.
"""

from typing import Any

import torch
from attrs import fields, frozen
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.batches import Question, Reading
from dst_cl_contrib.pointer.network.head import Network
from dst_cl_contrib.pointer.network.reader import NEVER, QUERIES, Queries
from dst_cl_contrib.pointer.tracking.exported_reader import GRAPH, SHAPE
from dst_cl_contrib.pointer.tracking.turn_reader import read_turns

_WIDTH, _WIDE = SHAPE.width, SHAPE.encoder_width
_SIZES = {"N": 23, "L": 13, "S": 5, "V": 7, "W": 11, "Q": 5 * QUERIES, "P": 112}
"""An example of each size that may vary."""
_INPUTS: dict[str, tuple[torch.dtype, tuple[int | str, ...]]] = {
    "reading.states": (torch.half, ("N", _WIDE)),
    "reading.features": (torch.long, ("N", 3)),
    "reading.utterance": (torch.long, ("N",)),
    "reading.real": (torch.bool, ("N", 1)),
    "reading.rows": (torch.long, (2, "L")),
    "reading.is_word": (torch.bool, (2, "L")),
    "question.words": (torch.float, ("S", "W", _WIDE)),
    "question.values": (torch.float, ("S", "V", _WIDE)),
    "question.listed": (torch.bool, ("S", "V")),
    "question.known": (torch.bool, ("S", "V")),
    "question.spans": (torch.bool, ("S",)),
    "question.siblings": (torch.float, ("S", "S")),
    "question.probes": (torch.float, ("P", SHAPE.layer_width)),
    "queries.slots": (torch.float, ("S", _WIDTH)),
    "queries.matchers": (torch.float, ("Q", _WIDTH)),
    "queries.values": (torch.float, ("S", "V", _WIDTH)),
    "queries.importance": (torch.float, ("S", 2, "W")),
    "spelled": (torch.float, (2, "S", "V")),
}


@frozen(eq=False, kw_only=True)
class _PlainReading(Reading):
    """Gives the same results through operators that ONNX has."""

    def peaks(self, each: Tensor) -> Tensor:
        rows = self.rows.where(self.is_word, self.rows[:, :1])  # Padding repeats the marker.
        return each[rows].amax(dim=1)

    def total_from_here(self, scores: Tensor) -> Tensor:
        pairs = scores[:, :, None] + self._later().T * 3 * NEVER
        most = pairs.amax(dim=3, keepdim=True)  # The runtime's log-sum-exp is not vectorised.
        return (pairs - most).clamp_min(-60).exp().sum(dim=3).log() + most[..., 0]

    def best_so_far(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        best, places = (scores[:, :, None] + self._later() * 3 * NEVER).max(dim=3)
        return best, places

    def _later(self) -> Tensor:
        places = torch.arange(self.rows.shape[1])
        return (places[:, None] < places).float()


class _OneTurn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = Network(SHAPE)

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        named: dict[str, Any] = dict(zip(_INPUTS, inputs, strict=True))

        def parts(prefix: str, record: Any) -> dict[str, Any]:
            return {each.name: named.get(f"{prefix}.{each.name}") for each in fields(record)}

        named["queries.question"] = Question(**parts("question", Question))
        queries = Queries(**parts("queries", Queries))
        reading = _PlainReading(**parts("reading", Reading))
        return read_turns(self.network, reading, queries, named["spelled"])


def export() -> None:
    from onnxscript import optimizer

    shapes = [shape for _, shape in _INPUTS.values()]
    example = [
        torch.zeros([_SIZES[n] if isinstance(n, str) else n for n in shape], dtype=dtype)
        for dtype, shape in _INPUTS.values()
    ]
    varying = [
        {axis: torch.export.Dim.DYNAMIC for axis, n in enumerate(shape) if isinstance(n, str)}
        for shape in shapes
    ]
    module = _OneTurn().eval()
    program = torch.onnx.export(
        module,
        (example,),
        input_names=[*_INPUTS],
        dynamic_shapes=(varying,),
        optimize=False,  # It would fold the weights into the graph.
    )
    assert program is not None
    graph = program.model.graph
    for name, weight in [*graph.initializers.items()]:
        if name in dict(module.named_parameters()):
            del graph.initializers[name]
            weight.const_value = None
            if weight.uses():
                graph.inputs.append(weight)
    optimizer.optimize(program.model)
    for each in (*graph, graph, *graph.inputs, *(out for node in graph for out in node.outputs)):
        each.metadata_props.clear()  # They hold the paths of the machine that exports.
    program.save(GRAPH)


if __name__ == "__main__":
    export()
