"""Dates and times that a definition asks for in words, as in "The day, as YYYY-MM-DD"."""

import re
from collections.abc import Iterator

from attrs import evolve

from dst_cl import SlotSchema, SlotType

_DAY = r"(?:YYYY|YY|MM|DD)(?:[-/.]?(?:YYYY|YY|MM|DD)){1,2}"
_CLOCK = r"HH(?:24)?:?M[MI](?::?SS(?:\.[SF]{3})?)?Z?"
# A layout that touches other signs, as in ORD-YYYYMMDD-0001, is a part of something else.
_IN_LETTERS = re.compile(
    rf"(?:(?<![\w:/-])|(?<=format:))(?>(?P<day>{_DAY})(?:(?P<joint>[T ])(?P<hour>{_CLOCK})"
    rf"(?P<offset>TZD|[-+±](?:HH:MM|\d\d:\d\d))?)?|(?P<clock>{_CLOCK}))(?![:/-]?\w)",
    re.I,
)
_OF_A_DAY = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d"}
_OF_A_CLOCK = {"HH24": "%H", "HH": "%H", "MM": "%M", "MI": "%M", "SS": "%S"}
_TWELVE_HOURS = re.compile(r"am/pm|12[- ]?h|:(?:mm|ss) (?:a|tt)(?!\w| \w)", re.I)
_EXAMPLE = r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(Z|[-+]\d\d:\d\d)?)?"
_QUOTED_EXAMPLE = re.compile(rf"(?:e\.g\.|such as|like|example)\W{{1,3}}{_EXAMPLE}(?![\w-]| \d)")
_STANDARD = re.compile(r"\b(?:iso[ -]?8601|iso[ -](?:format|date)|rfc[ -]?3339)")
_OF_THE_STANDARD = {
    r"duration|timeout|offset|interval": "",
    r"time of day": "%H:%M:%S",
    r"(?:date)?time(?:stamp)?(?! zone)": "%Y-%m-%dT%H:%M:%S%z",
    r"date|day": "%Y-%m-%d",
}
"""The layout that goes with the first of these words that a slot has."""
_NO_MOMENT = re.compile(r"\b(?:format|pattern|query|text|message|number|id|code)$")
_LENGTH = re.compile(r"^\W*(?:\w+ ){0,2}(?:duration|length|how long|timer|countdown|elapsed)")
_RANGE = re.compile(r"\W*(?:to|and|[-,/]|\.\.)\W*")


def with_layout(slot: SlotSchema) -> SlotSchema:
    """Return a plain string as the date or time that its description or its examples ask for.

    If they ask for something else of such digits, as a range is, no other text fits the slot.
    """
    name, text = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", slot.path[-1]).lower(), slot.description
    if slot.type != "string" or slot.allowed or slot.constraints or _NO_MOMENT.search(name):
        return slot
    found = [*_IN_LETTERS.finditer(text)]
    if not (layouts := [*map(_spelled, found)] or [*_implied(slot, name)][:1]):
        return slot
    first, kinds = layouts[0], {*map(_kind, layouts)}
    is_range = layouts[1:2] == [first] and _RANGE.fullmatch(text, found[0].end(), found[1].start())
    is_length = kinds == {"time"} and any(map(_LENGTH.search, (name, text.lower())))
    is_shifted = "UTC" in text and "%M" in first and first[-1] not in "Zz"
    if len(kinds) > 1 or kinds == {"string"} or is_range or is_length or is_shifted:
        return evolve(slot, pattern=slot.pattern or "|".join(map(_digits, layouts)))
    if first.endswith(("%M", "%S")) and _TWELVE_HOURS.search(text) and "24" not in text:
        first = f"{first.replace('%H', '%I')} %p"
    return evolve(slot, type=_kind(first), layout="" if first.endswith("%z") else first)


def _spelled(found: re.Match[str]) -> str:
    """Return a layout in letters as `strftime` takes it."""

    def coded(letters: str | None, codes: dict[str, str]) -> str:
        return re.sub("|".join(codes), lambda each: codes[each[0]], (letters or "").upper())

    clock = re.sub(r"(?i)\.[SF]{3}", ".000", found["hour"] or found["clock"] or "")
    joint, offset = (found["joint"] or "").upper(), "%z" if found["offset"] else ""
    return coded(found["day"], _OF_A_DAY) + joint + coded(clock, _OF_A_CLOCK) + offset


def _implied(slot: SlotSchema, name: str) -> Iterator[str]:
    """Yield the layout that an ISO example shows, and then that of a standard which is named."""
    about = f"{name} {slot.description}".lower()
    fitting = (
        each for words, each in _OF_THE_STANDARD.items() if re.search(rf"\b(?:{words})\b", about)
    )
    if not (usual := next(fitting, "")):
        return
    examples = [re.fullmatch(_EXAMPLE, each) for each in slot.examples]
    for found in filter(None, [*examples, _QUOTED_EXAMPLE.search(slot.description)]):
        joint, seconds, zone = found.groups("")
        clock = f"{joint}%H:%M{':%S' if seconds else ''}{zone if zone in 'Z' else '%z'}"
        yield "%Y-%m-%d" + (clock if joint else "")
    if _STANDARD.search(about):
        yield usual


def _kind(layout: str) -> SlotType:
    """A month or a day without its year is no date."""
    if not re.search("%[Yymd]", layout):
        return "time"
    if not ("%y" in layout.lower() and "%m" in layout and "%d" in layout):
        return "string"
    return "date-time" if "%M" in layout else "date"


def _digits(layout: str) -> str:
    """Return a pattern for the numbers of a layout."""
    return re.sub(r"%\w", r"\\d+", re.escape(re.sub("%z|Z", "", layout)))
