"""JSON records, one by one, each with the line to name in an error."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dst_cl import read_lines, read_start, read_text, reading

File = Path | zipfile.Path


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
    """Yield each line of JSON Lines, or item of a JSON array, after its file and place.

    Numbers stay text, so `4.50` is not `4.5`.
    """
    if read_start(path, encoding).startswith("["):
        with reading(path, "one whole JSON array"):
            items = DECODER.decode(read_text(path, encoding))
        yield from ((f"{path}, item {number}", item) for number, item in enumerate(items, 1))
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
