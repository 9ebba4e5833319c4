"""Completing a bare hour or a day of the month from what was said around it.

Each function returns a text to type: a completed one, the one given, or none if it is in doubt.
"""

import re
from datetime import date, datetime, time

from dst_cl import Context, SlotType
from dst_cl_plugins.values.languages import MONTHS, WEEKDAYS
from dst_cl_plugins.values.readings import readings
from dst_cl_plugins.values.times import PARTS_OF_DAY
from dst_cl_plugins.values.words import Rendering, cleaned, in_english, translations

_LONGEST = 600
"""How much of the end of each speaker's words is read."""
_NEAR_MINUTES, _NEAR_DAYS, _FIRST_WAKING_HOUR = 180, 14, 7
_LATER = re.compile(r"\b(?:later|after)\b")
_EARLIER = re.compile(r"\b(?:earlier|sooner|before)\b")
_EITHER_CLOCK = re.compile(r"(?:(?:at|about|around) )?(1[0-2]):(\d\d)")
_SURE_TIME = re.compile(r"\b\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|\b(?:1[3-9]|2[0-3]):\d\d\b")
_PART = re.compile(rf"(?<!good )\b(?:to)?({'|'.join(PARTS_OF_DAY)})s?\b")
_WEEKDAY = "|".join(WEEKDAYS)
_ORDINAL = r"(?:st|nd|rd|th)"
_BARE_WEEKDAY = re.compile(
    rf"(?:(?:on|for) )?(?:the )?(?:{_WEEKDAY})(?: (?:at|{'|'.join(PARTS_OF_DAY)})\b.*)?"
)
_BARE_DAY = re.compile(
    rf"(?P<before>(?:.* (?:on|the) |(?:(?:on|for|by|{_WEEKDAY}),? )*(?:the )?))"
    rf"(?P<day>\d\d?){_ORDINAL}?(?P<after>,? (?:at|in the) .*)?"
)
_MONTH = re.compile(
    rf"(?:\b(?P<first>\d\d?){_ORDINAL}? (?:of )?|(?P<within>\b(?:in|about|for) ))?"
    rf"\b(?P<month>{'|'.join(MONTHS)})\b(?: (?:the )?(?P<last>\d\d?){_ORDINAL}?\b(?! ?[ap]m|:))?"
    r"(?:,? (?P<year>\d{4}))?"
)
_OTHER_MONTH = re.compile(r"\b(?:next|following|last|another|this) month|month (?:after|before)")


def completed(text: str, kind: SlotType, now: datetime, context: Context) -> str:
    """Return `text` as `ValueParser.complete` does."""
    if kind not in ("time", "date", "date-time") or len(text) > _LONGEST:
        return text
    if kind == "time":
        return _time(text, now, context)
    plain = cleaned(text)
    english = in_english(plain)
    previous = date.fromisoformat(str(context.previous)[:10]) if context.previous else None
    for each in (english, *(other for other in translations(plain) if other.is_whole)):
        if _BARE_WEEKDAY.fullmatch(each.text):
            # It may be in the week of the earlier date, or in this one.
            return "" if previous and abs((previous - now.date()).days) > 7 else text
        if (found := _BARE_DAY.fullmatch(each.text)) and not _MONTH.search(each.text):
            words = " | ".join(_words(said, each) for said in (context.system, context.user))
            month = _month(int(found["day"]), words, previous, now.date())
            whole = f"{found['before']}{found['day']}th of {month}{found['after'] or ''}"
            return text if month is None else month and whole
    return text


def _words(said: str, like: Rendering | None = None) -> str:
    """Return the end of what a speaker said in plain English, read in the language of `like`."""
    plain = cleaned(said[-_LONGEST:])
    others = translations(plain) if like and like.language != "en" else ()
    return next((t for t in others if like and t.language == like.language), in_english(plain)).text


def _month(day: int, words: str, previous: date | None, today: date) -> str | None:
    """Return the month of a bare day, "" if it is in doubt, or None if nothing bears on it."""
    named = [
        found
        for found in _MONTH.finditer(words)
        if found["month"] != "may" or found["first"] or found["last"] or found["within"]
    ]
    offered = [found for found in named if _day_of(found) == day]
    months = {found["month"] for found in offered or named}
    if len(months) > 1 or (_OTHER_MONTH.search(words) and not offered):
        return ""
    own = previous and MONTHS[previous.month - 1]
    if previous and months <= {own}:
        if not offered and day < previous.day:
            if previous >= today > previous.replace(day=day):
                return None
            if previous.day - day > _NEAR_DAYS or _LATER.search(words):
                return ""
        return f"{own} {previous.year}"
    if not named:
        return None
    found = (offered or named)[-1]
    is_listed = re.search(rf"\b{day}{_ORDINAL}?\b(?!:| ?[ap]m)", words.partition(" | ")[0])
    ends_range = re.search(rf"(?:\b(?:to|till?|until|through) |- ?)(?:the )?{day}(?!\d)", words)
    if offered or is_listed or not _day_of(found) or (ends_range and day > _day_of(found)):
        return f"{found['month']} {found['year'] or ''}".strip()
    return None if found["month"] == MONTHS[today.month - 1] and day >= today.day else ""


def _day_of(found: re.Match[str]) -> int:
    return int(found["last"] or found["first"] or 0)


def _time(text: str, now: datetime, context: Context) -> str:
    options = {time.fromisoformat(str(each)) for each in readings(text, "time", now)}
    if clock := options and _EITHER_CLOCK.fullmatch(cleaned(text)):
        options.add(time((int(clock[1]) + 12) % 24, int(clock[2])))
    if len(options) < 2 or any(each.tzinfo for each in options):
        return text
    system, user = _words(context.system), _words(context.user)
    sure = {each for said in _SURE_TIME.findall(system) for each in readings(said, "time", now)}
    if len(offered := [each for each in options if each.isoformat() in sure]) == 1:
        return offered[0].isoformat()
    if not context.previous:
        return text
    previous, words = time.fromisoformat(str(context.previous)), f"{system} | {user}"
    gaps = {each: _minutes(each) - _minutes(previous) for each in options}
    way = bool(_LATER.search(words)) - bool(_EARLIER.search(words))
    waking = [each for each in options if each.hour >= min(_FIRST_WAKING_HOUR, previous.hour)]
    near = [each for each in waking if abs(gaps[each]) <= _NEAR_MINUTES]
    parts = [PARTS_OF_DAY[part] for part in _PART.findall(words)]
    fitting = [
        each
        for each in near or (waking if way else [])
        if gaps[each] * way >= 0 and all(start <= each.hour < end for start, end in parts)
    ]
    if len(fitting) == 1:
        return fitting[0].replace(tzinfo=previous.tzinfo).isoformat()
    return "" if previous.hour >= 17 else text  # After an evening time, "10:30" may be either.


def _minutes(moment: time) -> int:
    return 60 * moment.hour + moment.minute
