"""Dates and times that a definition asks for in words, as in "The day, as YYYY-MM-DD"."""

import re
from collections.abc import Iterator

from attrs import evolve

from dst_cl import SlotSchema, SlotType

_DAY = r"(?:YYYY|YY|MM|DD)(?:[-/.]?(?:YYYY|YY|MM|DD)){1,2}"
_CLOCK = r"HH:?(?:MM|MI)(?::?SS(?:\.[SF]{3})?)?(?: ?AM/PM|Z)?"
_IN_LETTERS = re.compile(
    rf"(?<!\w)(?:(?P<day>{_DAY})(?:(?P<joint>[T ])(?P<hour>{_CLOCK}))?|(?P<clock>{_CLOCK}))"
    r"(?P<offset>(?(joint)[-+±](?:HH:MM|\d\d:\d\d)|(?!)))?(?!\w)",
    re.I,
)
_OF_A_DAY = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d"}
_OF_A_CLOCK = {"HH": "%H", "MM": "%M", "MI": "%M", "SS": "%S", "AM/PM": "%p"}
_EXAMPLE = re.compile(r"\b\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(Z|[-+]\d\d:\d\d)?)?\b")
_STANDARD = re.compile(r"\b(?:iso[ -]?8601|iso[ -](?:format|date)|rfc[ -]?3339)", re.I)
_ISO_DAY, _ISO_MOMENT = "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%z"
_SPAN = re.compile(r"^\W*(?:\w+ ){0,2}(?:duration|length|how long)|(?:date|time) range\b", re.I)
_AN_END = re.compile(r"start|begin|end|from|first|last|min|max", re.I)


def with_layout(slot: SlotSchema) -> SlotSchema:
    """Return a plain string as the date or time that its description or its examples ask for.

    If they ask for something else of such digits, as a range is, no other text fits the slot.
    """
    is_plain = slot.type == "string" and not (slot.allowed or slot.constraints)
    # The value of a `date_format` is itself a layout.
    if not is_plain or re.search("format|pattern", slot.path[-1], re.I):
        return slot
    named = [*map(_spelled, _IN_LETTERS.finditer(slot.description))]
    if not (layouts := named or [*_implied(slot)][:1]):
        return slot
    first, kinds = layouts[0], {*map(_kind, layouts)}
    is_span = named[:1] == named[1:2] != [] or (
        _SPAN.search(slot.description)
        and not _AN_END.search(f"{slot.path[-1]} {slot.description[:12]}")
    )
    is_shifted = "UTC" in slot.description and "%M" in first and first[-1] not in "Zz"
    if len(kinds) > 1 or kinds == {"string"} or is_span or is_shifted:
        return evolve(slot, pattern=slot.pattern or "|".join(map(_digits, layouts)))
    return evolve(slot, type=_kind(first), layout="" if first.endswith("%z") else first)


def _spelled(found: re.Match[str]) -> str:
    """Return a layout in letters as `strftime` takes it."""

    def coded(letters: str | None, codes: dict[str, str]) -> str:
        return re.sub("|".join(codes), lambda each: codes[each[0]], (letters or "").upper())

    clock = coded(
        re.sub(r"(?i)\.[SF]{3}", ".000", found["hour"] or found["clock"] or ""), _OF_A_CLOCK
    )
    clock = clock.replace("%H", "%I") if "%p" in clock else clock
    joint, offset = (found["joint"] or "").upper(), "%z" if found["offset"] else ""
    return coded(found["day"], _OF_A_DAY) + joint + clock + offset


def _implied(slot: SlotSchema) -> Iterator[str]:
    """Yield the layout that an ISO example shows, and then that of a standard which is named."""
    about = f"{slot.path[-1]} {slot.description}".lower()
    if not re.search("date|day|time", about):
        return
    examples = [*map(_EXAMPLE.fullmatch, slot.examples), _EXAMPLE.search(slot.description)]
    for joint, seconds, zone in (each.groups("") for each in examples if each):
        clock = f"{joint}%H:%M{':%S' if seconds else ''}{zone if zone in 'Z' else '%z'}"
        yield _ISO_DAY + (clock if joint else "")
    if _STANDARD.search(about) and "duration" not in about:
        yield _ISO_MOMENT if "time" in about else _ISO_DAY


def _kind(layout: str) -> SlotType:
    """A month or a day without its year is no date."""
    if not re.search("%[Yymd]", layout):
        return "time"
    if not ("%y" in layout.lower() and "%m" in layout and "%d" in layout):
        return "string"
    return "date-time" if "%M" in layout else "date"


def _digits(layout: str) -> str:
    """Return a pattern for the numbers of a layout."""
    return re.sub(r"%\w", r"\\d+", re.escape(re.sub(r" ?%[pz]|Z", "", layout)))
