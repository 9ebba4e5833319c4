"""When a chat's turns were said, which the protocol does not tell."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
from typing import Literal

from attrs import frozen
from cachetools import LRUCache

from dst_cl import InputError
from dst_cl.model import zoned
from dst_cl_tools.serve.messages import Turn

_REMEMBERED_TURNS = 100_000
"""About 30 MB."""
_STATED = re.compile(
    r"(?<!if )(?:(?:today(?:['\u2019]s date)?|current (?:date|time|date ?(?:and |/)?time)|^\W?date)"
    r"\W{0,2}(?:is|:|=)|it is now)\W{1,4}(?:[a-z]{3,6}day,? )?"
    r"(?P<day>\d{4}-\d\d-\d\d|[a-z]{3,9} \d\d?\w{0,2},? \d{4}|\d\d?\w{0,2} [a-z]{3,9},? \d{4})"
    r"(?:[T ](?P<time>\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?![:\d]| ?[ap]\.?m)(?:Z|[+-]\d\d:\d\d)?))?",
    re.IGNORECASE | re.MULTILINE,
)
_DAY_FORMATS = ("%Y-%m-%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")
_AGE_OF_AN_UNKNOWN_TURN = timedelta(hours=1)


@frozen
class Present:
    """The time of a request."""

    at: datetime
    source: Literal["header", "instructions", "clock"]


def present_of(headers: Mapping[str, str], instructions: Sequence[str]) -> Present:
    """Return the time in the headers, or else the one that instructions state, or the clock's."""
    given = headers.get("x-dst-cl-now")
    now = zoned(given, headers.get("x-dst-cl-zone"))
    if given:
        return Present(now, "header")
    found = [match for text in instructions for match in _STATED.finditer(text)]
    for match, form in product(reversed(found), _DAY_FORMATS):
        with suppress(ValueError, InputError):
            plain = re.sub(r"(?<=\d)(st|nd|rd|th)|,", "", match["day"])
            day = datetime.strptime(plain, form).date()
            if not match["time"] and day == now.date():
                break
            stated = f"{day}T{match['time'] or now.time()}"
            return Present(zoned(stated, headers.get("x-dst-cl-zone")), "instructions")
    return Present(now, "clock")


class TurnTimes:
    """It remembers when each history last came in with its last turn new. It holds no words."""

    def __init__(self) -> None:
        self._seen: LRUCache[bytes, datetime] = LRUCache(_REMEMBERED_TURNS)

    def of(
        self, turns: Sequence[Turn], present: Present, is_new: bool
    ) -> tuple[list[datetime], list[datetime]]:
        """Return each turn's likeliest time, and its earliest. `is_new` is of the last turn."""
        keys, now = [*_keys(turns, present.source)], present.at
        if is_new:
            self._seen[keys[-1]] = now
        # Two users may open with the same words, so a time may be that of the later one.
        found = (self._seen.get(key) for key in keys)
        seen = [at.astimezone(now.tzinfo) if at and at <= now else None for at in found]
        likeliest = [at or now for at in seen]
        if present.source == "instructions":  # They seldom name a zone, so two may not compare.
            return [now] * len(turns), likeliest
        return likeliest, [at or now - _AGE_OF_AN_UNKNOWN_TURN for at in seen]


def _keys(turns: Sequence[Turn], source: str) -> Iterator[bytes]:
    chain = hashlib.blake2b(source.encode(), digest_size=16)
    for turn in turns:
        chain.update(json.dumps([turn.system, turn.user]).encode())
        yield chain.digest()
