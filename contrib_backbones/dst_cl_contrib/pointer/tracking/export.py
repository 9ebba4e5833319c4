"""Export the graphs that tracking runs. After a change to what they compute, run:

    python -m dst_cl_contrib.pointer.tracking.export

The graphs ship with the package, since exporting them would take many seconds at every load.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from attrs import astuple, fields, frozen
from onnxscript import opset20, optimizer
from torch import Tensor, nn
from torch.nn.functional import pad

from dst_cl_contrib.pointer.network.batches import GAP, Question, Reading
from dst_cl_contrib.pointer.network.follower import BORROWING_WIDTH, KEY_WIDTH, Past
from dst_cl_contrib.pointer.network.head import Network
from dst_cl_contrib.pointer.network.matcher import Matcher
from dst_cl_contrib.pointer.network.reader import LIKENESSES, NEVER, QUERIES, Findings, Queries
from dst_cl_contrib.pointer.tracking.exported import SHAPE, graph_path
from dst_cl_contrib.pointer.tracking.turn_reader import read_turns

_WIDTH, _WIDE = SHAPE.width, SHAPE.encoder_width
_SIZES = {"N": 23, "L": 13, "B": 36, "S": 5, "V": 7, "W": 11, "Q": 5 * QUERIES, "P": 112, "U": 6}
"""An example of each size that may vary."""
_Inputs = dict[str, tuple[torch.dtype, tuple[int | str, ...]]]
_OF_THE_MATCHER: _Inputs = {
    "system": (torch.half, ("N", _WIDE)),
    "user": (torch.half, ("L", _WIDE)),
}
_OF_THE_READER: _Inputs = {
    **_OF_THE_MATCHER,
    "features": (torch.uint8, ("B", 3)),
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
_OF_THE_FOLLOWER: _Inputs = {
    "findings.evidence": (torch.float, (2, "S")),
    "findings.vectors": (torch.float, (2, "S", _WIDTH)),
    "findings.likeness": (torch.float, (2, "S", LIKENESSES)),
    "question.words": (torch.float, ("S", "W", _WIDE)),
    "question.parts": (torch.bool, ("S", 2, "W")),
    "own": (torch.bool, (1, "S", 2)),
    "gist": (torch.float, (2, BORROWING_WIDTH)),
    "past.hidden": (torch.float, (1, "S", _WIDTH)),
    "past.steps": (torch.long, (1, "S")),
    "past.keys": (torch.float, (1, "S", "U", KEY_WIDTH)),
    "past.evidence": (torch.float, (1, "S", "U", 2)),
    "past.own": (torch.bool, (1, "S", "U")),
    "past.clock": (torch.long, (1, "S", "U")),
    "past.sources": (torch.float, (1, "S", "U", BORROWING_WIDTH)),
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


_Work = Callable[[Any, Mapping[str, Any]], tuple[Tensor, ...]]


def _record(kind: Any, named: Mapping[str, Any], prefix: str, **others: Any) -> Any:
    """Return the record whose fields are the inputs with a prefix. The graph needs no others."""
    return kind(**{each.name: named.get(f"{prefix}.{each.name}") for each in fields(kind)} | others)


def _read(network: Network, named: Mapping[str, Any]) -> tuple[Tensor, ...]:
    queries = _record(Queries, named, "queries", question=_record(Question, named, "question"))
    reading = _laid_out(named["system"], named["user"], named["features"])
    return read_turns(network, reading, queries, named["spelled"])


def _laid_out(system: Tensor, user: Tensor, features: Tensor) -> Any:
    """Return what `lay_out` does for one turn. In the graph, that takes a tenth of the time."""
    split, count = system.shape[0], system.shape[0] + user.shape[0]
    places, speakers = torch.arange(count + GAP), torch.arange(2)[:, None]
    steps = torch.arange(torch.sym_max(split, user.shape[0]))
    rows = speakers * split + steps
    inside = rows < split + speakers * user.shape[0]
    return _record(
        _PlainReading,
        {},
        "",
        states=pad(torch.cat([system, user]), (0, 0, 0, GAP)),
        features=pad(features.long(), (0, 0, 0, GAP)),
        utterance=(places >= split).long(),
        real=(places < count)[:, None],
        rows=rows.where(inside, places[-1]),
        is_word=inside & (steps > 0),
    )


def _follow(network: Network, named: Mapping[str, Any]) -> tuple[Tensor, ...]:
    findings, question = _record(Findings, named, "findings"), _record(Question, named, "question")
    past, grid = _record(Past, named, "past"), torch.arange(2)[None]
    followed = network.follower(findings, grid, question, named.get("own"), named["gist"], past)
    outputs = (*astuple(followed, recurse=False)[:-1], *astuple(followed.past, recurse=False))
    return tuple(each for each in outputs if each is not None)


def _hear(matcher: Matcher, named: Mapping[str, Any]) -> tuple[Tensor, ...]:
    return astuple(matcher.hear_one(**named), recurse=False)


class _OneTurn(nn.Module):
    def __init__(self, network: nn.Module, work: _Work, inputs: _Inputs) -> None:
        super().__init__()
        self.network, self.work, self.names = network, work, [*inputs]

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return self.work(self.network, dict(zip(self.names, inputs, strict=True)))


def _log_sigmoid(logits: Any) -> Any:
    """The exporter's own takes the logarithm of a sigmoid, which rounds to zero."""
    return opset20.Neg(opset20.Softplus(opset20.Neg(logits)))


def export(name: str, network: nn.Module, work: _Work, inputs: _Inputs) -> None:
    shapes = [shape for _, shape in inputs.values()]
    example = [
        torch.zeros([_SIZES[n] if isinstance(n, str) else n for n in shape], dtype=dtype)
        for dtype, shape in inputs.values()
    ]
    varying = [
        {axis: torch.export.Dim.DYNAMIC for axis, n in enumerate(shape) if isinstance(n, str)}
        for shape in shapes
    ]
    module = _OneTurn(network, work, inputs).eval()
    program = torch.onnx.export(
        module,
        (example,),
        input_names=[*inputs],
        dynamic_shapes=(varying,),
        custom_translation_table={torch.ops.aten.log_sigmoid.default: _log_sigmoid},
        optimize=False,  # It would fold the weights into the graph.
    )
    assert program is not None
    graph = program.model.graph
    for key, weight in [*graph.initializers.items()]:
        if key in dict(module.named_parameters()):
            del graph.initializers[key]
            weight.const_value = None
            graph.inputs.append(weight)
    optimizer.optimize(program.model)
    for unused in [each for each in graph.inputs if not each.uses()]:
        graph.inputs.remove(unused)
    for each in (*graph, graph, *graph.inputs, *(out for node in graph for out in node.outputs)):
        each.metadata_props.clear()  # They hold the paths of the machine that exports.
    program.save(graph_path(name))


if __name__ == "__main__":
    export("reader", Network(SHAPE), _read, _OF_THE_READER)
    export("borrower", Network(SHAPE), _follow, _OF_THE_FOLLOWER)
    alone = {name: each for name, each in _OF_THE_FOLLOWER.items() if name != "own"}
    export("follower", Network(SHAPE), _follow, alone)
    export("matcher", Matcher(SHAPE.layer_width), _hear, _OF_THE_MATCHER)
