"""Dialogues as a spreadsheet saves them: one row a turn, and one column a slot."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from attrs import frozen

from dst_cl import Dialogue, Format, InputError, Source, domain_of, read_lines

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_ROLES = {
    **dict.fromkeys(("dialogueid", "dialogid"), "dialogue_id"),
    **dict.fromkeys(("turn", "turnid", "turnindex", "turnnumber"), "turn"),
    **{name: name for name in ("system", "user", "task", "split")},
}
_REQUIRED = ("dialogue_id", "user")


def _role(name: str) -> str | None:
    return _ROLES.get(re.sub(r"[\s_.-]", "", name.lower()))


def _slot(name: str) -> str:
    return re.sub(" ?- ?", "-", " ".join(name.lower().split()))


@frozen
class _Row:
    where: str
    cells: dict[str, str]
    """By role."""
    state: dict[str, str]


class Table(Format):
    """CSV and TSV: the columns dialogue_id, system and user, and one for each slot."""

    name = "csv"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt")

    def read(self, source: Source) -> Iterable[Dialogue]:
        groups = groupby(_rows(source), key=lambda row: row.cells["dialogue_id"].strip())
        return source.parse(_record(list(rows)) for _, rows in groups)


def _record(rows: Sequence[_Row]) -> tuple[str, dict[str, Any]]:
    first = rows[0]
    record: dict[str, Any] = {"id": first.cells["dialogue_id"]}
    for row in rows:
        for role in ("task", "split"):
            if (value := row.cells.get(role, "").strip()) and record.setdefault(
                role, value
            ) != value:
                raise InputError(f"{row.where}: the {role} changes within a dialogue.")
    record["turns"] = [
        {"system": row.cells.get("system"), "user": row.cells["user"], "state": row.state}
        for row in (_in_order(rows) if "turn" in first.cells else rows)
    ]
    return first.where, record


def _in_order(rows: Sequence[_Row]) -> list[_Row]:
    numbered: dict[int, _Row] = {}
    for row in rows:
        if not (number := re.fullmatch(r"(\d{1,9})(\.0)?", row.cells["turn"].strip())):
            raise InputError(f"{row.where}: the turn '{row.cells['turn']}' is no whole number.")
        if numbered.setdefault(int(number[1]), row) is not row:
            raise InputError(f"{row.where}: the dialogue has turn {number[1]} already.")
    return [numbered[number] for number in sorted(numbered)]


def _rows(source: Source) -> Iterator[_Row]:
    path = source.existing_path()
    lines = read_lines(path, source.encoding)
    top = list(islice(lines, _LINES_ABOVE_HEADER + 1))
    if not any(map(str.strip, top)):
        return
    above, delimiter = _find_header(top, path)
    table = _cells(chain(top[above:], lines), delimiter, path, above)
    where, header = next(table)
    roles, slots = _columns(header, where, source.labelled)
    for where, cells in table:
        if not any(map(str.strip, cells)) or cells == header:
            continue
        if len(cells) <= max([*roles.values(), *slots.values()]):
            raise InputError(
                f"{where}: has {len(cells)} cells, and the header has {len(header)}. Is the file "
                "cut off?"
            )
        # The first column may be a data frame's row numbers.
        for place, cell in enumerate(cells[1:], 1):
            if cell.strip() and not (place < len(header) and header[place].strip()):
                raise InputError(
                    f"{where}: cell {place + 1} is under no column's name. Text that holds "
                    f"{delimiter!r} needs quotes."
                )
        if not cells[roles["dialogue_id"]].strip():
            raise InputError(f"{where}: dialogue_id is empty. Every row needs one.")
        state = {slot: cells[n] for slot, n in slots.items() if cells[n].strip().lower() != "null"}
        yield _Row(where, {role: cells[place] for role, place in roles.items()}, state)


def _find_header(top: Sequence[str], path: Path) -> tuple[int, str]:
    """How many lines stand above the header, and its delimiter."""
    found = {
        (number, delimiter): {_role(name.strip(' "\r\n')) for name in line.split(delimiter)}
        for number, line in enumerate(top)
        for delimiter in _DELIMITERS
    }
    best = max(found, key=lambda key: (found[key] >= {*_REQUIRED}, len(found[key] - {None})))
    if missing := [name for name in _REQUIRED if name not in found[best]]:
        raise InputError(
            f"{path}, line {best[0] + 1}: the header lacks the column {' and '.join(missing)}."
        )
    return best


def _cells(
    lines: Iterable[str], delimiter: str, path: Path, above: int
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        where = f"{path}, line {above + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f"{where}: not a whole row: {error}. A cell that starts with a quote must end in "
                "one, with any quote inside it doubled."
            ) from error
        if cells is None:
            return
        yield where, cells


def _columns(
    header: Sequence[str], where: str, labelled: bool
) -> tuple[dict[str, int], dict[str, int]]:
    """The place of each role, and of each slot."""
    roles: dict[str, int] = {}
    slots: dict[str, int] = {}
    for place, name in enumerate(header):
        columns, key = (roles, role) if (role := _role(name)) else (slots, _slot(name))
        if key and columns.setdefault(key, place) != place:
            raise InputError(f"{where}: the column '{key}' stands twice.")
    if missing := [name for name in _REQUIRED if name not in roles]:
        raise InputError(f"{where}: the header lacks the column {missing[0]}.")
    if labelled and not slots:
        raise InputError(f"{where}: the header has no column for a slot.")
    plain = [slot for slot in slots if not domain_of(slot)]
    if labelled and 0 < len(plain) < len(slots):
        logger.warning(
            "%s: these name no domain, but are read as slots: %s.", where, ", ".join(plain)
        )
    return roles, slots
