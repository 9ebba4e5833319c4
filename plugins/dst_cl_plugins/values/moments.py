"""Texts that give a day, a time or both, such as "Friday evening at 7 ET"."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from attrs import frozen

from dst_cl_plugins.values.dates import Viewpoint, read_dates
from dst_cl_plugins.values.durations import read_duration
from dst_cl_plugins.values.times import PARTS_OF_DAY, read_times
from dst_cl_plugins.values.words import Rendering
from dst_cl_plugins.values.zones import ZONE, in_zone, placed

_PART = re.compile(
    r"(?:(?:early |late )?(?:in the|at|for|the) )?(?:early |late )?"
    rf"(?<!^1 )(?<!^a )\b({'|'.join(PARTS_OF_DAY)})\b"
)
_FROM_NOW = re.compile(r"in (.+?)(?:(?:'s?)? time| from now)?|(.+) from now|(.+) ago|ago (.+)")
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"(?<![a-z])([ap])\.? ?m\b\.?": r"\1m",
        r"(?<=[a-z])\.(?= |\d)|,|[()]": " ",
        r"(?<=\dt\d\d:\d\d)(?=-)": ":00",
        r"(?<=\d)t(?=\d\d:)": " ",
        r"(?<=:\d\d:\d\d)\.\d+": "",
        r"\btonight\b": "today night",
        r"\bthis (?=morning|afternoon|evening|night|lunchtime)": "today ",
        r"\blast (?=night)": "yesterday ",
        r"(?<=day )(?:am|pm)$|(?<=tomorrow )(?:am|pm)$": "",
        r" +": " ",
    }.items()
]


@frozen
class Moment:
    """All that one text can mean. An empty set is a part that the text does not give."""

    days: set[date]
    times: set[time]
    zone: str = ""
    part: str | None = None
    names_midnight: bool = False
    exact: datetime | None = None
    """The instant, for a text that counts from now."""

    def clock_times(self, now: datetime) -> set[time]:
        """Return the times, each with the offset that a named zone has on that day."""
        if not self.zone:
            return self.times
        found = [
            placed(datetime.combine(day, each), self.zone)
            for day in self.days or {now.date()}
            for each in self.times
        ]
        fixed = [datetime.fromisoformat(each.isoformat()) for each in found if each]
        return {each.timetz() for each in fixed} if all(found) else set()

    def instants(self, now: datetime) -> set[datetime]:
        """Return the days with their times, in the text's zone or else in that of `now`."""
        if self.exact:
            return {self.exact if self.exact.tzinfo else self.exact.astimezone()}
        if self.names_midnight and self.part != "night" and time() in self.times:
            return set()  # "Friday at midnight" may start the day or end it.
        # The small hours of "Friday night" are Saturday's.
        moments = [
            datetime.combine(day, each) + timedelta(self.part == "night" and each.hour < 6)
            for day in self.days
            for each in self.times
        ]
        found = [placed(m, self.zone) if self.zone else in_zone(m, now.tzinfo) for m in moments]
        return {each for each in found if each} if all(found) else set()


def read_moment(
    rendering: Rendering, now: datetime, view: Viewpoint, wants_time: bool
) -> Moment | None:
    """Return what the whole text gives of a day and a time, or None if a word is left over."""
    text = rendering.text
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    if rendering.language != "en":
        if re.fullmatch(r"\d+th", text):
            return None  # "Quinta" is a Thursday in Portuguese, and no day in Spanish.
        text = re.sub(r"\b((?:the|on) \d\d?)(?= at |$)", r"\1th", text)
    elif re.search(r"\d and \d", text):
        return None  # "7 and 10 pm" are two times, while "las 7 y 10" is one.
    if exact := _from_now(text.strip(), now):
        return Moment({exact.date()}, {exact.time()}, exact=exact)
    zone = ZONE.search(text)
    if zone:
        text = f"{text[: zone.start()]} {text[zone.end() :]}"
    parts = _PART.findall(text)
    if len(parts) > 1:
        return None
    part = parts[0] if parts else None
    for day, clock in _splits(_PART.sub(" ", text).split()):
        times = read_times(clock, part) if clock else set()
        if not times and (clock or zone or wants_time):
            continue
        days = read_dates(day, view) if day else set()
        if days or (times and not day):
            return Moment(days, times, zone[0] if zone else "", part, "midnight" in clock)
    return None


def _splits(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each way to cut the words into a day and a clock time, of which one may be empty."""
    yield " ".join(words), ""
    yield "", " ".join(words)
    for cut in range(1, len(words)):
        head, tail = " ".join(words[:cut]), " ".join(words[cut:])
        for day, clock in ((head, tail), (tail, head)):
            # Beside "July" or "Friday", a bare number may be a day, and so is no hour.
            is_bare = re.fullmatch(r"(?:for )?[\d ]+|\d+ (?:and|to|of) \d+", clock)
            if not is_bare or day in ("today", "tomorrow", "yesterday"):
                yield day, clock


def _from_now(text: str, now: datetime) -> datetime | None:
    found = _FROM_NOW.fullmatch(text)
    length = read_duration(found[found.lastindex or 0]) if found else None
    if text == "now":
        return now.replace(second=0, microsecond=0)
    if not (found and length and length.seconds) or length.months:
        return None
    passed = timedelta(length.days, length.seconds) * (-1 if found[3] or found[4] else 1)
    now = now.replace(second=now.second if length.seconds % 60 else 0, microsecond=0)
    # Hours pass evenly in UTC, also on a night when the clocks change.
    return (now.astimezone(UTC) + passed).astimezone(now.tzinfo) if now.tzinfo else now + passed
