"""What patterns find in a turn, as hints to a tuned encoder. They decide nothing themselves.

With them, a date or a telephone number is one thing, and a quoted e-mail is no part of the request.
"""

import re

import numpy as np
from numpy.typing import NDArray

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:s|nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)"
_SMALL = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_WORDS = (
    rf"(?:{_SMALL}|zero|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen)"
)
NUMBER = rf"(?:\d+(?:[.,]\d+)*k?|{_WORDS}(?:[ -](?:and )?{_WORDS})*)"
_HOUR = rf"(?:\d\d?|{_SMALL})"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)"
_YEAR = r"(?:(?:,| of)? (?:19|20)\d\d)?"
_PERIOD = r"(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|night|week|fortnight|month|year)s?"
PATTERNS = {
    "number": NUMBER,
    "code": r"(?=[\w/-]*\d)(?=[\w/-]*[a-z])\w+(?:[/-]\w+)*",
    "period": rf"(?:{NUMBER}|half an|an?|a (?:couple of|few))[ -]?{_PERIOD}(?: ago| from now)?",
    "amount": rf"[$£€₹¥] ?{NUMBER}|{NUMBER} ?(?:%|(?:dollar|pound|euro|buck|rupee)s?|quid|usd)",
    "telephone": r"\+?\(?\d{1,5}\)?(?:[ .-]?\(?\d\)?){6,18}",
    "time": (
        rf"{_HOUR}(?:[:.]?\d\d)? ?(?:[ap]\.?m|o'?clock|ish|in the (?:morning|afternoon|evening))"
        rf"|\d\d?[:h]\d\d(?::\d\d)?|(?:half|quarter|{NUMBER}) (?:past|to|after) {_HOUR}"
        rf"|half {_HOUR}|noon|midday|midnight"
    ),
    "date": (
        rf"(?:{_WEEKDAY},? )?(?:(?:the )?(?:{_ORDINAL}|\d\d?)(?: of)? {_MONTH}{_YEAR}"
        rf"|{_MONTH}\.? (?:the )?(?:{_ORDINAL}|\d\d?){_YEAR}|(?:the )?{_ORDINAL})"
        r"|\d{4}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{2,4})?|\d\d?[.-]\d\d?[.-]\d{2,4}"
        rf"|(?:(?:this|next|last|coming) )?{_WEEKDAY}|(?:this|next|last) (?:weekend|{_PERIOD})"
        r"|(?:(?:the )?day (?:after|before) )?(?:today|tonight|tomorrow|tmrw?|yesterday)"
    ),
    "address": (
        r"(?:(?:flat|apt|unit|suite) \w+,? )?\d+[a-z]? (?:[a-z'.]+ ){1,3}"
        r"(?:st(?:reet)?|r(?:oa)?d|lane|ave(?:nue)?|dr(?:ive)?|close|way|blvd|court|place|terrace)"
        r"|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}"
    ),
    "link": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.)\S*\w",
}
ENDED = r"(?![\w:/]|[.,]\d)"
"""What must hold after a number, a date or a time for it to be whole."""
_FINDERS = [re.compile(rf"(?<!\w)(?:{each})(?!\w)", re.I) for each in PATTERNS.values()]
_SIGNS = {"code": r"\d", "telephone": r"\d", "address": r"\d", "link": "@|://|(?i:www)"}
"""What a pattern cannot match without. Most turns lack it, and it is much quicker to seek."""
_HINTS = [re.compile(_SIGNS.get(name, "")) for name in PATTERNS]
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|“[^”\n]{1,200}”)(?!\w)""")
_EARLIER_MESSAGE = re.compile(
    r"^[ \t]*>.*|^(?:On .{1,200}wrote:[ \t]*\n(?!\s*>)|-+ ?Original Message|From: )(?s:.*)", re.M
)
_LINE_START = re.compile(r"(?<=\n)[ \t]*\S")
_MOST_CHARACTERS = 2000
"""A pattern reads this much at once, so that its time grows only in step with the text."""

ENTITIES = 1 + 2 * len(PATTERNS)
LAYOUTS = 8


def marks_of(text: str) -> NDArray[np.uint8]:
    """Return [characters, 2]: the kind of thing that each begins or goes on with, and its layout.

    The layout has three bits: in quotation marks, in an earlier message, and first in its line.
    """
    marks = np.zeros((len(text), 2), np.uint8)
    for kind, (finder, hint) in enumerate(zip(_FINDERS, _HINTS, strict=True)):
        for offset in range(0, len(text), _MOST_CHARACTERS) if hint.search(text) else ():
            for found in finder.finditer(text, offset, offset + _MOST_CHARACTERS):
                marks[found.start() : found.end(), 0] = 2 * kind + 2
                marks[found.start(), 0] = 2 * kind + 1
    for bit, finder in enumerate((_QUOTATION, _EARLIER_MESSAGE, _LINE_START)):
        for found in finder.finditer(text):
            marks[found.start() : found.end(), 1] |= 1 << bit
    return marks
