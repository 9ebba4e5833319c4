"""Which runs are repeats of one variant, and what to call it."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from dst_cl.config import NONE, Layer, Settings, flatten, plain_options
from dst_cl.workflows import MAY_CHANGE
from dst_cl_tools.reporting.finding import Found
from dst_cl_tools.reporting.labels import Failure, Label

logger = logging.getLogger(__name__)

# Fingerprints stand for the benchmark's settings and for the tasks.
_NOT_OF_A_VARIANT = (*MAY_CHANGE, "seed", "benchmark", "tasks", "forward_transfer")


@frozen(eq=False)
class Variant:
    label: Label
    told: str
    """The settings that tell it from others with its label, if there are any."""
    settings: Layer
    runs: dict[tuple[str, int], Found]
    """By the fingerprint of their ordered data, and their seed."""

    @property
    def name(self) -> str:
        return f"{self.label} ({self.told})" if self.told else str(self.label)


def training_settings(config: Mapping[str, Any]) -> Layer:
    """What decides how a run learns, besides its data, its seed and its `--from` model."""
    flat = plain_options(Settings()) | flatten(config)  # An older run lacks the newer settings.
    if flat["memory.name"] == NONE:
        del flat["memory_size"]
    return {key: flat[key] for key in flat if key.partition(".")[0] not in _NOT_OF_A_VARIANT}


def method_name(config: Mapping[str, Any]) -> str:
    """A run that names no method goes by its components."""
    if config["method"]["name"] != NONE:
        return str(config["method"]["name"])
    parts = [config["memory"]["name"], *config["distill"]["names"], *config["regularizer"]["names"]]
    return "+".join(part for part in parts if part != NONE) or NONE


def variants_of(runs: Sequence[Found]) -> tuple[list[Variant], list[Failure]]:
    """Return the variants, and the runs that only repeat one of their runs."""
    copies = []
    alike: defaultdict[Label, defaultdict[str, dict[tuple[str, int], Found]]]
    alike = defaultdict(lambda: defaultdict(dict))
    for found in runs:
        run = found.results
        settings = training_settings(run.config) | {"from": found.origin}
        label = found.label or Label(method_name(run.config))
        repeats = alike[label][json.dumps(settings, sort_keys=True)]
        first = repeats.setdefault((run.fingerprint, run.config["seed"]), found).results
        if first is not run:
            logger.warning("%s repeats %s, and is left out.", run.folder, first.folder)
            why = f"It has the settings, data and seed of {first.folder}."
            copies.append(Failure(str(run.folder), label, why))

    variants = []
    for label, by_settings in alike.items():
        layers = [*map(json.loads, by_settings)]
        keys = _telling_keys(layers)
        for layer, repeats in zip(layers, by_settings.values(), strict=True):
            told = ", ".join(f"{key}={layer.get(key, 'unset')}" for key in keys)
            variants.append(Variant(label, told, layer, repeats))
    return variants, copies


def _telling_keys(layers: Sequence[Layer]) -> list[str]:
    """A few keys whose values tell all of these apart. Components' names are tried first."""

    def kinds(keys: Sequence[str]) -> int:
        return len({repr([each.get(key) for key in keys]) for each in layers})

    candidates = {key for each in layers for key in each}
    chosen: list[str] = []
    for key in sorted(candidates, key=lambda key: (".name" not in key, key)):
        if kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    return chosen


def base_of(variant: Variant, variants: Sequence[Variant], baseline: str) -> Variant:
    """Of the baseline's rows, the one most like `variant`. Its own rows go by its first."""
    bases = [each for each in variants if baseline in (each.name, *each.label.names)]
    bases = bases or [each for each in variants if each.label.variant == variants[0].label.variant]
    if variant in bases:
        return bases[0]
    return max(
        bases, key=lambda base: sum(base.settings.get(k) == v for k, v in variant.settings.items())
    )
