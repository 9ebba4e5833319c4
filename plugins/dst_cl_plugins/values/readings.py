"""All that a text can mean as a value of some type."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from functools import lru_cache

from dst_cl import Scalar, SlotType
from dst_cl_plugins.values.dates import Viewpoint
from dst_cl_plugins.values.durations import Duration, read_duration
from dst_cl_plugins.values.moments import read_moment
from dst_cl_plugins.values.numbers import read_number
from dst_cl_plugins.values.units import ratio, unit_of
from dst_cl_plugins.values.words import Rendering, cleaned, in_english, translations

_LONGEST = 100
_BOOLEANS = {
    **dict.fromkeys(["true", "1", "y", "yes", "yeah", "yep", "yup", "sure", "of course"], True),
    **dict.fromkeys(["ja", "oui", "sí", "si", "sì", "sim"], True),
    **dict.fromkeys(["false", "0", "n", "no", "nope", "nah", "no thank you"], False),
    **dict.fromkeys(["nein", "non", "não", "nee"], False),
}
_BIRTH = re.compile(
    r"\b(?:dob|born|birth ?date|of birth|birthday(?=:|\.?$)|geburt\w*|naissance|nacimiento"
    r"|nascita|nascimento|geboorte\w*)\b"
)
_PAST = re.compile(
    r"\b(?:happened|occurred|began|went|arrived|(?:was|were) (?:first |last )?(?:lost|found|seen"
    r"|stolen|noticed|done|made|bought|purchased|paid|issued|read|sent|placed|received|charged))\b"
)
# "10 to 2 pm" is a range in digits, and a time in words. "7, 10 pm" is a list.
_SEVERAL = re.compile(r"\b(?:5|10) (?:to|till?) \d|^\d\d?, \d\d\b")


def readings(text: str, kind: SlotType, now: datetime, about: str = "") -> set[Scalar]:
    """Return every meaning of the whole of `text`, with dates and times as ISO text.

    `about` is the slot's "name: description", which may give a unit or ask for a past day.
    """
    if len(text) > 4 * _LONGEST or not 0 < len(text := cleaned(text)) <= _LONGEST:
        return set()
    about = _plain(about)
    if re.search("[\ud800-\udfff]", text):  # text2num cannot encode half of a character.
        return set()
    if kind == "boolean":
        answer = _BOOLEANS.get(text.replace(",", ""))
        return set() if answer is None else {answer}
    if kind in ("integer", "number"):
        number = read_number(text, about)
        if number is None or (kind == "integer" and number.denominator != 1):
            return set()
        is_whole = number.denominator == 1 and (kind == "integer" or "." not in text)
        return {int(number) if is_whole else float(number)}
    if kind == "duration":
        return _in_any_language(text, lambda each: _durations(each, about))
    if kind == "string" or _SEVERAL.search(text):
        return set()
    return _in_any_language(text, lambda each: _moments(each, kind, now, about))


Meanings = set[date] | set[time] | set[datetime] | set[Duration]


def _in_any_language(text: str, read: Callable[[Rendering], Meanings | None]) -> set[Scalar]:
    """English is read first. Failing that, each language that knows every word has a say."""
    found = [read(in_english(text))]
    if found == [None]:
        found = [read(each) for each in translations(text) if each.is_whole]
    return {each.isoformat() for meanings in found for each in meanings or ()}


def _durations(rendering: Rendering, about: str) -> Meanings | None:
    text, unit = rendering.text, unit_of(about)
    if unit and ratio(unit, "second") and re.fullmatch(r"[\d.]+", text):
        text = f"{text} {unit}"
    length = read_duration(text)
    return {length} if length else None


def _moments(rendering: Rendering, kind: SlotType, now: datetime, about: str) -> Meanings | None:
    is_birth = bool(_BIRTH.search(about))
    is_past = is_birth or bool(_PAST.search(about))
    view = Viewpoint(now.date(), is_past, is_birth, day_first=rendering.language != "en")
    try:
        if (moment := read_moment(rendering, now, view, wants_time=kind == "time")) is None:
            return None
        if kind == "date":
            return {day for day in moment.days if not is_birth or day <= view.today}
        return moment.clock_times(now) if kind == "time" else moment.instants(now)
    except (ValueError, OverflowError, OSError):  # It lies beyond the calendar.
        return None


@lru_cache(1024)
def _plain(about: str) -> str:
    """Return it in lower case, with a name such as "lengthMin" as the words "length min"."""
    name, _, description = about.partition(":")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name)
    description = description.replace(":", ",").replace("²", "^2")
    return " ".join(f"{name}: {description}".lower().split())
