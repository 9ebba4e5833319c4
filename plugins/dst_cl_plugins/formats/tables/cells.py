"""A workbook's cell as the text that it shows."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

UNREAD_FORMAT = "#FORMAT! "
"""What a number reads as, before its format, if that is not understood."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|.', re.IGNORECASE | re.DOTALL)
_PLAIN_NUMBER = re.compile(r"([#0,]*[#0])?(\.[#0]*)?")
_PLACES = ("0", "#")


def shown_text(cell: Any) -> str:
    """Return the text of an openpyxl cell. A number is never rounded, and a date is ISO."""
    value = cell.value
    if value is None or isinstance(value, str):
        return _unescaped(value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format) or UNREAD_FORMAT + cell.number_format
    style = cell.number_format.partition(";")[0].lower()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    if isinstance(value, time):
        return _time(value, style)
    if isinstance(value, datetime) and value.time() != time():
        return f"{value.date()} {_time(value.time(), style)}"
    return date.isoformat(value)


def _unescaped(text: str) -> str:
    """The file format spells a control character, such as a carriage return, as `_x000D_`."""
    return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), text)


def _number(value: float, style: str) -> str | None:
    """Return None for a format with conditions, fractions, exponents or a scale."""
    tokens = ["#" if t.lower() in ("general", "@") else t for t in _TOKEN.findall(style or "@")]
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    places = [n for n, token in enumerate(tokens) if token in _PLACES]
    if not places or any(re.match(r"\[[<>=]|[?eE]$", token) for token in tokens):
        return None
    start, end = places[0] - (tokens[: places[0]][-1:] == ["."]), places[-1] + 1
    before, pattern, after = tokens[:start], tokens[start:end], tokens[end:]
    number = Decimal(f"{value:.15g}") * 100 ** tokens.count("%")
    whole, _, fraction = f"{abs(number).normalize():f}".partition(".")
    if "," in after[:1]:
        return None
    if plain := _PLAIN_NUMBER.fullmatch("".join(pattern)):
        whole = whole.zfill((plain[1] or "").count("0"))
        fraction = fraction.ljust((plain[2] or "").count("0"), "0")
        whole = f"{int(whole):,}" if "," in pattern else whole
        digits = whole + (fraction and f".{fraction}")
    elif fraction or {".", ",", "/"} & {*pattern}:
        return None
    else:
        digits = _masked(whole, pattern)
    text = "".join(map(_literal, before)) + digits + "".join(map(_literal, after))
    return f"-{text.strip()}" if number < 0 else text.strip()


def _masked(whole: str, pattern: list[str]) -> str:
    """Return digits with text between them, as in `000-00-0000`. They fill it from the right."""
    left, shown = [*whole], []
    for token in reversed(pattern):
        if token not in _PLACES:
            shown.append(_literal(token))
        else:
            shown.append(left.pop() if left else token.replace("#", ""))
    return "".join([*left, *reversed(shown)])


def _literal(token: str) -> str:
    """Return what a token shows. Colours and padding show nothing."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _time(value: time, style: str) -> str:
    half = "" if "am/pm" not in style else " AM" if value.hour < 12 else " PM"
    hour = (value.hour % 12 or 12) if half else value.hour
    seconds = f":{value.second:02}" if value.second else ""
    return f"{hour:0{1 + ('hh' in style)}}:{value.minute:02}{seconds}{half}"
