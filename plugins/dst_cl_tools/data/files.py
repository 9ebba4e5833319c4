"""Checking and converting users' data."""

from pathlib import Path
from typing import Any, Unpack

from dst_cl import InputError, Registry, TableOptions, reading, write_json_lines
from dst_cl.config import parse_with, source_of, with_schemas
from dst_cl.data import PathLike, to_record
from dst_cl.workflows import refuse_empty, table_layer
from dst_cl_tools.data.audit import Audit, audit
from dst_cl_tools.data.draft import draft
from dst_cl_tools.data.loading import read_dialogues


def check_data(
    data: PathLike,
    *,
    schema: PathLike | None = None,
    encoding: str | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Audit:
    """Return counts of what `data` holds, and what looks wrong or does not fit `schema`."""
    refuse_empty({"data": data, "schema": schema})
    registry = registry or Registry.installed()
    source = with_schemas(source_of(data, registry, encoding, table_layer(table)), schema, registry)
    return audit(source.dialogues(), source.schema, parse_with(source.parsers))


def draft_schema(
    data: PathLike,
    *,
    encoding: str | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> list[dict[str, Any]]:
    """Return tool definitions for the slots of `data`, with types guessed from their values."""
    refuse_empty({"data": data})
    source = source_of(data, registry or Registry.installed(), encoding, table_layer(table))
    if not (functions := draft(source.tasks(), parse_with(source.parsers))):
        raise InputError(f"{data}: no slot ever holds a value, so there is nothing to describe.")
    return functions


def convert_data(
    data: PathLike,
    out: PathLike,
    *,
    encoding: str | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> int:
    """Write `data` as a new file of JSON Lines, and return the number of dialogues."""
    path = Path(out).expanduser()
    if path.exists():
        raise InputError(f"{path} exists. Choose another --out.")
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"{path}: the output is JSON Lines, so end its name in .jsonl.")
    records = [*map(to_record, read_dialogues(data, encoding=encoding, registry=registry, **table))]
    with reading(path, "a file to write to"):
        write_json_lines(path, records)
    return len(records)
