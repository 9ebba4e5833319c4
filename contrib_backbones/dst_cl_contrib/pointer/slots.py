"""What a head knows of a slot, and which values it may give without a span."""

from typing import Any, Self

import cattrs
import regex
from attrs import evolve, frozen

from dst_cl import DONTCARE, Schema, domain_of
from dst_cl_contrib.pointer.english.lexicon import DIGITS, OPPOSITES, TRUTHS
from dst_cl_contrib.pointer.words import is_inflection

KINDS = ("string", "enum", "boolean", "number", "date", "time")
_KIND_OF_TYPE = {"integer": "number", "date-time": "date", "duration": "string"}
_MOST_LISTED = 100
"""Each listed value costs time at every turn, so the values of a longer enum are copied."""
IMPLIED_NUMBERS = ("0", "1", "2")
"""These have words of their own: "nonstop", "just me", "a couple". Any other must be spelled."""
_MOST_EXAMPLES = 8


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
    required: bool = False
    timed: bool = False
    """Whether it is a date that has a time of day too."""
    filled: bool = False
    """Whether any training dialogue has given it a value."""

    @classmethod
    def restore(cls, record: dict[str, Any]) -> Self:
        return cattrs.structure(record, cls)

    @property
    def texts(self) -> tuple[str, str]:
        """Its name and its description."""
        return self.name, self.description or self.name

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


def purpose_of(domain: str, schema: Schema, task: str = "") -> str:
    """Return a function's name in plain words, and then its description."""
    return f"{in_words(domain or task)}. {schema.domains.get(domain, '')}".strip(". ")


def described(name: str, schema: Schema, task: str = "") -> Slot:
    """A slot as its name and the schema give it."""
    domain, known = domain_of(name), schema.slot(name)
    allowed = tuple(value for value in known.allowed if value.lower() != DONTCARE)
    slot = Slot(
        name=in_words(name.removeprefix(f"{domain}-")) or name,
        domain=purpose_of(domain, schema, task),
        description=known.description,
        kind=_KIND_OF_TYPE.get(known.type, known.type),
        examples=known.examples[:_MOST_EXAMPLES],
        array=known.array,
        required=known.required,
        timed=known.type == "date-time",
    )
    if allowed and all(value.isdecimal() for value in allowed):
        # A number that is not allowed is still copied, so that the assistant can ask again.
        implied = tuple(value for value in allowed if value in IMPLIED_NUMBERS)
        return evolve(slot, kind="number", listed=implied, digits=True)
    if known.type == "boolean":
        return evolve(slot, listed=allowed or OPPOSITES[0], spans=False)
    if len(allowed) > _MOST_LISTED:
        return evolve(slot, examples=allowed[:: len(allowed) // _MOST_EXAMPLES][:_MOST_EXAMPLES])
    if allowed:
        kind = "boolean" if all(value.lower() in TRUTHS for value in allowed) else "enum"
        return evolve(slot, kind=kind, listed=allowed, spans=known.array)
    return slot
