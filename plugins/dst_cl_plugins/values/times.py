"""Times of day. Spoken English is rewritten as a clock's digits, and dateparser reads the rest."""

import re
from datetime import datetime, time, timedelta
from functools import lru_cache

from dst_cl_plugins.values.dates import BOUND, parse
from dst_cl_plugins.values.numbers import in_digits

_PART = r"morning|afternoon|evening|night|tonight"
_CLOCK = re.compile(
    rf"(?:(?:in the |this )?(?P<before>{_PART}),? (?:at )?)?"
    r"(?:(?:a |1 )?(?P<offset>half|quarter|\d\d?)(?: minutes)? (?P<way>past|after|to) )?"
    r"(?P<hour>\d\d?)(?:(?:[:.h ]| oh )(?P<minute>\d\d|(?<=oh )\d)(?::(?P<second>\d\d))?)?"
    r"(?: ?(?:h|uhr|uur|heures))?(?: ?o.? ?clock)?"
    r"(?: ?(?P<half>[ap])\.? ?m\.?)?"
    rf"(?: (?:in the |at |this )?(?P<after>{_PART}))?"
)
_FILLER = re.compile(r"^(?:(?:at|for|about|around|um|à|a las|alle|às|om) )+| sharp$")
_FROM_NOW = re.compile(
    r"in (?:(half an hour)|(an?|\d{1,3}) (?:(hour)|min(?:ute)?)s?)|(?:right )?now"
)
_UNAMBIGUOUS = re.compile(r"\d ?[ap]\.?m\b|(?<![\d:])(?:0\d|1[3-9]|2\d):\d\d|\dt\d\d:")
_RANGE = re.compile(rf"{BOUND}|\b(?:past|to)\b|(?<![\d-])\d\d?(?::\d\d)? ?(?:[ap]m)? ?- ?\d")
_NAMED = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}
_BASES = (datetime(2001, 2, 3, 4, 5), datetime(2001, 2, 3, 16, 50))


def read_times(text: str, now: datetime) -> frozenset[time]:
    """Each time that `text` can mean: "7:30" has two."""
    if text[:1] in "inr" and (found := _FROM_NOW.fullmatch(in_digits(text))):
        count = int(found[2]) if (found[2] or "").isdecimal() else bool(found[2])
        later = now + timedelta(minutes=30 if found[1] else count * (60 if found[3] else 1))
        return frozenset({time(later.hour, later.minute)})
    return _times(text)


@lru_cache(4096)
def _times(text: str) -> frozenset[time]:
    text = _FILLER.sub("", in_digits(text))
    text = re.sub(rf"(?:12 )?\b({'|'.join(_NAMED)})$", lambda found: _NAMED[found[1]], text)
    if found := _CLOCK.fullmatch(text):
        return _on_the_clock(found)
    # dateparser drops a part of the day beside a time, and reads a bare "7:30" as morning.
    if not _UNAMBIGUOUS.search(text) or _RANGE.search(text):
        return frozenset()
    readings = [parse(text, base) for base in _BASES]
    if any(each.period != "time" for each in readings):
        return frozenset()
    times = frozenset(each.date_obj.timetz() for each in readings)
    return times if len(times) == 1 else frozenset()


def _on_the_clock(found: re.Match[str]) -> frozenset[time]:
    hour, minute, second = (int(found[key] or 0) for key in ("hour", "minute", "second"))
    offset = {"half": 30, "quarter": 15, None: 0}.get(found["offset"])
    if offset is None:
        offset = int(found["offset"])
        if found["way"] == "to" and (offset % 5 or offset < hour):
            return frozenset()  # "6 to 8 pm" and "5 to 7 pm" are ranges.
    if hour > 23 or max(minute, second, offset) > 59 or (offset and minute):
        return frozenset()
    shift = timedelta(minutes=-offset if found["way"] == "to" else offset)
    moments = [
        datetime(2001, 2, 3, each, minute, second) + shift for each in (hour % 12, hour % 12 + 12)
    ]
    part = found["before"] or found["after"]
    if found["half"]:
        moments = [] if hour > 12 and found["half"] == "a" else [moments[found["half"] == "p"]]
    elif part:
        # "Quarter to 12 in the morning" is 11:45, and "1 at night" is 01:00.
        start, end = {"morning": (0, 12), "afternoon": (11, 19), "evening": (15, 24)}.get(
            part, (18, 29)
        )
        moments = [each for each in moments if start <= each.hour < end or each.hour + 24 < end]
    elif _has_24_hours(found):
        moments = [moments[hour >= 12]]
    return frozenset(each.time() for each in moments)


def _has_24_hours(found: re.Match[str]) -> bool:
    """Whether it is written as a 24-hour clock would: 19, 07:30, 10:30 or 9h30."""
    hour = found["hour"]
    padded = len(hour) == 2 and f"{hour}:" in found[0]
    return not 0 < int(hour) <= 12 or padded or f"{hour}h" in found[0]
