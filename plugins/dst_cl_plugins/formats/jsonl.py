"""The project's own format."""

from collections.abc import Collection, Iterable
from pathlib import Path

from dst_cl import SPLITS, Dialogue, Format, read_dialogues


class JsonLines(Format):
    """The project's JSON Lines: one dialogue a line."""

    name = "jsonl"

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".jsonl", ".ndjson")

    def read(self, path: Path, splits: Collection[str] = SPLITS) -> Iterable[Dialogue]:
        return read_dialogues(path)
