"""What a head knows of a slot, and which values it may give without a span."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import cattrs
import regex
from attrs import evolve, frozen

from dst_cl import DONTCARE, Schema, domain_of
from dst_cl_contrib.pointer.english.lexicon import DIGITS, OPPOSITES, TRUTHS
from dst_cl_contrib.pointer.training.labels import Labelled
from dst_cl_contrib.pointer.words import is_inflection

KINDS = ("string", "enum", "boolean", "number", "date", "time")

_IMPLIED_NUMBERS = ("0", "1", "2")
"""These have words of their own: "nonstop", "just me", "a couple". Any other must be spelled."""
_MOST_EXAMPLES = 8
_MOST_NOVELTY = 0.25
"""The set of a slot's values is closed if a dialogue is at most this likely to bring a new one."""
_LONGEST_LISTED = 4
"""In words. A longer value is a name or an address, however often it recurs."""


@frozen(kw_only=True)
class Slot:
    name: str
    """In plain words, without the domain."""
    domain: str = ""
    """The domain's name and description."""
    description: str = ""
    kind: str = "string"
    listed: tuple[str, ...] = ()
    """The values that need no span, beside `dontcare`. An open slot has none."""
    examples: tuple[str, ...] = ()
    """From the schema, and never from a dialogue."""
    spans: bool = True
    """Whether it may copy text. An enum may not."""
    digits: bool = False
    """Whether its labels write "two" as `2`."""
    stems: tuple[str, ...] = ()
    """Values of a closed set that the text inflects."""
    array: bool = False
    filled: bool = False
    """Whether any training dialogue has given it a value."""

    @classmethod
    def restore(cls, record: dict[str, Any]) -> Self:
        return cattrs.structure(record, cls)

    def written(self, span: str) -> str:
        """A span's text as the slot's labels would write it."""
        if self.digits and span.lower() in DIGITS:
            return DIGITS[span.lower()]
        for stem in self.stems:
            ending = span[len(stem) :]
            if span.lower().startswith(stem.lower()) and is_inflection(stem, ending):
                return stem
        return span


def in_words(name: str) -> str:
    """`RideSharing_2` and `number_of_seats` as the encoder has met such words."""
    spaced: str = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})|[_\-.]+", " ", regex.sub(r"_\d+$", "", name))
    return spaced.strip().lower()


def described(name: str, schema: Schema, task: str = "") -> Slot:
    """A slot as its name and the schema give it."""
    domain, known = domain_of(name), schema.slot(name)
    about = f"{in_words(domain or task)}. {schema.domains.get(domain, '')}".strip(". ")
    allowed = tuple(value for value in known.allowed if value.lower() != DONTCARE)
    slot = Slot(
        name=in_words(name.removeprefix(f"{domain}-")) or name,
        domain=about,
        description=known.description,
        kind="number" if known.type == "integer" else known.type,
        examples=known.examples[:_MOST_EXAMPLES],
        array=known.array,
    )
    if allowed and all(value.isdecimal() for value in allowed):
        # A number that is not allowed is still copied, so that the assistant can ask again.
        implied = tuple(value for value in allowed if value in _IMPLIED_NUMBERS)
        return evolve(slot, kind="number", listed=implied, digits=True)
    if known.type == "boolean":
        return evolve(slot, listed=allowed or OPPOSITES[0], spans=False)
    if allowed:
        kind = "boolean" if all(value.lower() in TRUTHS for value in allowed) else "enum"
        return evolve(slot, kind=kind, listed=allowed, spans=known.array)
    return slot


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
        implied = [key for key in _IMPLIED_NUMBERS if unspelled[key]]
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
    personal = regex.search(r"[\d@]", value) and value not in _IMPLIED_NUMBERS
    return not personal and len(value.split()) <= _LONGEST_LISTED


def _with_opposites(values: Sequence[str]) -> tuple[str, ...]:
    return _merged(values, [each for pair in OPPOSITES if {*pair} & {*values} for each in pair])


def _merged(known: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    by_key: dict[str, str] = {}
    for value in (*known, *more):
        by_key.setdefault(value.lower(), value)
    return tuple(by_key.values())
