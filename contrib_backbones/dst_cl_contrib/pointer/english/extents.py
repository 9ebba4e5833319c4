"""Where a date, a time or a number really ends, so that half of one is never taken for all."""

import re
from collections.abc import Collection

from dst_cl_contrib.pointer.english.marks import ENDED, NUMBER, PATTERNS

_LINK = r"(?: ?[-\u2013\u2014] ?| (?:to|or|and|till|until|through|thru) )"
_HOURS = rf" ?(?:hours?|hrs?)(?: (?:and )?(?:a half|{NUMBER}(?: ?min(?:ute)?s?)?))?"
"""A slot may count minutes, so hours keep their unit."""
_PARTS = {
    "number": rf"[$£€]?{NUMBER}",
    "date": rf"{PATTERNS['date']}|\d\d?",
    "time": rf"{PATTERNS['time']}|\d\d?(?:[:.]\d\d)?",
}
_TAILS = {
    "number": rf"(?: (?:dozen|hundred|thousand|million|grand|and a half))+|{_HOURS}",
    "date": r",? (?:['\u2019]\d\d|(?:19|20)\d\d)|, \d\d(?= ?[.!?]?$)",
    "time": r" ?[ap]\.?m",
}


def whole(text: str, value: str, kind: str, others: Collection[str]) -> str:
    """Return `value` with the words beside it in `text` that belong to it.

    They are its scale, its year, or the other end of a range or a choice, unless that end is in
    one of the `others`, which are the values of like slots and the one that this replaces.
    """
    found = [*re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text)]
    if kind not in _PARTS or len(found) != 1:
        return value
    start, end = found[0].span()
    if tail := re.compile(rf"(?:{_TAILS[kind]}){ENDED}", re.I).match(text, end):
        end = tail.end()
    part = _PARTS[kind]
    later = re.compile(rf"{_LINK}({part}){ENDED}", re.I).match(text, end)
    if later and not any(later[1] in each for each in others):
        end = later.end()
    reach = max(start - 40, 0)
    earlier = re.compile(rf"(?<![\w:/.,])({part}){_LINK}$", re.I).search(text, reach, start)
    # "From 4 to 6" may be a change of mind, whose earlier end is no part of the value.
    moved = earlier and re.search(
        r"(?i)\b(from|change|move|switch|swap)\b", text[: earlier.start()]
    )
    if earlier and not moved and not any(earlier[1] in each for each in others):
        start = earlier.start()
    return text[start:end]
