"""The one door for what an earlier release stored. It goes by what a document lacks."""

from collections.abc import Mapping
from typing import Any

from dst_cl.config.layers import LIST_SECTIONS, SINGLE_SECTIONS, Layer, section_of
from dst_cl.registry import Registry

_RENAMED = {
    "habits": "training_settings",
    "course": "schedule",
    "effort": "stats",
    "regularizers": "components",
}
_ADDED_TO_MODELS = ("schema", "transforms", "joined_after", "calibration", "names")
_MODEL_SECTIONS = {"backbone": "backbone", "wrapped_by": "method", "transforms": "transform"}


def upgrade(document: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """Return a manifest, journal, checkpoint or run's results as this release would write it."""
    new = {_RENAMED.get(key, key): value for key, value in document.items()}
    if "backbone" in new:
        new = {key: {} for key in _ADDED_TO_MODELS} | new
        for key, section in _MODEL_SECTIONS.items():
            new[key] = with_former_defaults({section: new[key]}, registry)[section]
    if "config" in new:
        new.setdefault("first_format", 1)
    for key in new.keys() & {"config", "training_settings"}:
        new[key] = with_former_defaults(new[key], registry)
    return new


def with_former_defaults(config: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """Return a stored configuration with `Component.upgraded` applied to each component in it."""
    config = dict(config)
    for section in SINGLE_SECTIONS:
        if table := config.get(section):
            config[section] = _upgraded(section, table, registry)
    for section, kind in LIST_SECTIONS.items():
        if table := config.get(section):
            stored = ({"name": name, **table.get(name, {})} for name in table["names"])
            records = [_upgraded(kind, record, registry) for record in stored]
            options = {record.pop("name"): record for record in records}
            config[section] = {"names": [*options], **{n: o for n, o in options.items() if o}}
    return config


def follow_renames(given: Layer, stored: Layer, registry: Registry) -> Layer:
    """Return `given` with today's name for each component that `stored` had under another."""
    given = dict(given)
    for section in SINGLE_SECTIONS:
        if (key := f"{section}.name") in given and key in stored:
            records = ({**held, "name": given[key]} for held in ({}, section_of(stored, section)))
            if any(_upgraded(section, each, registry)["name"] == stored[key] for each in records):
                given[key] = stored[key]
    return given


def _upgraded(kind: str, record: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """A component that is not installed keeps its record, so that its runs can be reported."""
    known = {entry.name: entry.component for entry in registry.entries(kind)}
    name = str(record["name"])
    new: dict[str, Any] = known[name].upgraded(record) if name in known else dict(record)
    return new if str(new["name"]) == name else _upgraded(kind, new, registry)
