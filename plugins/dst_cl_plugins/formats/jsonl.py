"""The project's own format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dst_cl import Dialogue, Format, InputError, Source
from dst_cl_plugins.formats import convlab
from dst_cl_plugins.formats.chat import new_tools, with_chat_logs
from dst_cl_plugins.formats.examples import with_examples
from dst_cl_plugins.formats.known import Known
from dst_cl_plugins.formats.names import suffix_of
from dst_cl_plugins.formats.records import read_records

_PARTS_OF_DATA_SETS = {"services": "SGD or MultiWOZ 2.2", "dialogue_idx": "TRADE's MultiWOZ"}


class JsonLines(Format):
    """The project's JSON Lines: one dialogue a line, or all in one JSON array. Chat logs too."""

    name = "jsonl"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and suffix_of(path) in (".jsonl", ".ndjson", ".json")

    def read(self, source: Source) -> Iterable[Dialogue]:
        known, given = Known(source), read_records(source.existing_path(), source.encoding)
        records = with_chat_logs(with_examples(given, known), known)
        return source.parse((where, _own(record, where, source)) for where, record in records)

    def definitions(self, source: Source) -> list[Any]:
        return new_tools(read_records(source.existing_path(), source.encoding), Known(source))


def _own(record: Any, where: str, source: Source) -> Any:
    """Other formats share the extension, and only their records tell them apart."""
    if not isinstance(record, dict) or "id" in record:
        return record
    for key, data_set in _PARTS_OF_DATA_SETS.items():
        if key in record:
            raise InputError(f"{where}: looks like a part of {data_set}. Give its whole folder.")
    if convlab.is_record(record):
        return convlab.converted(record, where, source.labelled)
    return record
