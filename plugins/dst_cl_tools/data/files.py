"""Checking and converting users' data."""

from pathlib import Path
from typing import Unpack

from dst_cl.config.benchmarks import read_dialogues
from dst_cl.config.settings import TableOptions
from dst_cl.data.files import PathLike, reading
from dst_cl.data.records import to_record
from dst_cl.errors import InputError
from dst_cl.model.storage.atomic import write_json_lines
from dst_cl.registry import Registry
from dst_cl_tools.data.audit import Audit, audit


def check_data(
    data: PathLike,
    *,
    encoding: str | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Audit:
    """Count what `data` holds, and find what looks like a mistake."""
    return audit([*read_dialogues(data, encoding=encoding, registry=registry, **table)])


def convert_data(
    data: PathLike,
    out: PathLike,
    *,
    encoding: str | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> int:
    """Write `data` as a new file of JSON Lines, whole or not at all. Returns how many dialogues."""
    path = Path(out).expanduser()
    if path.exists():
        raise InputError(f"{path} exists. Choose another --out.")
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"{path}: the output is JSON Lines, so end its name in .jsonl.")
    records = [*map(to_record, read_dialogues(data, encoding=encoding, registry=registry, **table))]
    with reading(path, "a file to write to"):
        write_json_lines(path, records)
    return len(records)
