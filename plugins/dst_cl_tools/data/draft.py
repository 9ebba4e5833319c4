"""Drafting a schema from labelled dialogues, for the user to correct and describe."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dst_cl import DONTCARE, Dialogue, SlotType, domain_of
from dst_cl.data import Parse, items_of, normalized
from dst_cl_tools.inspecting.labels import itemized_slots

_FITTING = 0.9
_LARGEST_ENUM = 8
_USES_OF_EACH = 4
_CODE = re.compile(r"0\d+|\d{5,}")
_TYPES: Mapping[SlotType, Mapping[str, str]] = {
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "time": {"type": "string", "format": "time"},
    "date": {"type": "string", "format": "date"},
}


def draft(tasks: Mapping[str, Sequence[Dialogue]], parse: Parse) -> list[dict[str, Any]]:
    """Tool definitions, with empty descriptions. A slot with no domain goes to its task's name.

    It lists no examples, since a model stores its schema and they would be users' own values.
    """
    dialogues = [each for held in tasks.values() for each in held]
    arrays = {*itemized_slots(dialogues), *(slot for each in dialogues for slot in each.arrays)}
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for dialogue in dialogues:
        for slot, ways in dialogue.labels:
            texts = [item for way in ways for item in items_of(way)] if slot in arrays else ways[:1]
            values[slot].update(text for text in texts if normalized(text) != DONTCARE)
    owners = {slot: name for name, held in tasks.items() for each in held for slot in each.slots}
    functions: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for slot, counts in sorted(values.items()):
        described = _described(counts, parse)
        if slot in arrays:
            described = {"type": "array", "items": described}
        name = slot.partition("-")[2] or slot
        functions[domain_of(slot) or owners[slot]][name] = {**described, "description": ""}
    return [
        {"name": name, "description": "", "parameters": {"type": "object", "properties": slots}}
        for name, slots in functions.items()
    ]


def _described(counts: Counter[str], parse: Parse) -> dict[str, Any]:
    # A postcode or an order's number is written in digits, and is no amount.
    plain = {text: count for text, count in counts.items() if not _CODE.fullmatch(text)}
    fitting = {
        kind: sum(count for text, count in plain.items() if parse(text, kind) is not None)
        for kind in _TYPES
    }
    kind = max(fitting, key=fitting.__getitem__)
    if counts and fitting[kind] >= _FITTING * counts.total():
        return {**_TYPES[kind]}
    spellings = {normalized(text): text for text, _ in reversed(counts.most_common())}
    repeated = counts.total() >= _USES_OF_EACH * len(spellings)
    if 1 < len(spellings) <= _LARGEST_ENUM and repeated and not any(fitting.values()):
        return {"type": "string", "enum": sorted(spellings.values())}
    return {"type": "string"}
