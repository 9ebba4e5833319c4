"""Which of a file's functions and arguments are read, and as what."""

import json
from collections.abc import Mapping
from typing import Any

from dst_cl import Source, domain_of
from dst_cl_plugins.formats.names import domain_name, slot_name

_LONGEST_VALUE = 1000


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


class Known:
    """The functions and slots of a source's schema, in any case and with any separators."""

    def __init__(self, source: Source) -> None:
        schema = source.schema
        domains = (*map(domain_of, (*source.slots, *schema.slots)), *schema.functions)
        self.labelled = source.labelled
        self.domains = {*domains}
        self._by_key = {_key(domain): domain for domain in domains}
        self._slots = {*map(_key, source.slots)}
        self._arrays = {_key(name) for name, slot in schema.slots.items() if slot.array}

    def spelled(self, function: str) -> str:
        """Return a function's domain, as the schema spells it if it has it."""
        own = domain_name(function)
        return own if own in self.domains else self._by_key.get(_key(own), own)

    def domain(self, function: str) -> str | None:
        """Return a function's domain, or None if a schema was given that lacks it."""
        domain = self.spelled(function)
        return None if self._slots and domain not in self.domains else domain

    def function_label(self, label: str) -> str | None:
        """Return the domain that a label names, or None if it is empty, `none` or `null`."""
        return None if label.strip().lower() in ("", "none", "null") else self.spelled(label)

    def is_array(self, slot: str) -> bool:
        return _key(slot) in self._arrays

    def has_slot(self, slot: str) -> bool:
        """Return False if a schema was given that lacks the slot."""
        return not self._slots or _key(slot) in self._slots


def labels_of(
    domain: str, arguments: Mapping[str, Any], known: Known, above: tuple[str, ...] = ()
) -> dict[str, str]:
    """Return the text of each slot that a call's arguments fill, or leave empty with a null."""
    labels: dict[str, str] = {}
    for key, value in arguments.items():
        items = [v for v in (value if isinstance(value, list) else [value]) if v is not None]
        if isinstance(value, dict):
            labels |= labels_of(domain, value, known, (*above, key))
        elif not any(isinstance(each, list | dict) for each in items):
            text = ", ".join(each if isinstance(each, str) else json.dumps(each) for each in items)
            slot = slot_name(domain, (*above, key))
            if known.has_slot(slot) and len(text) <= _LONGEST_VALUE:
                labels[slot] = text
    return labels
