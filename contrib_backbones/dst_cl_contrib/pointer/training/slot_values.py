"""What labelled dialogues show of a slot's values."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex
from attrs import evolve

from dst_cl import DONTCARE
from dst_cl_contrib.pointer.english.lexicon import OPPOSITES, TRUTHS
from dst_cl_contrib.pointer.slots import IMPLIED_NUMBERS, Slot
from dst_cl_contrib.pointer.training.labels import Labelled

_MOST_NOVELTY = 0.25
"""The set of a slot's values is closed if a dialogue is at most this likely to bring a new one."""
_LONGEST_LISTED = 4
"""In words. A longer value is a name or an address, however often it recurs."""


def relearned(old: Slot | None, new: Slot) -> Slot:
    """A slot as the schema now gives it, with what earlier data showed of its values."""
    new = evolve(new, filled=old is not None and old.filled)
    if old is not None and old.kind == new.kind == "boolean":
        return evolve(new, listed=old.listed)
    if old is None or not (old.spans and new.spans):
        return new
    return evolve(
        new,
        kind=old.kind if new.kind == "string" else new.kind,
        listed=_merged(new.listed, old.listed),
        digits=old.digits or new.digits,
        stems=old.stems,
    )


def with_data(slot: Slot, name: str, dialogues: Iterable[Labelled]) -> Slot:
    """The slot with what its labels show: whether its values are a closed set, and which."""
    written: dict[str, str] = {}
    counts: Counter[str] = Counter()
    unspelled: Counter[str] = Counter()
    inflected: Counter[str] = Counter()
    digits = slot.digits
    for dialogue in dialogues:
        for key, value in {each.text.lower(): each for each in dialogue.values(name)}.items():
            if key != DONTCARE:
                written.setdefault(key, value.text)
                counts[key] += 1
                unspelled[key] += not value.spelled
                inflected[key] += value.inflected
                digits |= key.isdecimal() and value.in_words
    if not counts:
        return slot
    slot = evolve(slot, filled=True)
    if not slot.spans:
        # Labels such as `true` and `yes` say how this user writes a boolean.
        if slot.kind == "boolean" and not counts.keys() & {each.lower() for each in slot.listed}:
            return evolve(slot, listed=_with_opposites([*written.values()]))
        return evolve(slot, listed=tuple(written.get(each.lower(), each) for each in slot.listed))
    if slot.kind == "string" and not slot.listed and counts.keys() <= TRUTHS.keys():
        return evolve(slot, kind="boolean", listed=_with_opposites([*written.values()]))
    if all(key.isdecimal() for key in counts):
        implied = [key for key in IMPLIED_NUMBERS if unspelled[key]]
        return evolve(slot, digits=digits, listed=_merged(slot.listed, implied))

    novelty = sum(count == 1 for count in counts.values()) / counts.total()
    if slot.kind not in ("string", "enum") or novelty > _MOST_NOVELTY:
        return evolve(slot, digits=digits)
    recurring = [key for key in counts if counts[key] > 1 and _is_category(key)]
    return evolve(
        slot,
        digits=digits,
        listed=_merged(slot.listed, [written[key] for key in recurring if unspelled[key]]),
        stems=_merged(slot.stems, [written[key] for key in recurring if inflected[key]]),
    )


def _is_category(value: str) -> bool:
    """Digits and an at sign mark a number, an address or an id, which only the user can give."""
    personal = regex.search(r"[\d@]", value) and value not in IMPLIED_NUMBERS
    return not personal and len(value.split()) <= _LONGEST_LISTED


def _with_opposites(values: Sequence[str]) -> tuple[str, ...]:
    return _merged(values, [each for pair in OPPOSITES if {*pair} & {*values} for each in pair])


def _merged(known: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    by_key: dict[str, str] = {}
    for value in (*known, *more):
        by_key.setdefault(value.lower(), value)
    return tuple(by_key.values())
