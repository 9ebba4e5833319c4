"""Putting a day and a time of day together, for a slot that needs both."""

import re
from collections.abc import Collection

from dst_cl_contrib.pointer.english.extents import whole
from dst_cl_contrib.pointer.english.marks import ENDED, PATTERNS

_PART = "(?:morning|afternoon|evening|night)"
_DAY = re.compile(rf"(?<!\w)(?:(?:{PATTERNS['date']})(?: {_PART})?|this {_PART}){ENDED}", re.I)
_ZONE = (
    r",? \(?(?:(?:utc|gmt)(?: ?[-+][\d:]+)?|bst|ces?t|[ecmp][sd]?t|(?-i:[A-Z]{1,2}[SD]T)"
    r"|(?:eastern|central|mountain|pacific)(?: time)?|(?:\w+ ){1,2}time)\b\)?"
)
_CLOCK = re.compile(
    rf"(?<![\w:])(?:{PATTERNS['time']}|(?<=\bat )\d\d?(?! ?[a-z]))"
    rf"(?: ?[ap]\.?m)?(?:{_ZONE})?{ENDED}",
    re.I,
)
_LIMIT = r"(?i)\b(?:before|after|not)(?: at| on)? "
_HALVES = {"date": _DAY, "time": _CLOCK}
_JOINT = re.compile(r",? ?(?:at|on|for|around|about|@)? ?", re.I)
_BOTH = re.compile(
    "|".join(a.pattern + _JOINT.pattern + b.pattern for a, b in ((_DAY, _CLOCK), (_CLOCK, _DAY))),
    re.I,
)


def has_half(text: str) -> bool:
    return any(finder.search(text) for finder in _HALVES.values())


def beside(text: str, value: str) -> str | None:
    """Return the one day with a time right beside it in `text` that `value` is a part of."""
    part = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)")
    found = [each for each in _BOTH.findall(text) if part.search(each)]
    return found[0] if len(found) == 1 == len(part.findall(text)) else None


def pieced(text: str, value: str, held: str, alone: bool) -> str | None:
    """Return `value` with a half that lies elsewhere in `text`, or else in what the slot `held`.

    A slot that is `alone` of its kind takes any time that is said, and a new half replaces its own.
    """
    halves = []
    for finder in _HALVES.values():
        said = finder.findall(text) if alone or (finder is _DAY and value != held) else []
        own = [] if value == held else finder.findall(value)
        halves.append(own or said or finder.findall(held))
    # Any other word, as in "before Friday", could change the meaning.
    is_plain = _JOINT.fullmatch(_CLOCK.sub("", _DAY.sub("", value)))
    if not is_plain or any(len(each) != 1 for each in halves):
        return None
    (day,), (clock,) = halves
    is_whole = day.lower() in value.lower() and clock.lower() in value.lower()
    return None if is_whole else f"{day} at {clock}"


def is_settled(text: str, moment: str, others: Collection[str]) -> bool:
    """Return False if a half is a limit, or one end of a range that `others` have no part in."""
    halves = ((half, kind) for kind, finder in _HALVES.items() for half in finder.findall(moment))
    return all(
        whole(text, half, kind, others) == half and not re.search(_LIMIT + re.escape(half), text)
        for half, kind in halves
    )
