"""Rewriting a text as plain English with digits, which is all that the grammars read."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product

from attrs import frozen
from text_to_num import alpha2digit

from dst_cl_plugins.values.languages import ENGLISH, MONTHS, OTHERS, WEEKDAYS

_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u200b\u200e\u200f\ufeff\ufe0f", "")
    # NFKC would join these to the digits before them.
    | {each: " " + unicodedata.normalize("NFKC", each).replace("\u2044", "/") for each in "½⅓⅔¼¾⅛"}
    | {each: f"^{each}" for each in "⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉"}
)
_COURTESY = re.compile(r"^(?:please|say|maybe|let's say),? |,? (?:please|pls|thanks|then)$")
_WORD = re.compile(r"[^\W\d_]+")
_HYPHEN = re.compile(
    r"(?<=[a-z])-(?=(?:and|an?|half|dozen|thirds|quarters?|fifteen|twenty|thirty|forty|fifty)\b)"
    r"|(?<=\bhalf)-|(?<=\ba)-"
)
"""Any other hyphen stays, since "ten-eleven" is a range."""
_LONGEST_PHRASE = 4
_JOINT = re.compile(r"(?<=[A-Z])\.(?=[ ,])|'(?=[A-Z](?!LOCK))|(?<=[A-Z])'(?!CLOCK)|(?<=HALF)-")
"""The dot of an abbreviation, and what joins two words, as in "un'ora" and "demi-heure"."""
_FOREIGN_ORDINAL = re.compile(r"(?<![\d.:])(\d\d?)(?:\.(?= |$)|(?:er|e|ere|ste|de|[oaºª°])\b)")
_INTERNATIONAL = re.compile(r"(?<![a-z])(?:[hu]|min|[ap]m|utc|gmt|ces?t)(?![a-z])")


@frozen
class Rendering:
    text: str
    language: str = "en"
    is_whole: bool = True
    """Whether each word was one of that language. The English grammars check this themselves."""


def cleaned(text: str) -> str:
    """Return `text` in lower case, with plain punctuation, and no courtesy or emoji around it."""
    text = unicodedata.normalize("NFKC", text.translate(_PLAIN)).lower()
    text = re.sub(r"^[\U0001f300-\U0001faff ]+|[\U0001f300-\U0001faff ]+$", "", text)
    text = " ".join(text.split()).rstrip(".,!?; ")
    return _COURTESY.sub("", re.sub(r'^"(.*)"$', r"\1", text))


def in_digits(text: str, language: str = "en") -> str:
    """Return `text` with the number words of one language written as digits."""
    text = re.sub(r"(?<!half )(?<!of )\ban? (?=hundred|thousand|[mb]illion)", "one ", text)
    return str(alpha2digit(text, language, 0))


def in_english(text: str) -> Rendering:
    text = _HYPHEN.sub(" ", text)
    text = re.sub(r"\b2(?=day\b|mor|nite)", "to", text)
    text = re.sub(r"(?:(?<=[enorxy])|(?<=ght))ish\b", " ish", text)
    return Rendering(in_digits(_translated(text, _lexicon("en", False)).lower()))


def translations(text: str) -> Iterator[Rendering]:
    """Yield `text` as read in each other language that knows one of its words."""
    has_digits = any(map(str.isdecimal, text))
    for code, language in OTHERS.items():
        # Translated words are in upper case, so what stays in lower case is unknown.
        known = _JOINT.sub(" ", _translated(text, _lexicon(code, has_digits)))
        known = " ".join(
            piece if piece.isupper() else in_digits(piece, code)
            for piece in map(str.strip, re.split(r"(?<!\S)([A-Z][A-Z' ]*)(?!\S)", known))
            if piece
        )
        known = _FOREIGN_ORDINAL.sub(r"\1TH", re.sub(rf"\b{language.conjunction}\b", "AND", known))
        if known != text:
            unknown = re.search("[a-z]", _INTERNATIONAL.sub("", known))
            yield Rendering(" ".join(known.lower().split()), code, not unknown)


@lru_cache(4096)
def is_foreign(word: str) -> bool:
    """Whether another language reads `word` as a number, a unit or a word of time."""
    return any(each.text != word for each in translations(word))


def _translated(text: str, lexicon: dict[str, str]) -> str:
    """Replace the longest phrases that `lexicon` has, from left to right."""
    words, pieces, done = [*_WORD.finditer(text)], [], 0
    for first, word in enumerate(words):
        if word.start() < done:
            continue
        for last in reversed(words[first : first + _LONGEST_PHRASE]):
            if english := lexicon.get(_key(text[word.start() : last.end()])):
                pieces += [text[done : word.start()], english]
                done = last.end()
                break
    return "".join(pieces) + text[done:]


def _key(phrase: str) -> str:
    if not phrase.isascii():
        phrase = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", phrase))
    return phrase.replace("-", " ").replace("'", " ").replace('"', " ")


@cache
def _lexicon(code: str, short_weekdays: bool) -> dict[str, str]:
    language = OTHERS.get(code, ENGLISH)
    entries = [
        *zip(WEEKDAYS, language.short_weekdays.split() if short_weekdays else (), strict=False),
        *zip(MONTHS, language.months.split(), strict=True),
        *zip(WEEKDAYS, language.weekdays.split(), strict=True),
        *_entries(language.words),
        *(
            (f"{weekday} {part}", f"{name}{gap}{ending}")
            for weekday, names in zip(WEEKDAYS, language.weekdays.split(), strict=True)
            for part, endings in _entries(language.after_weekday)
            for name, gap, ending in product(names.split(","), ("", " "), endings.split(","))
        ),
    ]
    return {
        spelling.strip(): english.upper()
        for english, spellings in entries
        for spelling in spellings.split(",")
    }


def _entries(listed: str) -> list[tuple[str, str]]:
    return [entry.strip().partition("=")[::2] for entry in listed.split(";") if entry]
