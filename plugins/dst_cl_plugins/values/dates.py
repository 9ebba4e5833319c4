"""The grammar of a day. Each rule matches a whole text, and gives every day that it can mean."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta

from attrs import evolve, frozen

from dst_cl_plugins.values.durations import read_duration
from dst_cl_plugins.values.languages import MONTHS, WEEKDAYS

_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?P<ordinal> ?(?:st|nd|rd|th))?"
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d|'?\d\d|(?:19|20) (?:\d\d|oh \d))"
_WHICH = r"(?P<which>this|next|last)"
_ANY_MONTH = rf"(?:{_MONTH}(?: (?P<year>\d{{4}}))?|(?:the |{_WHICH} )month)"
_OF_YEAR = rf"(?: (?:of |in )?(?:{_YEAR}|{_WHICH} year))?"
_START = rf"(?P<start>today|tomorrow|{_WEEKDAY})"
_VAGUE = r"early|earlier|later?|some ?time|any ?time|1st thing|end of day"
_FILLER = re.compile(
    rf"^(?:(?:on|at|for|by|of|the|starting|around|about|{_VAGUE}) )+|'s$|(?<=day|row) (?:{_VAGUE})$"
)
_STEPS = {"last": -1, "this": 0, "next": 1, None: 0}
_NEAR_DAYS = {"yesterday": -1, "today": 0, "now": 0, "tomorrow": 1}
_YEARS_AHEAD, _YEARS_BACK = 20, 50
"""How far from today a two-digit year may lie."""


@frozen
class Viewpoint:
    """What a text leaves unsaid."""

    today: date
    is_past: bool = False
    """Whether the slot asks for a day that has been."""
    is_birth: bool = False
    day_first: bool = False


Rule = Callable[[re.Match[str], Viewpoint], Iterable[date]]
_RULES: list[tuple[re.Pattern[str], Rule]] = []


def read_dates(text: str, view: Viewpoint) -> set[date]:
    """Return each day that the whole of `text` can mean, by the first rule that gives any."""
    text = _FILLER.sub("", text)
    for pattern, rule in _RULES:
        if found := pattern.fullmatch(text):
            with suppress(ValueError, OverflowError):  # The calendar has no such day.
                if days := {*rule(found, view)}:
                    return days
    return set()


def _rule(*patterns: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.extend((re.compile(pattern), rule) for pattern in patterns)
        return rule

    return register


@_rule("|".join(_NEAR_DAYS))
def _near_day(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    yield view.today + timedelta(_NEAR_DAYS[found[0]])


@_rule(
    rf"(?:(?P<which>this|next|last|(?:this )?(?:coming|upcoming|past)) )?{_WEEKDAY}",
    rf"{_WEEKDAY} (?P<which>next|last|coming|after next)",
)
def _weekday(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    which = found["which"] or ""
    ahead = (WEEKDAYS.index(found["weekday"]) - view.today.weekday()) % 7
    if which.endswith(("last", "past")):
        ahead -= 7
    elif view.is_past and which in ("", "this"):
        if not (ahead or which):
            yield view.today - timedelta(7)  # "Monday", said on a Monday, may also be today.
        ahead = ahead and ahead - 7
    elif which != "this":
        ahead = (ahead or 7) + 7 * (which == "after next")
    yield view.today + timedelta(ahead)


@_rule(rf"{_WEEKDAY} (?:of )?{_WHICH} weeks?", rf"{_WHICH} weeks? (?:on )?{_WEEKDAY}")
def _day_of_week(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    ahead = WEEKDAYS.index(found["weekday"]) - view.today.weekday()
    yield view.today + timedelta(ahead + 7 * _STEPS[found["which"]])


@_rule(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", r"((?:19|20)\d\d)()(\d\d)(\d\d)")
def _year_first(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    yield date(int(found[1]), int(found[3]), int(found[4]))


@_rule(
    r"(\d\d?)([-/.])(\d\d?)(?:\2(?P<year>[12]\d{3}|\d\d)|\.)?",
    r"(\d\d?)( )(\d\d?) (?P<year>(?:19|20)\d\d)",
)
def _in_figures(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    first, second = int(found[1]), int(found[3])
    if not found["year"] and found[2] == "-" and first <= second and found[1][0] != "0":
        return  # "10-15" is a range.
    if not found["year"] and found[2] == "." and second > 12:
        return  # "5.30" is a time.
    if found[2] == " " and view.day_first:
        return  # "5 dez 2027" has a month in German, and the number ten in Portuguese.
    orders = [(second, first)] if view.day_first else [(second, first), (first, second)]
    for month, day in orders:
        if 1 <= month <= 12:
            yield from _day_in(found["year"], month, day, view)


@_rule(
    rf"{_DAY} ?(?:of )?{_MONTH}{_OF_YEAR}",
    rf"{_MONTH} ?(?:the )?{_DAY}{_OF_YEAR}",
    rf"{_DAY}(?P<mark>[-/.]?){_MONTH}(?:(?P=mark){_YEAR})?",
    rf"{_MONTH}(?P<mark>[-/.]){_DAY}(?:(?P=mark){_YEAR})?",
    rf"(?P<year>\d{{4}})[ -]{_MONTH}[ -]{_DAY}",
)
def _with_month(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    parts, year = found.groupdict(), found["year"]
    if year and len(year) == 2 and "mark" not in parts and not view.is_birth:
        # "July 15, 17" may be two days, and "5 March 19" a day and an hour.
        month_first = found.start("month") < found.start("day")
        if int(year) <= (31 if month_first else 24):
            return []
    if which := parts.get("which"):
        year = str(view.today.year + _STEPS[which])
    return _day_in(year, MONTHS.index(found["month"]) + 1, int(found["day"]), view)


@_rule(_DAY)
def _day_of_any_month(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    if not found["ordinal"] or view.is_birth:
        return []
    days = (view.today + timedelta(-n if view.is_past else n) for n in range(62))
    return [day for day in days if day.day == int(found["day"])][:1]


@_rule(
    rf"{_DAY} (?:day )?(?:of )?{_ANY_MONTH}",
    rf"(?P<day>last) day (?:of|in) {_ANY_MONTH}",
    rf"(?:(?P<day>[1-5])(?:st|nd|rd|th)|last) {_WEEKDAY} (?:of|in) {_ANY_MONTH}",
)
def _place_in_month(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    first, weekday = view.today.replace(day=1), found.groupdict().get("weekday")
    way = -1 if view.is_past else 1
    if found["month"]:
        first = date(int(found["year"] or first.year), MONTHS.index(found["month"]) + 1, 1)
    is_fixed = found["year"] or found["which"]
    steps = [_STEPS[found["which"]]] if is_fixed else [0, way * (12 if found["month"] else 1)]
    for start in (_months_later(first, step) for step in steps):
        days = [start + timedelta(n) for n in range(monthrange(start.year, start.month)[1])]
        days = [day for day in days if weekday in (None, WEEKDAYS[day.weekday()])]
        place = len(days) if found["day"] in (None, "last") else int(found["day"])
        if not 1 <= place <= len(days) or (view.is_birth and not found["year"]):
            return []
        if is_fixed or way * (days[place - 1] - view.today).days >= 0:
            return [days[place - 1]]
    return []


@_rule(
    r"in (?P<length>.+?)(?:(?:'s?)? time| from (?:now|today))?",
    r"(?P<length>.+) (?P<back>ago|back)",
    r"(?P<back>ago) (?P<length>.+)",
    r"(?:in )?(?P<length>.+?) (?:from|after|(?P<back>before|ago)) (?P<start>.+)",
    rf"(?:in )?(?P<length>.*(?:weeks?|fortnight)) (?:on |this )?{_START}",
    r"(?P<start>today|tomorrow) in (?P<length>.+)",
    rf"{_START} (?P<length>week|fortnight)",
)
def _counted(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    parts = found.groupdict()
    length = read_duration(re.sub(r"^(?=(?:day|week)$)", "1 ", found["length"]))
    start = parts.get("start") or "today"
    if not length or length.seconds or (parts.get("back") == "ago" and start != "today"):
        return
    way = -1 if parts.get("back") else 1
    for day in read_dates(start, view):
        yield _months_later(day, way * length.months) + timedelta(way * length.days)


@_rule(
    rf"(?:(?:this|next|last|this coming) )?{_WEEKDAY} (?P<rest>.+)",
    rf"(?P<rest>.*\d.*|today|tomorrow|yesterday) {_WEEKDAY}",
)
def _with_weekday(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    rest = re.sub(r"^((?:the )?\d\d?)$", r"\1th", found["rest"])
    if re.match(r"(?:in|on) .*(?:week|fortnight)|.* (?:from|after|before) .*day$", rest):
        return []
    if found[0].startswith("last "):
        view = evolve(view, is_past=True)
    return [day for day in read_dates(rest, view) if WEEKDAYS[day.weekday()] == found["weekday"]]


@_rule(r"(today|tomorrow|yesterday) (.*\d.*)")
def _said_twice(found: re.Match[str], view: Viewpoint) -> Iterable[date]:
    view = evolve(view, is_past=found[1] == "yesterday")
    return read_dates(found[1], view) & read_dates(found[2], view)


def _day_in(year: str | None, month: int, day: int, view: Viewpoint) -> list[date]:
    """Return the day in that year, or with no year the nearest on the side that the slot wants."""
    today, way = view.today, -1 if view.is_past else 1
    digits = (year or "").replace("oh ", "0").replace(" ", "").lstrip("'")
    if len(digits) == 4:
        years = [int(digits)]
    elif digits:
        latest = today.year + (0 if view.is_past else _YEARS_AHEAD)
        earliest = today.year - (100 if view.is_birth else _YEARS_BACK)
        years = [each for each in range(latest, earliest - 1, -1) if each % 100 == int(digits)]
    else:
        years = [] if view.is_birth else [today.year + way * n for n in range(9)]
    days = [date(each, month, day) for each in years if 0 < day <= monthrange(each, month)[1]]
    if not digits or (view.is_past and len(digits) == 2):
        days = [each for each in days if way * (each - today).days >= 0]
    return days[:1]


def _months_later(day: date, months: int) -> date:
    years, month = divmod(day.month - 1 + months, 12)
    return day.replace(year=day.year + years, month=month + 1)
