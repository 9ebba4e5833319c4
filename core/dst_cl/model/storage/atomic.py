"""Writes that a kill leaves either whole or absent."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_STAGING_PREFIX = ".partial-"


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A path at which to build a file or folder. It takes `path`'s place once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        draft.replace(path)


def remove_drafts(folder: Path) -> None:
    """Delete what killed writes left behind. Only the folder's sole writer may call this."""
    for draft in folder.glob(f"{_STAGING_PREFIX}*"):
        shutil.rmtree(draft)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, records: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
