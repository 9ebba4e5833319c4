"""A form of words in which a listed value is the same however carelessly it was typed."""

from functools import lru_cache

import regex

from dst_cl_contrib.pointer.english.lexicon import DIGITS

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_IN_FULL = {day[:n] + s: day for day in _WEEKDAYS for n in (3, 4) for s in ("", "s")} | DIGITS
_PART = regex.compile(r"\p{Lu}?\p{Ll}+|\p{L}+|\p{N}+")
_SHORTEST_SKELETON = 5
"""Shorter words are too often told apart by a vowel alone."""


@lru_cache(maxsize=4096)
def _skeleton(word: str) -> str:
    """Its first letter and its other consonants, which most slips leave as they were."""
    word = _IN_FULL.get(word, word)
    if len(word) < _SHORTEST_SKELETON or not word.isalpha():
        return word
    return f"{word[0]}:{''.join(sorted({*word[1:]} - {*'aeiouy'}))}"


@lru_cache(maxsize=1024)
def loosely(text: str) -> str:
    """Return a text so that `hot_work` is in "hot work", and `Thursday` in "thrusday"."""
    return f" {' '.join(_skeleton(part.lower()) for part in _PART.findall(text))} "


@lru_cache(maxsize=1024)
def loose_forms(values: tuple[str, ...]) -> tuple[str, ...]:
    """Return each value's form. One that it shares, as `C++` does with `C#`, is left empty."""
    forms = [*map(loosely, values)]
    return tuple(form if form.strip() and forms.count(form) == 1 else "" for form in forms)
