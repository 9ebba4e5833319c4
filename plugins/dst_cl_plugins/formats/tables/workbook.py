"""The rows of an Excel workbook, with each cell as the text that it shows."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from dst_cl import InputError, reading
from dst_cl_plugins.formats.tables.cells import shown_text
from dst_cl_plugins.formats.tables.header import ROWS_ABOVE_HEADER, Row, find_header, is_header

_MAX_UNZIPPED = 2**28
_MAX_CELLS = 2**22
_TOO_LARGE = "A workbook is read whole, so save it as CSV."


def read_sheet(path: Path) -> list[Row]:
    """The header and the rows below it, from the one visible sheet that has a header."""
    sheets = [sheet for sheet in _load(path).worksheets if sheet.sheet_state == "visible"]
    tops = {
        (sheet.title, number): [*map(shown_text, row)]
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
    rows = [[*map(shown_text, row)] for row in sheet.iter_rows()]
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
