"""Numbers, with a sign, a currency, a unit or the name of what they count."""

import re
from fractions import Fraction

from dst_cl_plugins.values.languages import MONTHS, WEEKDAYS
from dst_cl_plugins.values.quantities import (
    Measure,
    take_measures,
    take_quantity,
    total,
    with_fractions,
)
from dst_cl_plugins.values.units import COUNT, CURRENCIES, UNITS, ratio, unit_of
from dst_cl_plugins.values.words import Rendering, in_english, is_foreign, translations

_FILLER = re.compile(
    r"^(?:(?:for|just|only|about|around|roughly|approx(?:imately|\.)?|exactly|all|size|number|aged?"
    r"|(?:a )?(?:party|group|table|family|total) (?:of|for)|(?:the(?! 1$)|an?)(?= \d)) |[~#+] ?)+"
    r"|(?:[ -]?ish| or so| of (?:us|them)| (?:in )?total| in all| altogether| exactly| each)+$"
)
_SIGN = re.compile(r"^(?:-|minus |negative )|(?<=^[$€£])-| below (?:0|freezing)$|(?<=\d) below$")
_CURRENCY_FIRST = re.compile(
    r"^([a-z]{0,2}\$|[€£¥₹]|(?:usd|eur|gbp|chf|cad|aud|inr|rs)(?![a-z]))(?:(?<=rs)\.)? ?"
)
_RATE = re.compile(
    r"(?: (?:an?|per|each|every) | ?/ ?)"
    r"(hour|hr|day|night|week|wk|month|mo|year|yr|person|head|piece|unit|item)$"
)
_PERIOD = re.compile(r"(?:per|each|an?) (hour|day|night|week|month|year)|(hour|week|month|year)ly")
_AFTER_MEASURE = re.compile(r"(?: (?:old|long|wide|tall|high|deep))?(?: of ([a-z]+))?")
_NOUNS = re.compile(r"(?:[ -](?:of )?[^\W\d_]+){0,3}| ?x")
_MONEY = re.compile(r"[$€£]|\b(?:eur|dollar|price|cost|budget|spend|amount|pa(?:y|id)|salary|sum)")
# Beside a number, these change it, bound it, or show that it is a time or a date.
_NO_NOUN = re.compile(
    r"k|m|b|bn|mil+|mio|mln|mrd|mld|md|tsd|thou|hundo|twenties|fifties|fivers?|tenners?"
    r"|grand|dozens?|gross|scores?|tens|hundreds?|thousands?|\w+il(?:li?on|liar|h|jo|ja)\w*|lakhs?"
    r"|half|halves|quarters?|thirds?|\w+ths|couples?|few|several|lot|lots|bit|little|bunch|point"
    r"|more|less|fewer|extra|additional|further|(?:an)?others?|plus|minus|or|and|but|not|no|to|than|if"
    r"|max|maximum|minimum|tops|most|least|up|upwards|over|under|above|below|off|short|too|out"
    r"|something|odd|except|without|with|per|by|at|in|on|for|from|each|squared|cubed"
    r"|am|pm|oh?|noon|ago|before|after|past|later|earlier|early|late|today|tomorrow|tonight|st|nd"
    rf"|rd|th|{'|'.join(MONTHS + WEEKDAYS)}"
)
# Words of the other languages that are ordinary words in English.
_ENGLISH_TOO = {"once", "due", "elf", "cent", "um", "seize", "otto", "sept", "set", "tag", "ore"}
_ENGLISH_TOO |= {"mil", "pour", "para", "persona", "media", "dim", "sex", "gen", "mag"}


def read_number(text: str, about: str = "") -> Fraction | None:
    """Return the one amount that `text` gives, in the unit that `about` asks for.

    A range, a bound or a sum gives None.
    """
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]?\d\d?", text):
        return Fraction(text)
    if re.fullmatch(r"(just|only) (me|myself)", text):
        return Fraction(1)
    # Only typed digits are grouped: "two three hundred" is not 2300.
    text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(?:[ ']\d{3})+(?!\d)", _ungrouped, text)
    if re.search(r"\d 100+\b", text):
        return None
    english = in_english(text).text
    english = english if re.search(r"\d\d", text) else _dictated(english)
    if (amount := _amount(Rendering(english), text, about)) is not None:
        return amount
    words = re.findall(r"[^\W\d]+", text)
    if all(word in UNITS for word in words):
        return None  # "50 cents" is not French for fifty hundreds.
    if re.search(r"(?<!r)\$|£|dollars|bucks|pounds|quid", text) and "mil" in words:
        return None  # In English that is a million, and in Spanish a thousand.
    amounts = {
        _amount(each, text, about)
        for each in translations(text)
        # "Once" and "due today" are no numbers, while "once personas" is.
        if text.split()[0] not in _ENGLISH_TOO - {"pour", "para"}
        or (each.is_whole and len(words) > 1)
        or text in ("otto", "mil", "sept")
        or words[-1] in ("euro", "euros")
    } - {None}
    return amounts.pop() if len(amounts) == 1 else None


def _ungrouped(found: re.Match[str]) -> str:
    return re.sub(r"\D", "", found[0])


def _dictated(text: str) -> str:
    """Join three or more digits that were said one by one, as in "four oh two"."""
    if not re.fullmatch(r"(?:(?:double )?(?:0*\d|oh?)(?: |$))+", text):
        return text
    digits = re.sub(r"double (\d)", r"\1\1", re.sub(r"\boh?\b", "0", text)).replace(" ", "")
    return digits if len(digits) > 2 else text


def _amount(rendering: Rendering, typed: str, about: str) -> Fraction | None:
    european, wanted = rendering.language != "en", unit_of(about)
    text, signs = _SIGN.subn("", _FILLER.sub("", rendering.text))
    if signs > 1 or (not european and _may_group_thousands(text, typed, about)):
        return None
    text = with_fractions(text)
    if rate := _RATE.search(text):
        asked = _PERIOD.search(about.replace("annual", "yearly").replace("daily", "per day"))
        if asked and UNITS.get(rate[1]) not in asked.groups():
            return None
        text = text[: rate.start()]
    if "dozen" in text and "dozen" in about:
        wanted, text = None, re.sub(r" dozens?", "", text)
    if wanted != "pair" and text == "a pair":
        text = "2"
    if re.search(r"\b(?:floor|storey|grade)\b", about):
        text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text)
    amount = _magnitude(text, european, wanted)
    return -amount if amount and signs else amount


def _may_group_thousands(text: str, typed: str, about: str) -> bool:
    """To much of Europe, 1.500 is fifteen hundred, and so is any price with three such digits."""
    found = re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])", typed)
    return found is not None and (found[0].endswith("0") or bool(_MONEY.search(f"{text} {about}")))


def _magnitude(text: str, european: bool, wanted: str | None) -> Fraction | None:
    if currency := _CURRENCY_FIRST.match(text):
        text = re.sub(r"(?<=\d) ?m\b", " million", text[currency.end() :])
        amount, rest = take_quantity(text, european)
        unit = UNITS.get(currency[1], "dollar")
        if amount is None or (rest and UNITS.get(rest.strip()) != unit):
            return None
        return _converted([(amount, unit)], wanted)
    if wanted and ratio(wanted, "second"):
        text = re.sub(r"(?<=\d) ?m$", " min", text)
    elif re.search(r"\d ?k\b" if wanted and ratio(wanted, "metre") else r"\d ?m$", text):
        return None  # "5k" may be kilometres, and "2m" metres, minutes or millions.
    measures, rest = take_measures(text, european)
    if measures:
        tail = _AFTER_MEASURE.fullmatch(rest)
        return _converted(measures, wanted) if tail and _is_noun(tail[1] or "") else None
    amount, rest = take_quantity(text, european)
    if not rest:
        return None if text in ("a", "an") else amount
    # Other languages have one word for "a" and "one", and "un montón" is no count.
    is_article = text.removesuffix(rest) in ("a", "an") or (
        european and amount == 1 and rest != " people"
    )
    if is_article or wanted not in (None, COUNT) or not _NOUNS.fullmatch(rest):
        return None
    nouns = re.findall(r"\w+", rest)
    return amount if nouns[-1] != "of" and all(map(_is_noun, nouns)) else None


def _is_noun(word: str) -> bool:
    if word in ("", "of", "people", "x"):
        return True
    if _NO_NOUN.fullmatch(word) or (word in UNITS and len(word) > 1):
        return False
    return word in _ENGLISH_TOO or not is_foreign(word)


def _converted(measures: list[Measure], wanted: str | None) -> Fraction | None:
    if wanted is not None:
        return total(measures, wanted)
    # With no unit to convert to, "1 hour 15 minutes" and "50 cents" could each be two numbers.
    units = {unit for _, unit in measures}
    first = measures[0][1]
    is_plain = units == {first} or (first in (*CURRENCIES, "pound") and units == {first, "cent"})
    return total(measures, first) if is_plain and first not in ("cent", "pair") else None
