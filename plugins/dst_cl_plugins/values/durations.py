"""Lengths of time, such as "an hour and a half"."""

import re
from fractions import Fraction

from attrs import frozen

from dst_cl_plugins.values.quantities import take_measures, with_fractions
from dst_cl_plugins.values.units import ratio

_FILLER = re.compile(
    r"^(?:(?:for|about|around|roughly|like|just|exactly) )+|(?: long| or so|[ -]?ish)$"
)
_ISO = re.compile(r"p(?=.)((?:[\d.]+[ymwd])*)(?:t((?:[\d.]+[hms])+))?")
_ISO_DATE = {"y": "year", "m": "month", "w": "week", "d": "day"}
_ISO_TIME = {"h": "hour", "m": "minute", "s": "second"}


@frozen
class Duration:
    """Months, days and seconds are kept apart, since neither of the first has a fixed length."""

    months: int = 0
    days: int = 0
    seconds: int = 0

    def isoformat(self) -> str:
        """Return it in the form of RFC 3339, which allows no gap between two units."""
        if self.days and self.days % 7 == 0 and not (self.months or self.seconds):
            return f"P{self.days // 7}W"
        day = _written("YMD", (*divmod(self.months, 12), self.days))
        time = _written("HMS", (self.seconds // 3600, *divmod(self.seconds % 3600, 60)))
        return f"P{day}T{time}" if time else f"P{day or 'T0S'}"


def read_duration(text: str) -> Duration | None:
    """Return the length of time that the whole of `text` gives."""
    if iso := _ISO.fullmatch(text):
        parts = [
            (amount, units[letter])
            for part, units in zip(iso.groups(""), (_ISO_DATE, _ISO_TIME), strict=True)
            for amount, letter in re.findall(r"([\d.]+)(\w)", part)
        ]
        return _sum([take_measures(f"{amount} {unit}")[0] for amount, unit in parts])
    text = re.sub(r"(?<=\d) ?m$", " min", with_fractions(_FILLER.sub("", text)))
    if re.search(r"\d\.\d{3}\b", text):
        return None  # The point may group thousands.
    measures, rest = take_measures(text)
    return None if rest else _sum([measures])


def _sum(groups: list[list[tuple[Fraction, str]]]) -> Duration | None:
    if not all(groups):
        return None
    months = days = seconds = Fraction(0)
    for amount, unit in (measure for group in groups for measure in group):
        factor = ratio("day" if unit == "night" else unit, "day")
        if in_months := ratio(unit, "month"):
            months += amount * in_months
        elif factor is None:
            return None
        elif factor < 1:
            seconds += amount * factor * 86400
        else:
            days += amount * factor
    seconds += days % 1 * 86400
    return None if months % 1 or seconds % 1 else Duration(int(months), int(days), int(seconds))


def _written(letters: str, amounts: tuple[int, ...]) -> str:
    used = [place for place, amount in enumerate(amounts) if amount]
    return (
        "".join(f"{amounts[n]}{letters[n]}" for n in range(used[0], used[-1] + 1)) if used else ""
    )
