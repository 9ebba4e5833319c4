"""Resolving layers of settings into everything that a run needs, before any training."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, fields_dict, frozen

from dst_cl.config.benchmarks import (
    build_benchmark,
    default_choices,
    drawn_order,
    load_stream,
    source_of,
    with_protocol,
    with_schemas,
)
from dst_cl.config.layers import (
    LIST_SECTIONS,
    METHOD_PARTS,
    SINGLE_SECTIONS,
    Layer,
    flatten,
    merge,
    name_objects,
    section_of,
)
from dst_cl.config.recipe import Recipe, build_recipe, described
from dst_cl.config.settings import Settings
from dst_cl.config.upgrade import follow_renames
from dst_cl.data.dialogues import domains_of
from dst_cl.data.schema import Schema
from dst_cl.data.streams import Stream, slots_of
from dst_cl.errors import InputError, unknown
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import fill_options, plain_options
from dst_cl.hooks.method import Method
from dst_cl.hooks.sources import Benchmark, Source
from dst_cl.registry import Registry

logger = logging.getLogger(__name__)

_SECTIONS = (*SINGLE_SECTIONS, *LIST_SECTIONS, "protocol")


@frozen(kw_only=True)
class Plan:
    """Everything that a run needs, with its settings resolved and checked."""

    registry: Registry
    """It also holds the components that were given as objects."""
    settings: Settings
    benchmark: Benchmark
    stream: Stream
    order: int = 1
    """The order that the core put the tasks in, where the benchmark has none to choose from."""
    backbone: Backbone
    """As chosen: not wrapped, and not initialized."""
    recipe: Recipe
    wraps: bool
    """Whether the method wraps the backbone or changes it in place."""
    recommended: bool
    """Whether the method is the backbone's recommendation, because the user named none."""
    recommendation: Layer
    """The settings that came from that recommendation."""

    def config(self) -> dict[str, Any]:
        """Return the whole configuration, which as a config file gives this plan again."""
        return {
            **plain_options(self.settings),
            "benchmark": described(self.benchmark)
            | ({"order": self.order} if self.order > 1 else {}),
            "protocol": plain_options(self.stream.protocol),
            "backbone": described(self.backbone),
            **self.recipe.sections(),
        }

    def source(self, slots: Iterable[str] = (), known: Schema | None = None) -> Source:
        """Return the data, as it is read for a model that has `slots` and the schema `known`."""
        settings, registry = self.settings, self.registry
        source = source_of(settings.data, registry, settings.encoding, plain_options(settings))
        return with_schemas(source.knowing(slots), settings.schema, registry, known)


def make_plan(
    file: Layer,
    flags: Layer,
    registry: Registry,
    model: Layer | None = None,
    stream: Stream | None = None,
    recorded: Layer | None = None,
) -> Plan:
    """Resolve layers of settings into a checked `Plan`, and load its benchmark.

    Later wins: backbone, benchmark, the `model` to start from, preset, `file`, `flags`. With a
    `stream`, the benchmark loads none. `recorded` holds the settings of a run that an earlier
    release began. They stand in for this release's defaults and presets.
    """

    def layer(settings: Mapping[str, Any]) -> Layer:
        return name_objects(flatten(settings), registry)

    model, recorded = model or {}, recorded or {}
    file, flags = (follow_renames(layer(e), model | recorded, registry) for e in (file, flags))
    given = merge([recorded, file, flags])
    chosen = merge([model, given])
    _settings(chosen)  # Reports a mistyped setting before the data is read.

    name = str(chosen.get("backbone.name") or default_choices(registry).backbone)
    backbone_class: type[Backbone] = registry.get("backbone", name)
    benchmark = build_benchmark(chosen, registry)
    if "preset" in chosen:
        preset = registry.get("preset", str(chosen["preset"]))()
        asked = layer(preset.settings(name, benchmark.name))
        fixed = _fixed_by(model, backbone_class)
        for key in sorted(key for key in asked.keys() & fixed.keys() if asked[key] != fixed[key]):
            logger.warning("The --from model keeps %s = %r, despite the preset.", key, fixed[key])
        chosen = merge([model, asked, fixed, given])
        del chosen["preset"]
        benchmark = build_benchmark(chosen, registry)
    recommended = chosen.keys().isdisjoint({"method.name", *METHOD_PARTS} - {"replay"})
    offered = benchmark.recommended or backbone_class.recommended
    recommendation = layer(offered) if recommended else {}
    suited = (backbone_class.defaults_by_trait.get(trait, {}) for trait in benchmark.traits)
    defaults = [layer(backbone_class.defaults), recommendation, *map(layer, suited)]
    backbone_class(**section_of(merge([*defaults, chosen]), "backbone"))  # Reports a bad option.
    _refuse_idle_options(
        chosen, flags, build_recipe(merge([*defaults, chosen]), registry), registry
    )

    stream = stream or load_stream(benchmark, chosen, registry)
    merged = merge([*defaults, layer(benchmark.defaults(name, stream)), chosen])
    if "epochs" in chosen and "min_updates" not in chosen:
        merged["min_updates"] = 0  # A user who asks for two epochs expects two.
    recipe = build_recipe(merged, registry)
    settings = _settings({"replay": recipe.replays_by_default(), **merged})
    backbone = backbone_class(**section_of(merged, "backbone"))
    if stream.tasks and benchmark.public:
        domains = frozenset(domains_of(slots_of((*stream.tasks, *stream.held_out))))
        explicit = frozenset(section_of(chosen, "backbone"))
        options = plain_options(backbone.options)
        backbone = backbone_class(**backbone.options_for_benchmark(options, domains, explicit))

    if settings.replay and recipe.policy is None:
        raise InputError("There is nothing to replay. Name a memory policy with --memory.")
    has_memory = recipe.policy is not None and settings.memory_size > 0
    # A wrap may work in place, so it is tried on a backbone of its own.
    probe = backbone_class(**plain_options(backbone.options))
    recipe.check(recipe.method.wrap(probe) or probe, has_memory)
    effective = merged | flatten({"backbone": plain_options(backbone.options)})
    return Plan(
        registry=registry,
        settings=evolve(
            settings,
            data=_absolute(settings.data),
            schema=_absolute(settings.schema),
            from_model=_absolute(settings.from_model),
        ),
        benchmark=benchmark,
        stream=with_protocol(stream, merged),
        order=drawn_order(benchmark, chosen),
        backbone=backbone,
        recipe=recipe,
        wraps=type(recipe.method).wrap is not Method.wrap,
        recommended=recommended,
        recommendation={k: v for k, v in recommendation.items() if effective.get(k) == v},
    )


def _fixed_by(model: Layer, backbone: type[Backbone]) -> Layer:
    adjustable = {f"backbone.{option}" for option in backbone.adjustable}
    return {key: value for key, value in model.items() if key not in adjustable}


def _settings(layer: Layer) -> Settings:
    own = fields_dict(Settings)
    for key in layer:
        section, dot, _ = key.partition(".")
        if section in ("compare", "streams", "variants"):
            raise InputError(f"[{section}] is for the top of a file given to `dst-cl compare`.")
        if key != "preset" and section not in (_SECTIONS if dot else own):
            raise unknown("setting", key, [*own, *_SECTIONS, "preset"])
    return fill_options(Settings, {key: layer[key] for key in layer if key in own}, "run")


def _refuse_idle_options(chosen: Layer, flags: Layer, recipe: Recipe, registry: Registry) -> None:
    """A file may hold options of components that this run leaves out. A flag may not."""
    sections = recipe.sections()
    for section, kind in LIST_SECTIONS.items():
        for key in section_of(chosen, section).keys() - {"names"}:
            name, dot, _ = key.partition(".")
            if not dot:
                raise InputError(f"Write '{section}.{key}' as '{section}.NAME.OPTION'.")
            registry.get(kind, name)(**section_of(chosen, f"{section}.{name}"))
            if (
                name not in sections.get(section, {}).get("names", ())
                and f"{section}.{key}" in flags
            ):
                raise InputError(f"'{section}.{key}' is set, but this run does not use '{name}'.")
    if recipe.policy is None and (options := section_of(flags, "memory")):
        raise InputError(f"'memory.{min(options)}' is set, but this run has no memory.")


def _absolute(path: str) -> str:
    """So that the saved configuration works from any folder."""
    return str(Path(path).expanduser().absolute()) if path else ""
