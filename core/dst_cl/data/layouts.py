"""Between ISO text and another layout of a date or a time. A layout that ends in Z is in UTC."""

from datetime import UTC, datetime


def laid_out(iso: str, layout: str) -> str:
    """Return the empty text for a year that has no four digits in every zone."""
    moment = datetime.fromisoformat(f"2001-01-01T{iso}" if iso[2] == ":" else iso)
    if not 1000 < moment.year < 9999:
        return ""
    return (moment.astimezone(UTC) if layout.endswith("Z") else moment).strftime(layout)


def read_layout(text: str, layout: str) -> str | None:
    """Return None unless `text` has every digit of the layout, since "2:30" may be 14:30."""
    try:
        moment = datetime.strptime(text, layout)
    except ValueError:
        return None
    if moment.strftime(layout) != text:
        return None
    moment = moment.replace(tzinfo=UTC if layout.endswith("Z") else None)
    part = moment.date() if "%M" not in layout else moment if "%d" in layout else moment.timetz()
    return part.isoformat()
