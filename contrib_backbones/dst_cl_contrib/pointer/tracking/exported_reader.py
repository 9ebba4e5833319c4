"""The reader in ONNX Runtime, for tracking on a CPU.

On one turn, PyTorch spends most of its time between its 300 small operations. The graph takes the
weights as inputs, so one session serves every head. `export.py` writes it.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from attrs import asdict
from torch import Tensor

from dst_cl_contrib.pointer.network.batches import lay_out
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.reader import Queries, Shape
from dst_cl_contrib.pointer.network.runtime import Session
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.words import Words

GRAPH = Path(__file__).with_name("reader.onnx")
SHAPE = Shape(layers=2, layer_width=384, width=128, dropout=0)
"""The graph's, which is the default."""
_MOST_PLACES = 256
"""The graph has a table of all pairs of places, so PyTorch is faster on a longer turn."""


@cache
def _session() -> Session:
    return Session(GRAPH.read_bytes())


def fits_graph(network: Network) -> bool:
    """The graph would miss what adapters add to a network, as modules or as hooks."""
    own, shape = ("torch.nn.", "dst_cl_contrib.pointer."), network.reader.shape
    return (
        (shape.layers, shape.layer_width, shape.width)
        == (SHAPE.layers, SHAPE.layer_width, SHAPE.width)
        and network.follower.distance.is_cpu
        and all(
            type(each).__module__.startswith(own) and not each._forward_hooks
            for each in (*network.reader.modules(), network.follower.borrower.words)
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
        self._fixed = {k: v.detach().numpy() for k, v in fixed.items() if k in _session().inputs}

    def _read(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Sequence[Tensor]:
        if any(len(each) > _MOST_PLACES for each in states):
            return super()._read(turns, states)
        run, outputs = _session(), []
        for turn, held in zip(turns, states, strict=True):
            inputs = dict(named_tensors(reading=lay_out([[turn]], [held])))
            inputs["spelled"] = self.queries.question.spelled(turn.utterances)
            arrays = {name: each.numpy() for name, each in inputs.items() if name in run.inputs}
            outputs.append(run(self._fixed | arrays))
        return [torch.from_numpy(np.concatenate(each)) for each in zip(*outputs, strict=True)]
