"""Numbers in digits or in words, with a currency or a unit beside them."""

import re
from functools import lru_cache

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")

_AMOUNT = re.compile(
    r"(?:(?:for|just|only|about|around|exactly|(?:a )?(?:party|group|table) (?:of|for)) )?"
    r"(?P<sign>-|minus )?(?:(?:us|ca|au)?[$€£¥₹] ?|(?:usd|eur|gbp) ?)?"
    r"(?P<digits>\d(?:[\d.,]{0,20}\d)?|\.\d{1,20})"
    r"(?: ?[$€£¥₹%]| of us|[ -](?P<unit>[^\W\d]+(?: [^\W\d]+)?)|(?P<glued>[kcm][gml]|lbs?|x))?"
)
# These words change the amount, or show that it is none: "2 dozen", "ein paar", "3 more", "7 pm".
_NO_UNIT = re.compile(
    r"k|m|bn?|grand|dozens?|hundreds?|thousands?|lakhs?|crores?|[mb]ill?i\w+|mil|mio|half|halves"
    r"|quarters?|thirds?|cents?|pence|couples?|more|less|fewer|extra|additional|others?|plus|or|and"
    r"|to|of|max\w*|min|minimum|ish|something|am|pm|paar|par|paio|dutzend|do[cuz]\w+n[ae]|dúzia"
    r"|dozijn|halbe?s?|demie?|mehr|más|mais|peu|poco|pouco|bisschen"
)
# Number words of other languages that are ordinary words in English.
_ENGLISH_TOO = frozenset({"once", "due", "elf", "cent", "um", "seize"})


def in_digits(text: str, language: str = "en") -> str:
    """`text` with the number words of one language written as digits."""
    from text_to_num import alpha2digit

    text = re.sub(r"\ban? (?=hundred|thousand|million)", "one ", text)
    return str(alpha2digit(text, language, 0))


@lru_cache(4096)
def read_number(text: str) -> int | float | None:
    """The one amount that `text` gives. A range, a bound or a sum gives none."""
    for language in LANGUAGES[:1] if text in _ENGLISH_TOO else LANGUAGES:
        found = _AMOUNT.fullmatch(in_digits(text, language))
        if found is None:
            continue
        if any(map(_NO_UNIT.fullmatch, (found["unit"] or "").split())):
            return None
        number = _figure(found["digits"])
        return -number if number and found["sign"] else number
    return None


def _figure(digits: str) -> int | float | None:
    """English separators come first. A comma is a decimal mark only where it groups nothing."""
    if re.fullmatch(r"[1-9]\d{0,2}\.\d\d0", digits):
        return None  # To much of Europe, 1.500 is fifteen hundred.
    if re.fullmatch(r"(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", digits):
        plain = digits.replace(",", "")
    elif re.fullmatch(r"(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?", digits):
        plain = digits.replace(".", "").replace(",", ".")
    else:
        return None
    return float(plain) if "." in plain else int(plain)
