"""Reading settings that were stored before a component gained one of its options."""

from collections.abc import Mapping
from typing import Any

from dst_cl.config.layers import LIST_SECTIONS, SINGLE_SECTIONS
from dst_cl.registry import Registry


def with_former_defaults(config: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """A stored configuration, in which each component has the `former_defaults` that it lacks."""
    former = {(e.kind, e.name): e.component.former_defaults for e in registry.entries()}

    def completed(kind: str, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
        missing = former.get((kind, name), {}).items()
        return {**options, **{key: value for key, value in missing if key not in options}}

    config = dict(config)
    for section in SINGLE_SECTIONS:
        if table := config.get(section):
            config[section] = completed(section, table["name"], table)
    for section, kind in LIST_SECTIONS.items():
        if table := config.get(section):
            options = {name: completed(kind, name, table.get(name, {})) for name in table["names"]}
            config[section] = {**table, **{name: held for name, held in options.items() if held}}
    return config
