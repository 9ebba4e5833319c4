"""Loading the stream that a run's settings ask for."""

import logging
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from attrs import evolve, fields_dict

from dst_cl.config.layers import Layer, section_of
from dst_cl.config.settings import TABLE_OPTIONS, Settings
from dst_cl.data.dialogues import SPLITS
from dst_cl.data.files import ENCODING
from dst_cl.data.schema import Schema
from dst_cl.data.streams import Protocol, Stream, Task
from dst_cl.errors import InputError, PluginError, unknown
from dst_cl.hooks.component import fill_options, plain_options
from dst_cl.hooks.method import Defaults
from dst_cl.hooks.sources import Benchmark, Source
from dst_cl.registry import Registry

logger = logging.getLogger(__name__)

_MOST_ORDERS = 1000


def default_choices(registry: Registry) -> type[Defaults]:
    if not (entries := registry.entries("defaults")):
        raise PluginError("No plugin registers the default choices. Reinstall dst-cl.")
    return entries[0].component


def load_schema(
    path: str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any],
    *,
    registry: Registry | None = None,
) -> Schema:
    """Return the schema in a UTF-8 file of any registered format, or in a list of definitions."""
    if path == "":
        raise InputError("The value of 'schema' is empty.")
    file = Path(path).expanduser() if isinstance(path, str | os.PathLike) else None
    formats = (registry or Registry.installed()).instances("schema")
    ordered = sorted(formats, key=lambda each: each.generic)
    found = (each.read(file) if file else each.parse(path) for each in ordered)
    schema: Schema | None = next((each for each in found if each is not None), None)
    if schema is None or not (schema.slots or schema.functions):
        raise InputError(f"{file or 'tools'}: describes no slots and no functions.")
    return schema


def with_schemas(
    source: Source, path: Any, registry: Registry, known: Schema | None = None
) -> Source:
    """Return the source under the schema at `path`, if any, and the one that a model knows."""
    given = load_schema(str(path), registry=registry) if path else Schema()
    schema = (known or Schema()).merged(given)
    return evolve(source, schema=schema, slots=tuple(schema.slots) if path else source.slots)


def source_of(
    path: Any, registry: Registry, encoding: Any = None, settings: Layer | None = None
) -> Source:
    """Return the `Source` at `path`, with the options for tables that `settings` holds."""
    given = {key: value for key, value in (settings or {}).items() if key in TABLE_OPTIONS}
    checked = fill_options(Settings, given, "table")
    table = {key: getattr(checked, key) for key in given}
    formats, parsers = registry.instances("format"), registry.instances("parser")
    place = Path(str(path)).expanduser() if path else None
    return Source(
        place, SPLITS, formats, encoding=str(encoding or ENCODING), parsers=parsers, **table
    )


def build_benchmark(layer: Layer, registry: Registry) -> Benchmark:
    """Return the benchmark that `layer` names, or the default one, with its options."""
    name = layer.get("benchmark.name")
    if name is None:
        defaults = default_choices(registry)
        name = defaults.data_benchmark if layer.get("data") else defaults.benchmark
    kind: type[Benchmark] = registry.get("benchmark", str(name))
    options = section_of(layer, "benchmark")
    if not _has_own_orders(kind):
        options.pop("order", None)
    return kind(**options)


def drawn_order(benchmark: Benchmark, layer: Layer) -> int:
    """The number of the order that the core puts the tasks in. The first is the benchmark's."""
    order = 1 if _has_own_orders(type(benchmark)) else layer.get("benchmark.order", 1)
    if type(order) is not int or not 1 <= order <= _MOST_ORDERS:
        raise InputError(f"The task order must be from 1 to {_MOST_ORDERS}, not {order!r}.")
    return order


def _has_own_orders(kind: type[Benchmark]) -> bool:
    return "order" in fields_dict(kind.Options)


def _in_order(names: tuple[str, ...], order: int) -> tuple[str, ...]:
    """Each number gives another order, which does not depend on the run's seed."""
    if order > (possible := math.factorial(len(names))):
        raise InputError(f"There is no order {order}: these tasks have only {possible}.")
    rng, orders = Random(0), {names: None}
    while len(orders) < order:
        orders[tuple(sorted(names, key=lambda _: rng.random()))] = None
    return [*orders][-1]


def load_stream(benchmark: Benchmark, layer: Layer, registry: Registry) -> Stream:
    """Return the benchmark's stream, cut to the chosen tasks, and without test data when tuning."""
    splits = ("train", "dev") if layer.get("eval_split") == "dev" else SPLITS
    source = source_of(layer.get("data"), registry, layer.get("encoding"), layer)
    source = with_schemas(source, layer.get("schema"), registry)
    stream = benchmark.load(evolve(source, splits=splits))
    tasks = {task.name: task.with_schema(source.schema) for task in stream.tasks}
    if users := [each for task in stream.tasks if task.partial_labels for each in task.train]:
        for inspector in registry.instances("inspector"):
            for warning in inspector.label_warnings(users, source):
                logger.warning("%s", warning)
    chosen = fill_options(Settings, {"tasks": layer.get("tasks", ())}, "run").tasks or tuple(tasks)
    for name, times in Counter(chosen).items():
        if name not in tasks:
            raise unknown("task", name, tasks)
        if times > 1:
            raise InputError(f"The task '{name}' is listed twice.")
    chosen = _in_order(chosen, drawn_order(benchmark, layer))
    return evolve(
        stream,
        tasks=tuple(_labelled(tasks[name], splits) for name in chosen),
        held_out=tuple(_labelled(task, splits) for task in stream.held_out),
    )


def with_protocol(stream: Stream, layer: Layer) -> Stream:
    """Return the stream with the protocol's choices that `layer` overrides."""
    values = plain_options(stream.protocol) | section_of(layer, "protocol")
    return evolve(stream, protocol=fill_options(Protocol, values, "protocol"))


def _labelled(task: Task, splits: tuple[str, ...]) -> Task:
    kept = {
        split: [evolve(dialogue, task=task.name, split=split) for dialogue in task.split(split)]
        for split in splits
    }
    return evolve(task, train=kept["train"], dev=kept["dev"], test=kept.get("test", ()))
