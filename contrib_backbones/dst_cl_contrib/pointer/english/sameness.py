"""The words of "the same day" and "same again"."""

import re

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


def same_things(text: str) -> dict[str, set[str]]:
    """Return each word that "same" stands before, with its synonyms."""
    words = {each for pair in _NAMED.findall(text.lower()) for each in pair if each} - _VAGUE
    return {word: next((each for each in _SYNONYMS if word in each), {word}) for word in words}
