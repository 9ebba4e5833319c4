"""The grammar of a quantity, such as "2 1/2", and of measures, such as "1 hour 15 minutes"."""

import re
from fractions import Fraction

from dst_cl_plugins.values.units import CURRENCIES, UNITS, joined_units, ratio

Measure = tuple[Fraction, str]
"""An amount and its unit."""

_MULTIPLES = {"dozen": 12, "k": 1000, "grand": 1000, "thousand": 1000, "lakh": 10**5}
_MULTIPLES |= {"million": 10**6, "crore": 10**7, "bn": 10**9, "billion": 10**9}
_FRACTION = r"(?:1/2|[12]/3|[13]/4|[1357]/8)(?!\d)"
_FIGURE = r"(?:\d+(?:[.,]\d+)*|\.\d+)"
_ENGLISH_FIGURE = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
_QUANTITY = re.compile(
    rf"(?:(?:(?P<whole>\d+)(?: and |[ -]))?(?P<fraction>{_FRACTION})|(?P<figure>{_FIGURE})|an?\b)"
    # "2 thousand" has become "2 1000".
    rf"(?: (?P<power>100+)(?![\d.,])| ?(?P<multiple>{'|'.join(_MULTIPLES)})s?\b)?"
)
_UNIT = re.compile(r"[ -]?(?:of )?([a-z]{0,2}\$|[a-z]+(?:\^2|(?<=\bm)2)?|[%€£¥₹¢°'\"])\.?")
_SMALLER = {"hour": "minute", "foot": "inch", "stone": "pound", "metre": "centimetre"}
_SMALLER |= dict.fromkeys([*CURRENCIES, "pound"], "cent")
"""The unit of a bare number after a measure, as in "1 hour 15" and "5 foot 10"."""

_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"\b(?:an? |1 )?half\b": "1/2",
        r"\b(?:an? |1 )?quarter\b": "1/4",
        r"\b3 quarters\b": "3/4",
        r"\b2 3rds\b": "2/3",
        r"(?<=/\d) (?:of )?an?\b": "",
        r"^(?:an? )?couple(?: of)?\b": "2",
        r"^(?=(?:dozen|fortnight)\b|(?:hour|day|week|month|year) and )": "1 ",
        r"^point (?=\d+$)": ".",
        r"(?<=\d) 2nd$": " second",
        r" +": " ",
    }.items()
]


def with_fractions(text: str) -> str:
    """Return `text` with words such as "half an" and "a couple of" written as digits."""
    text = joined_units(text)
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text


def take_quantity(text: str, european: bool = False) -> tuple[Fraction | None, str]:
    """Return the quantity that starts `text`, or None, and the rest of the text."""
    if not (found := _QUANTITY.match(text)):
        return None, text
    amount: Fraction | None = Fraction(1)
    if found["figure"]:
        amount = _figure(found["figure"], european)
    elif found["fraction"]:
        whole = int(found["whole"] or 0)
        # "A million and a half" is not 1000000.5.
        amount = None if whole and whole % 100 == 0 else whole + Fraction(found["fraction"])
    if amount is None:
        return None, text
    return amount * int(found["power"] or _MULTIPLES.get(found["multiple"], 1)), text[found.end() :]


def take_measures(text: str, european: bool = False) -> tuple[list[Measure], str]:
    """Return the measures that start `text`, each in a smaller unit, and the rest of the text."""
    measures: list[Measure] = []
    while True:
        ahead = re.sub(r"^,? ?(?:and )?", "", text) if measures else text
        amount, rest = take_quantity(ahead, european)
        if amount is None or (measures and re.match(r"an? ", ahead) and "and" not in text[:5]):
            return measures, text  # In "3 days a week", the week is no second measure.
        found, last = _UNIT.match(rest), measures[-1][1] if measures else ""
        if found and found[1] in UNITS:
            unit, rest = UNITS[found[1]], rest[found.end() :]
            unit = "minute" if (last, found[1]) == ("hour", "m") else unit
        elif last and re.match(_FRACTION, ahead):
            unit = last
        elif last in _SMALLER and amount < 60 + 40 * (last != "hour") and amount.denominator == 1:
            unit = _SMALLER[last]
        else:
            return measures, text
        if last and not _is_part(amount, unit, last):
            return measures, text
        measures.append((amount, unit))
        text = rest


def total(measures: list[Measure], unit: str) -> Fraction | None:
    """Return the sum of `measures` in `unit`, or None if one of them does not convert."""
    result = Fraction(0)
    for amount, each in measures:
        if (factor := ratio(each, unit)) is None:
            return None
        result += amount * factor
    return result


def _is_part(amount: Fraction, unit: str, larger: str) -> bool:
    factor = ratio(unit, larger)
    if factor is None:
        return larger in ("year", "month") and unit in ("week", "day")
    return amount * factor < 1


def _figure(digits: str, european: bool) -> Fraction | None:
    """Read the language's own separators first, and the others where those make no number."""
    swapped = digits.translate(str.maketrans(".,", ",."))
    for each in (swapped, digits) if european else (digits, swapped):
        if _ENGLISH_FIGURE.fullmatch(each):
            return Fraction(each.replace(",", ""))
    return None
