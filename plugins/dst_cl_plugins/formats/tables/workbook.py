"""The rows of an Excel workbook, with each cell as the text that it shows."""

import re
import warnings
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from dst_cl import InputError, reading
from dst_cl_plugins.formats.tables.header import ROWS_ABOVE_HEADER, Row, find_header, is_header

_MAX_UNZIPPED = 2**28
_MAX_CELLS = 2**22
_TOO_LARGE = "A workbook is read whole, so save it as CSV."


def read_sheet(path: Path) -> list[Row]:
    """The header and the rows below it, from the one visible sheet that has a header."""
    sheets = [sheet for sheet in _load(path).worksheets if sheet.sheet_state == "visible"]
    tops = {
        (sheet.title, number): [*map(_text, row)]
        for sheet in sheets
        for number, row in enumerate(sheet.iter_rows(max_row=ROWS_ABOVE_HEADER + 1), 1)
    }
    if not any(map(any, tops.values())):
        return []
    titles = [*dict.fromkeys(title for (title, _), names in tops.items() if is_header(names))]
    if len(titles) > 1:
        raise InputError(
            f"{path}: several sheets hold dialogues: {', '.join(titles)}. Put them in one, with a "
            "column 'task' or 'split', or hide all but one."
        )
    title, first = find_header(tops)
    sheet = next(sheet for sheet in sheets if sheet.title == title)
    if sheet.max_row * sheet.max_column > _MAX_CELLS:
        raise InputError(f"{path}: '{title}' spans over {_MAX_CELLS:,} cells. {_TOO_LARGE}")
    _refuse_uncalculated(path, sheet)
    rows = [[*map(_text, row)] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:
        # A value that is merged down over several turns holds in each of them.
        if merged.min_row > first:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return [(f"{path}, row {n}", cells) for n, cells in enumerate(rows[first - 1 :], first)]


def _load(path: Path, formulas: bool = False) -> Any:
    import openpyxl

    with reading(path, "a workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and extensions, not about values.
        try:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if size <= _MAX_UNZIPPED:
                return openpyxl.load_workbook(file, data_only=not formulas, keep_links=False)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, the XML parser and openpyxl share no error class.
            raise InputError(
                f"{path}: not a whole .xlsx workbook, or one with a password: {error}."
            ) from error
    raise InputError(f"{path}: unzips to over {_MAX_UNZIPPED:,} bytes. {_TOO_LARGE}")


def _refuse_uncalculated(path: Path, sheet: Any) -> None:
    """A script writes a formula without its result, which would read as an empty cell."""
    for row in _load(path, formulas=True)[sheet.title].iter_rows():
        for formula in (cell for cell in row if cell.data_type == "f"):
            result = sheet[formula.coordinate]
            if result.value is None and result.data_type == "n":
                raise InputError(
                    f"{path}, cell {formula.coordinate}: a formula that was never calculated. Save "
                    "the workbook from a spreadsheet program, or store the cell as text."
                )


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return _unescaped(value or "")
    if isinstance(value, bool):
        return str(value).upper()
    style = cell.number_format.partition(";")[0].lower()
    if isinstance(value, int | float):
        return _number(value, style)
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


def _number(value: float, style: str) -> str:
    """With the zeros, percent sign and currency that its format shows, but never rounded."""
    number = Decimal(f"{value:.15g}") * (100 if "%" in style else 1)
    shown = re.sub(r"\[\$([^\]-]*)[^\]]*\]", r"\1", style)
    digits = re.search(r"(0+)(?:\.(0+))?", shown)
    whole, _, fraction = f"{abs(number).normalize():f}".partition(".")
    if digits:
        whole, fraction = whole.zfill(len(digits[1])), fraction.ljust(len(digits[2] or ""), "0")
    if "#,#" in shown and whole.isdigit():
        whole = f"{int(whole):,}"
    currency = re.match(r"[^#0]*?([$€£¥])", shown)
    prefix = "-" * (number < 0) + (currency[1] if currency else "")
    return prefix + whole + (fraction and f".{fraction}") + "%" * ("%" in style)


def _time(value: time, style: str) -> str:
    half = "" if "am/pm" not in style else " AM" if value.hour < 12 else " PM"
    hour = (value.hour % 12 or 12) if half else value.hour
    seconds = f":{value.second:02}" if value.second else ""
    return f"{hour:0{1 + ('hh' in style)}}:{value.minute:02}{seconds}{half}"
