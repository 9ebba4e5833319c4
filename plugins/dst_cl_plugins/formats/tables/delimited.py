"""The rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from dst_cl import InputError, read_lines
from dst_cl_plugins.formats.tables.header import ROWS_ABOVE_HEADER, Row, find_header

_DELIMITERS = ",;\t|"
_QUOTING = "A cell that starts with a quote must end in one, with any quote inside it doubled."


def read_delimited(path: Path, encoding: str) -> Iterator[Row]:
    """The header, and then each row below it."""
    lines = read_lines(path, encoding)
    top = list(islice(lines, ROWS_ABOVE_HEADER + 1))
    if not any(map(str.strip, top)):
        return iter(())
    above = find_header({n: re.split(f'[{_DELIMITERS}"]', line) for n, line in enumerate(top)})
    try:
        delimiter = csv.Sniffer().sniff(top[above][:4096], _DELIMITERS).delimiter
    except csv.Error as error:
        raise InputError(
            f"{path}: has no header with the columns dialogue_id and user, or text and function."
        ) from error
    quoted = delimiter != "\t" or _has_quoting(
        islice(read_lines(path, encoding), above, None), path
    )
    return _rows(chain(top[above:], lines), delimiter, path, above, quoted)


def _has_quoting(lines: Iterable[str], path: Path) -> bool:
    """A spreadsheet quotes cells in a TSV file. Most other programs write a quote as it is."""
    try:
        return all(_rows(lines, "\t", path, 0, quoted=True))
    except InputError:
        return False


def _rows(
    lines: Iterable[str], delimiter: str, path: Path, above: int, quoted: bool
) -> Iterator[Row]:
    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(
        recorded(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        where = f"{path}, line {above + reader.line_num + 1}"
        taken.clear()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{where}: not a whole row: {error}. {_QUOTING}") from error
        if cells is None:
            return
        if len(taken) > 1 and _are_rows(taken, delimiter, len(cells)):
            raise InputError(
                f"{where}: a quote opens here and closes on line {above + reader.line_num}, which "
                f"joins lines that look like rows of their own. {_QUOTING}"
            )
        yield where, cells


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether each line has a whole row's cells. A comma within a sentence has a space after it."""
    separator = re.escape(delimiter) + ("(?! )" if delimiter in ",;" else "")
    counts = [len(re.findall(separator, line)) + 1 for line in lines if line.strip()]
    return min(counts) >= max(width, 2)
