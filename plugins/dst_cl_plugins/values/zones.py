"""Time zones, by their offset, their abbreviation or their city."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_REGIONS = {
    **dict.fromkeys(["et", "eastern"], "America/New_York"),
    **dict.fromkeys(["ct", "central"], "America/Chicago"),
    **dict.fromkeys(["mt", "mountain"], "America/Denver"),
    **dict.fromkeys(["pt", "pacific"], "America/Los_Angeles"),
    **dict.fromkeys(["uk", "british"], "Europe/London"),
    "central european": "Europe/Paris",
}
_WINTER = {
    **{"est": "America/New_York", "mst": "America/Denver", "pst": "America/Los_Angeles"},
    **{"cet": "Europe/Paris", "eet": "Europe/Athens", "aest": "Australia/Sydney"},
    "nzst": "Pacific/Auckland",
}
"""In summer, people use these names both for the standard time and for the daylight time."""
# IST, CST and AST are left out, since each names several zones.
_HOURS = {"z": 0, "utc": 0, "gmt": 0, "edt": -4, "cdt": -5, "mdt": -6, "pdt": -7, "hst": -10}
_HOURS |= {"bst": 1, "cest": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9}
_HOURS |= {"kst": 9, "aedt": 11, "nzdt": 13}
_OFFSET = r"(?:(?<=:\d\d:\d\d)|(?<=:\d\d)(?= ?\+)|utc|gmt) ?([+-])(\d\d?)(?::?([0-5]\d))?"
_NAMES = "|".join(sorted([*_REGIONS, *_WINTER, *_HOURS], key=len, reverse=True))
ZONE = re.compile(
    rf"(?:{_OFFSET}|(?<![a-z])(?:{_NAMES})(?: time)?"
    r"|(?<= )[a-z]+/[a-z_/]+|(?<=[\dm] )(?!day|week|month|year|fortn|local)"
    r"(?:(?:new|los|hong|sao) )?[a-z]{4,} time)(?= |$)"
)


def placed(moment: datetime, name: str) -> datetime | None:
    """Return a naive `moment` in the zone that `ZONE` found, or None if its offset is in doubt."""
    name = name.strip().removesuffix(" time")
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        fits = offset <= timedelta(hours=14)
        return in_zone(moment, timezone(-offset if found[1] == "-" else offset)) if fits else None
    if name in _HOURS:
        return in_zone(moment, timezone(timedelta(hours=_HOURS[name])))
    key = _REGIONS.get(name) or _WINTER.get(name) or _places().get(name.replace(" ", "_"))
    aware = in_zone(moment, ZoneInfo(key)) if key else None
    return None if aware and name in _WINTER and aware.dst() else aware


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime | None:
    """Return a naive `moment` in `zone`, or the local one. None if the clocks skip or repeat it."""
    first, second = (
        moment.replace(fold=fold, tzinfo=zone) if zone else moment.replace(fold=fold).astimezone()
        for fold in (0, 1)
    )
    offset = first.utcoffset()
    is_plain = offset == second.utcoffset() and not (offset and offset % timedelta(minutes=1))
    return first if is_plain else None


@cache
def _places() -> dict[str, str]:
    keys = [key for key in sorted(available_timezones()) if not key.startswith("Etc/")]
    return {name.lower(): key for key in keys for name in (key, key.rpartition("/")[2])}
