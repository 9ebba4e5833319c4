"""The grammar of a time of day."""

import re
from datetime import datetime, time, timedelta

PARTS_OF_DAY = {
    **{"morning": (0, 12), "breakfast": (5, 12), "lunch": (11, 16), "lunchtime": (11, 16)},
    **{"afternoon": (11, 21), "evening": (15, 24), "dinner": (15, 24), "night": (18, 29)},
}
"""The hours of each. "Quarter to 12 in the afternoon" is 11:45, and "1 at night" is 01:00."""

_FILLER = re.compile(
    r"^(?:(?:at|for|by|about|around|round|approx(?:imately)?|roughly|exactly|like|hours) |[@~] ?)+"
    r"|[ -]?ish\b| (?:sharp|or so|on the dot|exactly|at the latest|local time|my time)$"
)
_CLOCK = re.compile(
    r"(?:(?:a |1 )?(?P<offset>half|quarter|\d\d?)(?P<unit> ?min(?:ute)?s?)?"
    r"[ -](?P<way>past|after|to|of|till?|before|ago)[ -]|(?P<british>half) )?"
    r"(?:(?:12 )?(?P<name>noon|midnight)"
    r"|(?:oh (?=\d{3}))?(?P<military>\d\d?)(?P<military_minute>\d\d)"
    r"|(?:oh (?=\d ))?(?P<hour>\d\d?)(?:(?P<mark>[:.hu]| (?:h |hours |o'clock )?| oh? )"
    r"(?P<minute>\d\d|(?<=o )\d|(?<=oh )\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?)"
    r"(?P<suffix> ?[hu]| ?hrs?| hours| ?o'clock)?"
    r"(?: (?P<sign>and|minus) (?P<added>half|quarter|\d\d?)(?: minutes)?)?"
    r"(?: ?(?P<half>[ap])m?)?"
)
_MINUTES = {"half": 30, "quarter": 15}


def read_times(text: str, part: str | None = None) -> set[time]:
    """Return each time that all of `text` can mean in that part of the day. "7:30" has two."""
    if not (found := _CLOCK.fullmatch(_FILLER.sub("", text))):
        return set()
    name, half = found["name"], found["half"]
    hour = int(found["hour"] or found["military"] or 12 * (name == "noon"))
    minute, second = (
        int(found["minute"] or found["military_minute"] or 0),
        int(found["second"] or 0),
    )
    shift = _shift(found, hour)
    if shift is None or hour > 23 or max(minute, second, abs(shift)) > 59 or (shift and minute):
        return set()
    hours = {hour} if name or not 0 < hour <= 12 else {hour % 12, hour % 12 + 12}
    if half and not (hour == 12 and shift < 0 and not name):  # "10 to 12 pm" may be either.
        hours = {each for each in hours if (each >= 12) == (half == "p")}
    elif not part and _has_24_hours(found):
        hours = {hour}
    moments = [
        datetime(2001, 2, 3, each, minute, second) + timedelta(minutes=shift) for each in hours
    ]
    start, end = PARTS_OF_DAY.get(part or "", (0, 24))
    if half and part == "night":
        start, end = 16, 30
    return {each.time() for each in moments if start <= each.hour < end or each.hour + 24 < end}


def _shift(found: re.Match[str], hour: int) -> int | None:
    """Return the minutes past the hour, negative before it, or None if the text may be a range."""
    said = [each for each in (found["offset"], found["british"], found["added"]) if each]
    if len(said) != 1:
        return None if said else 0
    minutes = _MINUTES.get(said[0]) or int(said[0])
    if found["way"] in ("to", "til", "till") and not found["unit"]:
        is_range = minutes % 5 or minutes < hour or hour > 12 or said[0] == "half"
        return None if is_range and said[0] != "quarter" else -minutes
    if found["way"] in ("of", "before") and minutes % 5 and not found["unit"]:
        return None
    is_before = found["sign"] == "minus" or found["way"] not in (None, "past", "after")
    return -minutes if is_before else minutes


def _has_24_hours(found: re.Match[str]) -> bool:
    """Whether it is written as a 24-hour clock would be: 07.30, 10:30, 1030 or 9h30."""
    hour = found["hour"] or found["military"] or ""
    is_padded = len(hour) == 2 and (hour[0] == "0" or found["mark"] == ":" or found["military"])
    return bool(is_padded) or bool(re.search(r"^oh |\d ?h(?![a-z])", found[0]))
