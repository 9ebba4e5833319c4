"""The reader and the follower in ONNX Runtime, for tracking on a CPU.

On one turn, PyTorch spends most of its time between its 500 small operations. The graphs take the
weights as inputs, so one session of each serves every head. `export.py` writes them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from attrs import asdict
from torch import Tensor

from dst_cl_contrib.pointer.network.batches import lay_out
from dst_cl_contrib.pointer.network.follower import Followed, Past
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.reader import Queries, Shape
from dst_cl_contrib.pointer.network.runtime import Session
from dst_cl_contrib.pointer.tracking.turn_reader import Read, TurnReader
from dst_cl_contrib.pointer.words import Words

SHAPE = Shape(layers=2, layer_width=384, width=128, dropout=0)
"""The graphs', which is the default."""
_MOST_PLACES = 256
"""The graph has a table of all pairs of places, so PyTorch is faster on a longer turn."""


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


class ExportedReader(TurnReader):
    def __init__(self, head: Head, queries: Queries) -> None:
        super().__init__(head, queries)
        fixed = dict(named_tensors(queries=queries, question=queries.question))
        fixed |= self.network.named_parameters("network")
        self._fixed = {
            graph: {k: v.detach().numpy() for k, v in fixed.items() if k in _session(graph).inputs}
            for graph in ("reader", "follower")
        }

    def _run(self, graph: str, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        session = _session(graph)
        arrays = {name: each.numpy() for name, each in inputs.items() if name in session.inputs}
        return [*map(torch.from_numpy, session(self._fixed[graph] | arrays))]

    def _read(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Sequence[Tensor]:
        if any(len(each) > _MOST_PLACES for each in states):
            return super()._read(turns, states)
        outputs = []
        for turn, held in zip(turns, states, strict=True):
            inputs = dict(named_tensors(reading=lay_out([[turn]], [held])))
            inputs["spelled"] = self.queries.question.spelled(turn.utterances)
            outputs.append(self._run("reader", inputs))
        return outputs[0] if len(outputs) == 1 else [*map(torch.cat, zip(*outputs, strict=True))]

    def follow(self, read: Read, grid: Tensor, own: Tensor | None, past: Past) -> Followed:
        if grid.shape != (1, 2):  # PyTorch is faster on a batch.
            return super().follow(read, grid, own, past)
        inputs = dict(named_tensors(findings=read.findings, past=past), gist=read.gist)
        inputs["own"] = (
            torch.ones(*past.steps.shape, 2, dtype=torch.bool) if own is None else own.contiguous()
        )
        choices, borrowed, edits, features, *after = self._run("follower", inputs)
        return Followed(choices, None if own is None else borrowed, edits, features, Past(*after))
