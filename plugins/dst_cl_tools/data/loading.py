"""`dst_cl.load_benchmark` and `dst_cl.read_dialogues`: data as a run would see it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

from attrs import evolve

from dst_cl import Benchmark, Dialogue, InputError, Registry, Stream, TableOptions
from dst_cl.config import (
    TABLE_OPTIONS,
    build_benchmark,
    flatten,
    load_stream,
    name_objects,
    source_of,
    with_protocol,
)
from dst_cl.workflows import refuse_empty, table_layer


def load_benchmark(
    benchmark: str | Benchmark | None = None,
    data: str | os.PathLike[str] | None = None,
    *,
    tasks: str | Sequence[str] | None = None,
    split: str | os.PathLike[str] | None = None,
    order: int | None = None,
    encoding: str | None = None,
    settings: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Stream:
    """Return the stream that `run` would learn with these arguments."""
    registry = Registry((registry or Registry.installed()).entries())
    named = flatten(
        {"benchmark": benchmark, "data": data, "tasks": tasks, "split": split, "order": order}
    )
    named |= table_layer(table)
    layer = name_objects(named | flatten({"encoding": encoding, **(settings or {})}), registry)
    for key in layer.keys() - {"data", "schema", "encoding", "tasks", *TABLE_OPTIONS}:
        if not key.startswith(("benchmark.", "protocol.")):
            raise InputError(f"'{key}' is no setting of the benchmark or the protocol.")
    return with_protocol(load_stream(build_benchmark(layer, registry), layer, registry), layer)


def read_dialogues(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    labelled: bool = True,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Iterator[Dialogue]:
    """Yield the dialogues of a file or folder in any registered format.

    Unless `labelled`, they need no states.
    """
    refuse_empty({"data": path})
    source = source_of(path, registry or Registry.installed(), encoding, table_layer(table))
    return evolve(source, labelled=labelled).read()
