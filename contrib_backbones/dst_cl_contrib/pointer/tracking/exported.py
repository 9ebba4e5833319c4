"""The reader, the follower and the matcher in ONNX Runtime, for tracking on a CPU.

On one turn, PyTorch spends most of its time between its 500 small operations. The graphs take the
weights as inputs, so one session of each serves every head. `export.py` writes them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from attrs import asdict
from numpy.typing import NDArray
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.follower import Followed, Past
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.matcher import Matcher, Uttered
from dst_cl_contrib.pointer.network.reader import Queries, Shape
from dst_cl_contrib.pointer.network.runtime import Session
from dst_cl_contrib.pointer.tracking.turn_reader import Read, TurnReader
from dst_cl_contrib.pointer.words import Words

SHAPE = Shape(layers=2, layer_width=384, width=128, dropout=0)
"""The graphs', which is the default."""
_MOST_PLACES = 256
"""The graph has a table of all pairs of places, so PyTorch is faster on a longer turn."""

_Graph = Callable[[Mapping[str, Tensor]], list[Tensor]]


def graph_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.onnx")


@cache
def _session(name: str) -> Session:
    return Session(graph_path(name).read_bytes())


def fits_graph(network: Network) -> bool:
    """The graph would miss what adapters add to a network, as modules or as hooks."""
    own, shape = (
        ("torch.nn.", "dst_cl_contrib.pointer.", "dst_cl_plugins.toolkit."),
        network.reader.shape,
    )
    return (
        (shape.layers, shape.layer_width, shape.width)
        == (SHAPE.layers, SHAPE.layer_width, SHAPE.width)
        and network.follower.distance.is_cpu
        and all(
            type(each).__module__.startswith(own) and not each._forward_hooks
            for each in network.modules()
        )
    )


def named_tensors(**records: object) -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor among the records' fields, under the name of its input to the graph."""
    for prefix, record in records.items():
        for name, each in asdict(record, recurse=False).items():  # type: ignore[arg-type]
            if isinstance(each, Tensor):
                yield f"{prefix}.{name}", each


def _bound(graph: str, network: nn.Module, **records: object) -> _Graph:
    """Return a graph with a network's weights and the tensors of `records` as fixed inputs."""
    session = _session(graph)

    def arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
        return {k: v.numpy(force=True) for k, v in tensors.items() if k in session.inputs}

    tensors = dict(named_tensors(**records)) | dict(network.named_parameters("network"))
    # The runtime would copy a tensor that is not contiguous at every call.
    fixed = arrays({name: each.contiguous() for name, each in tensors.items()})
    return lambda inputs: [*map(torch.from_numpy, session(fixed | arrays(inputs)))]


def hearing(matcher: Matcher, width: int) -> Callable[[Tensor, Tensor], Uttered]:
    """Return the fastest form of `matcher.hear_one` for states of this width."""
    usual = (matcher.layer_width, width) == (SHAPE.layer_width, SHAPE.encoder_width)
    if not (usual and matcher.scales.is_cpu):
        return matcher.hear_one
    graph = _bound("matcher", matcher)
    return lambda system, user: Uttered(*graph({"system": system, "user": user}))


class ExportedReader(TurnReader):
    def __init__(self, head: Head, queries: Queries) -> None:
        super().__init__(head, queries)
        self._reader, self._follower, self._borrower = (
            _bound(graph, self.network, queries=queries, question=queries.question)
            for graph in ("reader", "follower", "borrower")
        )
        self._found: WeakKeyDictionary[Words, list[Tensor]] = WeakKeyDictionary()
        """A head reads a turn once for the referee, and again to follow it or to catch up."""

    def _read(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Sequence[Tensor]:
        if any(len(each) > _MOST_PLACES for each in states):
            return super()._read(turns, states)
        for turn, held in zip(turns, states, strict=True):
            if turn not in self._found:
                split = len(turn.system)
                inputs = {"system": held[:split], "user": held[split:], "features": turn.features}
                inputs["spelled"] = self.queries.question.spelled(turn.utterances)
                self._found[turn] = self._reader(inputs)
        outputs = [self._found[turn] for turn in turns]
        return outputs[0] if len(outputs) == 1 else [*map(torch.cat, zip(*outputs, strict=True))]

    def follow(self, read: Read, grid: Tensor, own: Tensor | None, past: Past) -> Followed:
        if grid.shape != (1, 2):  # PyTorch is faster on a batch.
            return super().follow(read, grid, own, past)
        inputs = dict(named_tensors(findings=read.findings, past=past), gist=read.gist)
        if own is None:  # With nothing to borrow from, half of the work is spared.
            choices, edits, features, *after = self._follower(inputs)
            return Followed(choices, None, edits, features, Past(*after))
        inputs["own"] = own.contiguous()
        choices, borrowed, edits, features, *after = self._borrower(inputs)
        return Followed(choices, borrowed, edits, features, Past(*after))
