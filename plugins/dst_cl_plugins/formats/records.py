"""JSON records, one by one, each with the line to name in an error."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dst_cl import InputError, read_lines, read_start, read_text, reading

File = Path | zipfile.Path

_SPACE = re.compile(r"\s*")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key '{key}' stands twice in one object")
    return members


DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=lambda name: None if name == "NaN" else name,  # A data frame's empty cell.
    object_pairs_hook=_without_repeats,
)


def read_records(path: File, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each item of one JSON array, with its file and line.

    Numbers stay text, so `4.50` is not `4.5`.
    """
    if read_start(path, encoding).startswith("["):
        yield from _items(read_text(path, encoding), path)
        return
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            where = f"{path}, line {number}"
            with reading(where, "one whole JSON object"):
                try:
                    record = DECODER.decode(line)
                except json.JSONDecodeError as error:
                    raise ValueError(f"{error.msg}, column {error.pos + 1}") from error
            yield where, record


def _items(text: str, path: File) -> Iterator[tuple[str, Any]]:
    """One by one, so that each knows its line."""

    def after_space(place: int) -> int:
        found = _SPACE.match(text, place)
        return found.end() if found else place

    line, counted = 1, 0
    place = after_space(text.index("[") + 1)
    more = not text.startswith("]", place)
    while more:
        line, counted = line + text.count("\n", counted, place), place
        where = f"{path}, line {line}"
        with reading(where, "one whole JSON object"):
            record, end = DECODER.raw_decode(text, place)
        yield where, record
        place = after_space(end)
        if more := text.startswith(",", place):
            place = after_space(place + 1)
    if text[place:].rstrip() != "]":
        line += text.count("\n", counted, place)
        raise InputError(
            f"{path}, line {line}: not one whole JSON array: expected ',' or a last ']'."
        )
