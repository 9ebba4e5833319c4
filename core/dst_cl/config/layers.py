"""Settings as layers of dotted keys, where a later layer wins."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dst_cl.config.settings import TABLE_OPTIONS
from dst_cl.data.files import PathLike, read_text, reading
from dst_cl.errors import PluginError
from dst_cl.hooks.component import Component, plain_options, split_names
from dst_cl.registry import Registry

Layer = dict[str, Any]
Config = PathLike | Mapping[str, Any]

SINGLE_SECTIONS = ("benchmark", "backbone", "method", "memory")
LIST_SECTIONS = {"distill": "distiller", "regularizer": "regularizer", "transform": "transform"}
METHOD_PARTS = ("memory.name", "replay", "distill.names", "regularizer.names")
NONE = "none"

_SHORTHANDS = {
    **{section: f"{section}.name" for section in SINGLE_SECTIONS},
    **{section: f"{section}.names" for section in LIST_SECTIONS},
    "encoder": "backbone.encoder",
    "starter": "backbone.starter",
    "split": "benchmark.split",
    "order": "benchmark.order",
    "from": "from_model",
}


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Layer:
    """Return nested tables by dotted key. `backbone = "x"` is short for `backbone.name = "x"`."""
    layer: Layer = {}
    for name, value in settings.items():
        key = prefix + name
        if isinstance(value, Mapping):
            layer |= flatten(value, f"{key}.")
        elif value is not None:
            layer[_SHORTHANDS.get(key, key)] = (
                os.fspath(value) if isinstance(value, os.PathLike) else value
            )
    return layer


def read_layer(config: Config | None) -> Layer:
    """Return the settings of a TOML file, or of a mapping like one, by dotted key."""
    return flatten(read_config(config))


def read_config(config: Config | None) -> dict[str, Any]:
    """Return what a config file holds, if `config` is not that already."""
    if config is None or isinstance(config, Mapping):
        return dict(config or {})
    path = Path(config).expanduser()
    with reading(path, "valid TOML"):
        return tomllib.loads(read_text(path))


def name_objects(layer: Layer, registry: Registry) -> Layer:
    """Replace each component object by its name and options, and register its class."""
    options: Layer = {}

    def name_of(choice: Any, section: str) -> Any:
        if isinstance(choice, type) and issubclass(choice, Component):
            choice = choice()
        if not isinstance(choice, Component):
            return choice
        registry.add(type(choice))
        if type(choice)(**plain_options(choice.options)).options != choice.options:
            raise PluginError(
                f"A config file cannot hold the options of '{choice.name}'. An option may be None "
                "only if that is its default."
            )
        prefix = f"{section}.{choice.name}." if section in LIST_SECTIONS else f"{section}."
        options.update(flatten(plain_options(choice.options), prefix))
        return choice.name

    named = dict(layer)
    for key, value in layer.items():
        section, _, rest = key.partition(".")
        if section in LIST_SECTIONS and rest == "names":
            listed = split_names(value)
            listed = listed if isinstance(listed, Sequence) else [listed]
            named[key] = [name_of(each, section) for each in listed if each != NONE]
        elif rest == "name" or key == "preset":
            named[key] = name_of(value, section)
    return options | named


def merge(layers: Sequence[Layer]) -> Layer:
    """Return one layer, in which later ones win. Another component drops the earlier's options."""
    merged: Layer = {}
    for layer in layers:
        stale: set[str] = set()
        for section in SINGLE_SECTIONS:
            key = f"{section}.name"
            if key in merged and layer.get(key, merged[key]) != merged[key]:
                stale |= {old for old in merged if old.startswith(f"{section}.")}
        if "method.name" in stale:
            stale |= {*METHOD_PARTS, *(old for old in merged if old.startswith("memory."))}
        if "memory.name" in stale:
            stale.add("replay")
        if "benchmark.name" in stale:
            stale |= {
                "data",
                *("schema", "encoding", *TABLE_OPTIONS),
                "tasks",
                *(old for old in merged if old.startswith("protocol.")),
            }
        merged = {key: value for key, value in merged.items() if key not in stale} | layer
    return merged


def section_of(layer: Layer, prefix: str) -> Layer:
    """The keys below `prefix`, without it, and without the component's name."""
    start = f"{prefix}."
    return {
        key.removeprefix(start): value
        for key, value in layer.items()
        if key.startswith(start) and key != f"{start}name"
    }
