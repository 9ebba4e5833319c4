"""Units of measure, and the one that a slot's name or description asks for."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

_SPELLINGS = {
    "millisecond": "ms",
    "second": "s sec secs",
    "minute": "min mins mn",
    "hour": "h hr hrs",
    "day": "d",
    "night": "",
    "week": "w wk wks",
    "fortnight": "",
    "month": "mo mos mth mths",
    "year": "y yr yrs yo",
    "milligram": "mg",
    "gram": "g",
    "kilogram": "kg kgs kilo kilos",
    "tonne": "t",
    "ton": "",
    "ounce": "oz",
    "pound": "lb lbs",
    "stone": "",
    "millimetre": "mm millimeter millimeters",
    "centimetre": "cm cms centimeter centimeters",
    "metre": "m meter meters",
    "kilometre": "km kms kilometer kilometers",
    "inch": 'inches "',
    "foot": "feet ft '",
    "yard": "yd yds",
    "mile": "mi",
    "millilitre": "ml milliliter milliliters",
    "centilitre": "cl",
    "litre": "l liter liters",
    "gallon": "gal",
    "pint": "",
    "sqm": "m^2 m2",
    "sqft": "ft^2",
    "hectare": "ha",
    "acre": "",
    "megabyte": "mb",
    "gigabyte": "gb gig gigs",
    "terabyte": "tb",
    "degree": "° deg",
    "celsius": "°c c centigrade",
    "fahrenheit": "°f f",
    "percent": "% pct percentage",
    "pair": "",
    "dollar": "$ us$ ca$ c$ au$ a$ nz$ usd cad aud nzd buck bucks",
    "euro": "€ eur",
    "sterling": "£ gbp quid",
    "yen": "¥ jpy",
    "rupee": "₹ inr rs",
    "franc": "chf",
    "reais": "r$ brl",
    "peso": "mxn",
    "cent": "¢ p pence penny",
}
UNITS = {
    spelling: unit
    for unit, others in _SPELLINGS.items()
    for spelling in (unit, f"{unit}s", *others.split())
}
CURRENCIES = ("dollar", "euro", "sterling", "yen", "rupee", "franc", "reais", "peso")
COUNT = "count"
"""The unit of a slot that counts things, which no measure fits."""

_POUND, _INCH, _DAY = Fraction("453.59237"), Fraction("25.4"), 86400
# A unit converts to those that share a scale with it. A month has no fixed number of days.
_SCALES: list[Mapping[str, Fraction | int]] = [
    {
        "millisecond": Fraction(1, 1000),
        "second": 1,
        "minute": 60,
        "hour": 3600,
        "day": _DAY,
        "week": 7 * _DAY,
        "fortnight": 14 * _DAY,
    },
    {"night": 1, "week": 7, "fortnight": 14},
    {"month": 1, "year": 12},
    {
        "milligram": Fraction(1, 1000),
        "gram": 1,
        "kilogram": 1000,
        "tonne": 10**6,
        "ounce": _POUND / 16,
        "pound": _POUND,
        "stone": 14 * _POUND,
    },
    {
        "millimetre": 1,
        "centimetre": 10,
        "metre": 1000,
        "kilometre": 10**6,
        "inch": _INCH,
        "foot": 12 * _INCH,
        "yard": 36 * _INCH,
        "mile": 63360 * _INCH,
    },
    {"millilitre": 1, "centilitre": 10, "litre": 1000},
    {"sqm": 1, "hectare": 10**4, "sqft": (12 * _INCH / 1000) ** 2},
    {"megabyte": 1, "gigabyte": 1000, "terabyte": 10**6},
    {"degree": 1, "celsius": 1},
    {"degree": 1, "fahrenheit": 1},
    {"pound": 100, "sterling": 100, "cent": 1},
    *({currency: 100, "cent": 1} for currency in CURRENCIES),
]

_NAME = r"([a-z]+(?:\^?2)?|[%$€£]|°[cf])(?![a-z])"
_STATED = [
    re.compile(rf"\bin (?:whole |degrees |us )?{_NAME}"),
    re.compile(rf"(?:\(|, |: ){_NAME}(?=\)|\.?$|,| \()"),
    re.compile(rf"(?:how many|number of|no\. of|num) (?:\w+ )??{_NAME}"),
    re.compile(rf"(?<!per )(?<!\d )(?<![\w']){_NAME}(?=[^:]*:)(?:(?<=s)|(?=:))"),
    re.compile(rf": {_NAME}(?<=s)"),
]
"""From the surest down: "in kg", "(kg)", "number of days", the slot's name, "Days to add"."""
_NO_STATED_UNIT = {"second", "minute", "hour", "day", "night", "week", "month", "year"}
_NO_STATED_UNIT |= {"s", "y", "d", "t", "p"}
"""A slot "day" asks for no length of time, while "days" does."""


def ratio(unit: str, to: str) -> Fraction | None:
    """Return how many of `to` make one `unit`, or None if they measure different things."""
    if unit == to:
        return Fraction(1)
    scale = next((each for each in _SCALES if unit in each and to in each), None)
    return None if scale is None else Fraction(scale[unit]) / scale[to]


def joined_units(text: str) -> str:
    """Return `text` with each unit of several words written as one."""
    text = re.sub(r"\bsq(?:uare|\.)? ?(?:(m|met(?:re|er)s?)|ft|f[eo]{2}t)\b", _area, text)
    text = re.sub(r"(?:degrees?|°) ?(?=(?:c|f|celsius|centigrade|fahrenheit)\b)", " ", text)
    return text.replace("per cent", "percent").replace("pounds sterling", "sterling")


def _area(found: re.Match[str]) -> str:
    return "sqm" if found[1] else "sqft"


@lru_cache(1024)
def unit_of(about: str) -> str | None:
    """Return the unit that "name: description" asks for, `COUNT`, or None if it does not say."""
    about = joined_units(about)
    for pattern in _STATED:
        for word in pattern.findall(about):
            if word in UNITS and word not in _NO_STATED_UNIT:
                return UNITS[word]
    if re.search(r"\bage\b|how old", about):
        return "year"
    return COUNT if re.search(r"how many|number of|\bcount\b", about) else None
