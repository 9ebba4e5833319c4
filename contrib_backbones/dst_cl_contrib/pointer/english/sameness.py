"""Which slots a user means by "the same day" or "same again"."""

import re
from collections.abc import Sequence

from dst_cl_contrib.pointer.slots import Slot

_SAME = re.compile(r"\b(?:same|ditto|as before)\b(?! as (?!before|last))")
_NAMED = re.compile(r"\bsame (\w+)(?: (?:and|&) (?:same )?(\w+))?")
_SYNONYMS = (
    {"day", "date", "night"},
    {"place", "spot", "address", "location", "where", "site", "venue"},
    {"number", "phone", "telephone", "mobile"},
)
_VAGUE = frozenset({"for", "the", "to", "on", "in", "at", "with", "as", "of", "a", "one", "but"})


def says_same(text: str) -> bool:
    return bool(_SAME.search(text.lower()))


def named_as_same(text: str, slots: Sequence[Slot]) -> set[int]:
    """Return the slots that "same" points to, by their names and types, or else descriptions."""
    names = [{*slot.name.split(), *{slot.kind} & {"date", "time"}} for slot in slots]
    descriptions = [{*re.findall(r"\w+", slot.description.lower())} for slot in slots]
    found = set()
    for word in {each for pair in _NAMED.findall(text.lower()) for each in pair if each} - _VAGUE:
        alike = next((each for each in _SYNONYMS if word in each), {word})
        searches = (({word}, names), (alike, names), ({word}, descriptions))
        hits = (
            [row for row, own in enumerate(words) if own & sought] for sought, words in searches
        )
        found.update(next(filter(None, hits), ()))
    return found
