"""Loading the stream that a run's settings ask for."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl.config.layers import Layer, flatten, name_objects, section_of
from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import SPLITS
from dst_cl.data.streams import Protocol, Stream, Task
from dst_cl.errors import InputError, PluginError, unknown
from dst_cl.hooks.component import fill_options, plain_options
from dst_cl.hooks.method import Defaults
from dst_cl.hooks.sources import Benchmark, Source
from dst_cl.registry import Registry


def load_benchmark(
    benchmark: str | Benchmark | None = None,
    data: str | os.PathLike[str] | None = None,
    *,
    tasks: str | Sequence[str] | None = None,
    split: str | os.PathLike[str] | None = None,
    order: int | None = None,
    settings: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> Stream:
    """The stream that `run` would learn with these arguments."""
    registry = Registry((registry or Registry.installed()).entries())
    named = flatten(
        {"benchmark": benchmark, "data": data, "tasks": tasks, "split": split, "order": order}
    )
    layer = name_objects(named | flatten(settings or {}), registry)
    for key in layer.keys() - {"data", "tasks"}:
        if not key.startswith(("benchmark.", "protocol.")):
            raise InputError(f"'{key}' is no setting of the benchmark or the protocol.")
    return with_protocol(load_stream(build_benchmark(layer, registry), layer, registry), layer)


def default_choices(registry: Registry) -> type[Defaults]:
    if not (entries := registry.entries("defaults")):
        raise PluginError("No plugin registers the default choices. Reinstall dst-cl.")
    return entries[0].component


def source_of(path: Any, registry: Registry, splits: tuple[str, ...] = SPLITS) -> Source:
    formats = tuple(entry.component() for entry in registry.entries("format"))
    return Source(Path(str(path)).expanduser() if path else None, splits, formats)


def build_benchmark(layer: Layer, registry: Registry) -> Benchmark:
    name = layer.get("benchmark.name")
    if name is None:
        defaults = default_choices(registry)
        name = defaults.data_benchmark if layer.get("data") else defaults.benchmark
    benchmark: Benchmark = registry.get("benchmark", str(name))(**section_of(layer, "benchmark"))
    return benchmark


def load_stream(benchmark: Benchmark, layer: Layer, registry: Registry) -> Stream:
    """The benchmark's stream, cut to the chosen tasks, and without test data when tuning."""
    splits = ("train", "dev") if layer.get("eval_split") == "dev" else SPLITS
    stream = benchmark.load(source_of(layer.get("data"), registry, splits))
    tasks = {task.name: task for task in stream.tasks}
    chosen = fill_options(Settings, {"tasks": layer.get("tasks", ())}, "run").tasks or tuple(tasks)
    for name, times in Counter(chosen).items():
        if name not in tasks:
            raise unknown("task", name, tasks)
        if times > 1:
            raise InputError(f"The task '{name}' is listed twice.")
    return evolve(
        stream,
        tasks=tuple(_labelled(tasks[name], splits) for name in chosen),
        held_out=tuple(_labelled(task, splits) for task in stream.held_out),
    )


def with_protocol(stream: Stream, layer: Layer) -> Stream:
    values = plain_options(stream.protocol) | section_of(layer, "protocol")
    return evolve(stream, protocol=fill_options(Protocol, values, "protocol"))


def _labelled(task: Task, splits: tuple[str, ...]) -> Task:
    kept = {
        split: [evolve(dialogue, task=task.name, split=split) for dialogue in task.split(split)]
        for split in splits
    }
    return Task(task.name, task.slots, **kept)
