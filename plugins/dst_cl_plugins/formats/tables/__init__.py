"""Dialogues as a spreadsheet holds them: one row a turn, and one column a slot."""

from collections.abc import Iterable
from pathlib import Path

from dst_cl import Dialogue, Format, Source
from dst_cl_plugins.formats.names import suffix_of
from dst_cl_plugins.formats.tables.delimited import read_delimited
from dst_cl_plugins.formats.tables.turns import read_table
from dst_cl_plugins.formats.tables.workbook import read_sheet


class Table(Format):
    """CSV and TSV: the columns dialogue_id, system and user, and one for each slot."""

    name = "csv"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and suffix_of(path) in (".csv", ".tsv", ".tab", ".txt")

    def read(self, source: Source) -> Iterable[Dialogue]:
        return read_table(lambda: read_delimited(source.existing_path(), source.encoding), source)


class Workbook(Format):
    """An Excel workbook with one sheet of dialogues, in the columns of a CSV file."""

    name = "xlsx"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".xlsx", ".xlsm")

    def read(self, source: Source) -> Iterable[Dialogue]:
        rows = read_sheet(source.existing_path())
        return read_table(lambda: iter(rows), source)
