"""All that a text can mean as a value of some type."""

from datetime import datetime

from dst_cl import Scalar, SlotType
from dst_cl_plugins.values.dates import read_dates
from dst_cl_plugins.values.numbers import read_number
from dst_cl_plugins.values.times import read_times

_LONGEST = 100
_BOOLEANS = {
    **dict.fromkeys(["true", "1", "y", "yes", "yeah", "yep", "yes please", "sure"], True),
    **dict.fromkeys(["ja", "oui", "sí", "si", "sì", "sim"], True),
    **dict.fromkeys(["false", "0", "n", "no", "nope", "no thanks", "no thank you"], False),
    **dict.fromkeys(["nein", "non", "não", "nee"], False),
}


def readings(text: str, kind: SlotType, now: datetime) -> set[Scalar]:
    """Dates and times are ISO text. An ambiguous text has several readings."""
    text = " ".join(text.lower().split()).rstrip(".,!?")
    if not 0 < len(text) <= _LONGEST:
        return set()
    if kind == "date":
        return {day.isoformat() for day in read_dates(text, now.date())}
    if kind == "time":
        return {moment.isoformat() for moment in read_times(text, now)}
    if kind == "boolean":
        answer = _BOOLEANS.get(text.replace(",", ""))
        return set() if answer is None else {answer}
    number = read_number(text)
    if number is None or (kind == "integer" and number != int(number)):
        return set()
    return {int(number) if kind == "integer" else number}
