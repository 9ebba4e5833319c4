"""A turn's time with its zone, and its form in a snapshot."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from tzlocal import get_localzone

from dst_cl.errors import InputError
from dst_cl.hooks.schemas import moment_of


def zoned(at: datetime | str | None, zone: str | None = None) -> datetime:
    """Return a time, or the clock's, with a zone: the one named, its own, or else the local one."""
    moment = moment_of(at)
    try:
        if zone:
            named = ZoneInfo(zone)
            return moment.astimezone(named) if moment.tzinfo else moment.replace(tzinfo=named)
        return moment if moment.tzinfo else _local(moment)
    except (KeyError, ValueError, OverflowError, OSError) as error:
        where = f"the zone '{zone}'" if zone else "the local zone"
        raise InputError(f"{moment.isoformat()} cannot be placed in {where}.") from error


def _local(moment: datetime) -> datetime:
    """Only a zone's name gives the offset of a later day, and `TZ=JST-9` has none."""
    fixed = moment.astimezone()
    with suppress(KeyError, ValueError):
        if (named := moment.replace(tzinfo=get_localzone())).utcoffset() == fixed.utcoffset():
            return named
    return fixed


def stamp(key: str, moment: datetime) -> dict[str, str]:
    """Return the ISO time under `key`, and the `zone`'s name if its offset changes."""
    zone = moment.tzinfo
    name = zone.key if isinstance(zone, ZoneInfo) and zone.utcoffset(None) is None else None
    return {key: moment.isoformat()} | ({"zone": name} if name else {})
