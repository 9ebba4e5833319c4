"""From a table's rows to dialogues."""

import logging
import re
import shlex
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from attrs import frozen

from dst_cl import DONTCARE, Dialogue, InputError, Source, domain_of
from dst_cl.data import MAX_TURNS
from dst_cl_plugins.formats.examples import example_turn
from dst_cl_plugins.formats.known import Known
from dst_cl_plugins.formats.tables.cells import UNREAD_FORMAT
from dst_cl_plugins.formats.tables.header import Columns, Row, read_columns

logger = logging.getLogger(__name__)

_PLACEHOLDER = re.compile(r"#?n/?a|n\.a\.|<na>|nan|nat|nil|\\n|\(null\)|undefined|[-\u2013\u2014]+")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|Err:\d{3}")
# Each language has its own names, such as #WERT!, #¿NOMBRE? and #NV. A narrow column shows ####.
_LIKE_AN_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/. ]*[!?]|#(NV|YOK|GETTING_DATA|\w/\w|#{2,})")


@frozen
class _Turn:
    where: str
    id: str
    cells: dict[str, str]
    """By role."""
    state: dict[str, str]
    part: int
    """How many repeated headers stand above it, as they do in files that were joined."""


def read_table(rows: Callable[[], Iterator[Row]], source: Source) -> Iterator[Dialogue]:
    """`rows` gives the header and then each row, and is called twice.

    The first pass counts each dialogue's rows, so that the second can give a dialogue as soon as it
    is whole, wherever its rows stand.
    """
    first_pass = rows()
    if (header := next(first_pass, None)) is None:
        return
    columns = read_columns(header, source)
    lengths = _lengths(_turns(first_pass, columns, source))
    second_pass = rows()
    next(second_pass)
    grouped = _grouped(_turns(second_pass, columns, source), lengths)
    said: set[str] = set()
    unsaid: set[str] = set()
    for dialogue in source.parse(_records(grouped, source)):
        for slot, (value, *_) in dialogue.labels if columns.presumed else ():
            if value.lower() != DONTCARE:
                (said if any(turn.spells(value) for turn in dialogue.turns) else unsaid).add(slot)
        yield dialogue
    domains = {*map(domain_of, said | (columns.slots.keys() - {*columns.presumed}))} - {""}
    others = (slot for slot in columns.presumed if domain_of(slot) not in domains)
    if unclear := [s for s in others if s in unsaid or (" " in s and not domain_of(s))]:
        names = [columns.names[columns.slots[slot]].strip() for slot in unclear]
        raise InputError(
            f"{header[0]}: cannot tell whether these columns are slots: {', '.join(names)}. Leave "
            f"them out with {_flags('--ignore-column', names)}, or keep one with --slot-column "
            "NAME or a --schema. A slot's column is named as domain-slot, such as taxi-time."
        )


def _flags(option: str, values: Iterable[str]) -> str:
    return " ".join(f"{option} {shlex.quote(value)}" for value in values)


def _turns(rows: Iterable[Row], columns: Columns, source: Source) -> Iterator[_Turn]:
    names, part = columns.names, 0
    last = max([*columns.roles.values(), *columns.slots.values()])
    empty = {"", "null", *(spelling.strip().lower() for spelling in source.no_value)}
    number = count(1)
    for where, cells in rows:
        part += cells == names
        if not any(map(str.strip, cells)) or cells == names:
            continue
        if len(cells) <= last:
            raise InputError(
                f"{where}: has {len(cells)} cells, and the header has {len(names)}. Is the file "
                "cut off?"
            )
        # The first column may be a data frame's row numbers.
        for place, cell in enumerate(cells[1:], 1):
            if cell.strip() and not (place < len(names) and names[place].strip()):
                raise InputError(
                    f"{where}: cell {place + 1} is under no column's name. In a text file, a cell "
                    "that holds the delimiter needs quotes."
                )
        roles = {role: cells[place] for role, place in columns.roles.items()}
        if "dialogue_id" not in roles:
            identifier = roles.get("id", "").strip() or str(next(number))
        elif not (identifier := roles["dialogue_id"].strip()):
            raise InputError(f"{where}: dialogue_id is empty. Every row needs one.")
        if _TOTAL.fullmatch(identifier) and not roles["user"].strip():
            continue
        if "split" in roles:
            roles["split"] = roles["split"].lower()
        for role in roles.keys() & {"system", "task", "split"}:
            if (cell := roles[role].strip().lower()) and cell in empty:
                roles[role] = ""
        state = {slot: cells[place] for slot, place in columns.slots.items()}
        state = {slot: cell for slot, cell in state.items() if cell.strip().lower() not in empty}
        for name, cell in (roles | state).items():
            if _FORMULA_ERROR.fullmatch(cell.strip()):
                raise InputError(f"{where}: '{name}' holds the spreadsheet error {cell}.")
            if cell.startswith(UNREAD_FORMAT):
                raise InputError(
                    f"{where}: '{name}' has the number format {cell.removeprefix(UNREAD_FORMAT)}, "
                    "which is not understood. Store the cell as text, or save the sheet as CSV."
                )
        yield _Turn(where, identifier, roles, state, part)


def _lengths(turns: Iterable[_Turn]) -> Counter[str]:
    lengths: Counter[str] = Counter()
    starts: dict[str, tuple[str, int, int]] = {}
    previous, scattered = "", None
    for turn in turns:
        words = hash((turn.cells.get("system"), turn.cells["user"]))
        where, opening, part = starts.setdefault(turn.id, (turn.where, words, turn.part))
        if lengths[turn.id] and "dialogue_id" not in turn.cells:
            raise InputError(f"{turn.where}: two requests have the id '{turn.id}'.")
        if lengths[turn.id] and turn.id != previous and "turn" not in turn.cells:
            if words == opening or part != turn.part:
                raise InputError(
                    f"{turn.where}: two dialogues have the id '{turn.id}'. If they are one, number "
                    "its rows in a column 'turn'."
                )
            scattered = scattered or turn
        lengths[turn.id] += 1
        if lengths[turn.id] > MAX_TURNS:
            raise InputError(
                f"{where}: the dialogue '{turn.id}' has too many rows: the limit is {MAX_TURNS:,}."
            )
        previous = turn.id
    if scattered:
        logger.warning(
            "%s: the id '%s' comes back after other rows. Rows with one id are read as one "
            "dialogue, from top to bottom.",
            *(scattered.where, scattered.id),
        )
    return lengths


def _grouped(turns: Iterable[_Turn], lengths: Counter[str]) -> Iterator[list[_Turn]]:
    """In order of first appearance."""
    waiting: OrderedDict[str, list[_Turn]] = OrderedDict()
    for turn in turns:
        waiting.setdefault(turn.id, []).append(turn)
        while waiting and len(waiting[oldest := next(iter(waiting))]) >= lengths[oldest]:
            yield waiting.pop(oldest)
    yield from waiting.values()


def _records(groups: Iterable[list[_Turn]], source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    warned: set[str] = set()
    known = Known(source)
    for turns in groups:
        found = [*_placeholders(turns)]
        for where, slot, cell in found:
            if not source.no_value:
                flags = _flags("--no-value", dict.fromkeys(each for *_, each in found))
                raise InputError(
                    f"{where}: '{slot}' holds '{cell}', which nobody says in that dialogue. For no "
                    f"value, give {flags}. To keep such cells as values, give --no-value none."
                )
            if cell not in warned:
                logger.warning("%s: '%s' is read as a value of '%s'.", where, cell, slot)
                warned.add(cell)
        yield turns[0].where, _record(turns, known)


def _placeholders(turns: Sequence[_Turn]) -> Iterator[tuple[str, str, str]]:
    """Cells such as `NA`, unless the dialogue says them, which shows that they are values."""
    for turn in turns:
        for slot, cell in turn.state.items():
            if _PLACEHOLDER.fullmatch((cell := cell.strip()).lower()):
                word = re.compile(rf"(?<!\w){re.escape(cell)}(?!\w)", re.IGNORECASE)
                if not (cell[0].isalpha() and word.search(_text(turns))):
                    yield turn.where, slot, cell
            elif _LIKE_AN_ERROR.fullmatch(cell) and cell.lower() not in _text(turns).lower():
                raise InputError(f"{turn.where}: '{slot}' holds the spreadsheet error {cell}.")


def _record(turns: Sequence[_Turn], known: Known) -> dict[str, Any]:
    record: dict[str, Any] = {"id": turns[0].id}
    for turn in turns:
        for role in ("task", "split"):
            value = turn.cells.get(role, "").strip()
            if value and record.setdefault(role, value) != value:
                raise InputError(f"{turn.where}: the {role} changes within a dialogue.")
    if not any(turn.cells["user"].strip() for turn in turns):
        logger.warning("%s: the user says nothing in '%s'.", turns[0].where, turns[0].id)
    text = _text(turns)
    ordered = _in_order(turns) if "turn" in turns[0].cells else turns
    return record | {"turns": [_turn_record(turn, text, known) for turn in ordered]}


def _turn_record(turn: _Turn, text: str, known: Known) -> dict[str, Any]:
    state = {slot: _as_said(cell, text) for slot, cell in turn.state.items()}
    record = {"system": turn.cells.get("system"), "user": turn.cells["user"], "state": state}
    function = turn.cells.get("function", "")
    if "dialogue_id" not in turn.cells:
        return record | example_turn(turn.cells["user"], known.function_label(function), state)
    return record | ({"function": known.function_label(function)} if function.strip() else {})


def _text(turns: Sequence[_Turn]) -> str:
    return " ".join(f"{turn.cells.get('system', '')} {turn.cells['user']}" for turn in turns)


def _as_said(cell: str, text: str) -> str:
    """A data frame writes 2 as `2.0` in any column that has an empty cell."""
    whole = re.fullmatch(r"(\d+)\.0", cell)
    return whole[1] if whole and cell not in text else cell


def _in_order(turns: Sequence[_Turn]) -> list[_Turn]:
    numbered: dict[int, _Turn] = {}
    for turn in turns:
        if not (number := re.fullmatch(r"(\d{1,9})(\.0+)?", turn.cells["turn"].strip())):
            raise InputError(f"{turn.where}: the turn '{turn.cells['turn']}' is no whole number.")
        if numbered.setdefault(int(number[1]), turn) is not turn:
            raise InputError(f"{turn.where}: the dialogue has turn {number[1]} already.")
    return [numbered[number] for number in sorted(numbered)]
