"""Dates. dateparser reads them, except for the English phrases that it misreads."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from threading import Lock
from typing import Any

from dst_cl_plugins.values.numbers import LANGUAGES, in_digits

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
BOUND = r"\b(?:after(?! tomorrow)|before(?! yesterday)|until|till|since|between)\b"
"""dateparser skips these words, and takes a bound for the moment itself."""
_FILLER = re.compile(r"^(?:(?:on|for|later|am|el|il|this coming|(?:the )?(?:up)?coming) )+")
_TODAY = re.compile(r"this (?:morning|afternoon|evening)|(?:right )?now")
_IN_WEEK = re.compile(rf"(?:({WEEKDAY}),? (?:of )?)?(this|next) week(?:,? (?:on )?({WEEKDAY}))?")
_DAY_OF_MONTH = re.compile(rf"(?:{WEEKDAY},? )?(?:the )?(\d\d?)(?:st|nd|rd|th)")
_FROM_TODAY = re.compile(r"(?:a|1|(\d{1,3})) (day|week)s? from (?:today|now)")
# A length of time, or a week, names no day.
_NO_DAY = re.compile(r"(?:an?|\d+) (?:day|week|month|year)s?|[\d ]+|\w\w")
# dateparser drops a part of these: "2 days after tomorrow", "the 2nd Monday", "5th-7th March".
_MISREAD = re.compile(
    rf"{BOUND}| from |s (?:after|before)|\d(?:st|nd|rd|th) ?(?:{WEEKDAY}\b|- ?\d)"
)
_lock = Lock()


def parse(text: str, base: datetime, order: str = "") -> Any:
    """dateparser's `DateData` for `text`, read at the moment `base`."""
    from dateparser.date import DateDataParser

    settings = {"RELATIVE_BASE": base, "PREFER_DATES_FROM": "future", "RETURN_TIME_AS_PERIOD": True}
    with _lock:  # Its caches are shared by all parsers.
        parser = DateDataParser(
            LANGUAGES,
            use_given_order=True,
            settings=settings | ({"DATE_ORDER": order} if order else {}),
        )
        return parser.get_date_data(text)


@lru_cache(4096)
def read_dates(text: str, today: date) -> frozenset[date]:
    """Each day that `text` can mean. One with no year or no month is the next such day."""
    text = _FILLER.sub("", in_digits(text))
    try:
        days = _readings(text, today)
    except (ValueError, OverflowError):  # There is no such day in the calendar.
        return frozenset()
    if named := re.search(rf"\b{WEEKDAY}\b", text):
        days = {day for day in days if day.weekday() == _weekday(named[0])}
    return frozenset(days)


def _readings(text: str, today: date) -> set[date]:
    if _TODAY.fullmatch(text):
        return {today}
    if found := _IN_WEEK.fullmatch(text):
        if not (name := found[1] or found[3]):
            return set()
        day = today + timedelta(_weekday(name) - today.weekday() + 7 * (found[2] == "next"))
        return {day} if day >= today else set()
    if found := _DAY_OF_MONTH.fullmatch(text):
        ahead = (today + timedelta(days) for days in range(62))
        return {*[day for day in ahead if day.day == int(found[1])][:1]}
    if found := _FROM_TODAY.fullmatch(text):
        return {today + timedelta(int(found[1] or 1) * (7 if found[2] == "week" else 1))}
    if _NO_DAY.fullmatch(text) or _MISREAD.search(text):
        return set()
    orders = [""]
    if pair := re.search(r"(?<![\d./-])(\d\d?)[./-](\d\d?)(?![\d:]| ?[ap]m)", text):
        months = zip(("MDY", "DMY"), pair.groups(), strict=True)
        orders = [order for order, month in months if int(month) <= 12]
    return {*filter(None, (_parsed_day(text, today, order) for order in orders))}


def _parsed_day(text: str, today: date, order: str) -> date | None:
    found = parse(text, datetime.combine(today, time()), order)
    if "day" not in found.parts or (found.period == "week" and not text.startswith("in ")):
        return None
    day: date = found.date_obj.date()
    if "year" not in found.parts and (day.month, day.day) == (today.month, today.day):
        return today
    # A time alone, such as "7 pm" or "in 2 hours", lands on another day when read late at night.
    if (
        found.period == "time"
        and day != parse(text, datetime.combine(today, time.max), order).date_obj.date()
    ):
        return None
    return day


def _weekday(name: str) -> int:
    return _WEEKDAYS.index(name[:3])
