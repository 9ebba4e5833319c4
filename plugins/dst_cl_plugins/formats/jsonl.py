"""The project's own format."""

from collections.abc import Iterable
from pathlib import Path

from dst_cl import Dialogue, Format, Source, read_records
from dst_cl_plugins.formats.chat import with_chat_logs


class JsonLines(Format):
    """The project's JSON Lines: one dialogue a line, or all in one JSON array. Chat logs too."""

    name = "jsonl"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".jsonl", ".ndjson", ".json")

    def read(self, source: Source) -> Iterable[Dialogue]:
        return source.parse(
            with_chat_logs(read_records(source.existing_path(), source.encoding), source)
        )
