"""What a comparison asks for: variants on streams, over seeds, orders and memory sizes."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import asdict, evolve, frozen

from dst_cl import InputError, Registry, split_names, unknown
from dst_cl.config import Config, Layer, fill_options, flatten, name_objects, read_config

_AXES = {
    "methods": "method.name",
    "seeds": "seed",
    "orders": "benchmark.order",
    "memory_sizes": "memory_size",
}


@frozen(kw_only=True)
class Choices:
    """The `[compare]` table of a config file, and the flags of the same names."""

    methods: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()
    orders: tuple[int, ...] = ()
    memory_sizes: tuple[int, ...] = ()
    only: tuple[str, ...] = ()
    baseline: str = ""
    metrics: tuple[str, ...] = ()


@frozen
class Variant:
    settings: Layer
    source: str | None = None
    """The variant whose model this one starts from."""


@frozen(kw_only=True)
class Grid:
    """Later settings win: `common`, a stream's, a variant's, `flags`, and the lists of `choices`.

    A grid that names no stream, or no variant, has one whose name is empty.
    """

    choices: Choices
    common: Layer
    streams: dict[str, Layer]
    variants: dict[str, Variant]
    flags: Layer


def read_grid(
    config: Config | None, asked: Mapping[str, Any], flags: Layer, registry: Registry
) -> Grid:
    """`asked` holds the flags that are fields of `Choices`, and `flags` those of a run."""

    def layer(settings: Mapping[str, Any]) -> Layer:
        return name_objects(flatten(settings), registry)

    file = read_config(config)
    written = _table(file.pop("compare", {}), "compare")
    streams = {name: layer(each) for name, each in _named_tables(file, "streams").items()}
    variants: dict[str, Variant] = {}
    for name, settings in _named_tables(file, "variants").items():
        source = settings.pop("from_variant", None)
        if source is not None and source not in [*variants]:
            raise InputError(f"'{name}' starts from '{source}', which is no variant above it.")
        variants[name] = Variant(layer(settings), source)

    asked = {key: value for key, value in asked.items() if value is not None}
    listed = split_names(asked.get("methods", ()))
    objects = {each.name: each for each in listed if not isinstance(each, str)}
    if objects:
        asked["methods"] = [getattr(each, "name", each) for each in listed]
    if (listed or "method.name" in flags) and written.get("baseline") not in [*listed, *objects]:
        written.pop("baseline", None)  # The flags have replaced the method that it names.
    for axis, setting in _AXES.items():
        if setting in flags:
            if axis in asked:
                flag = "--" + axis.replace("_", "-")
                raise InputError(f"Give either {flag} or {flag.removesuffix('s')}.")
            written.pop(axis, None)
    choices = fill_options(Choices, written | asked, "compare")
    for axis in _AXES:
        _refuse_repeats(axis, asdict(choices)[axis])
    if choices.methods and variants:
        raise InputError("Name either methods or variants. --only picks some of the variants.")
    for name in choices.methods:
        variants[name] = Variant(layer({"method": objects.get(name, name)}))
    grid = Grid(
        choices=choices,
        common=layer(file),
        streams=streams or {"": {}},
        variants=variants or {"": Variant({})},
        flags=layer(flags),
    )
    return _narrowed(grid)


def folder_name(name: str) -> str:
    return re.sub(r"[^\w+]+", "-", name.casefold()).strip("-")


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"'{name}' must be a table of settings: [{name}].")
    return dict(value)


def _named_tables(file: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    tables = _table(file.pop(section, {}), section)
    folders: dict[str, str] = {}
    for name in tables:
        if not folder_name(name):
            raise InputError(f"The name '{name}' in [{section}] needs a letter or a digit.")
        if (other := folders.setdefault(folder_name(name), name)) != name:
            raise InputError(f"'{other}' and '{name}' would share a folder. Rename one.")
    return {name: _table(each, f"{section}.{name}") for name, each in tables.items()}


def _refuse_repeats(axis: str, values: tuple[Any, ...]) -> None:
    for place, value in enumerate(values):
        if value in values[:place]:
            raise InputError(f"'{value}' is listed twice in {axis}.")


def _narrowed(grid: Grid) -> Grid:
    """Cut to the streams and variants of `only`, and to those that they start from."""
    only = {*grid.choices.only}
    for stranger in sorted(only - {*grid.streams, *grid.variants}):
        raise unknown("variant or stream", stranger, filter(None, [*grid.streams, *grid.variants]))
    streams = only & {*grid.streams} or {*grid.streams}
    variants = only & {*grid.variants} or {*grid.variants}
    for name, variant in reversed(grid.variants.items()):
        if name in variants and variant.source:
            variants.add(variant.source)
    choices = grid.choices
    if choices.baseline in grid.variants.keys() - variants:
        choices = evolve(choices, baseline="")
    return evolve(
        grid,
        choices=choices,
        streams={name: each for name, each in grid.streams.items() if name in streams},
        variants={name: each for name, each in grid.variants.items() if name in variants},
    )
