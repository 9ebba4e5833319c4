"""The hooks that bring dialogues in: file formats and benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from attrs import frozen

from dst_cl.data.dialogues import SPLITS, Dialogue
from dst_cl.data.streams import Stream
from dst_cl.errors import InputError
from dst_cl.hooks.component import Component


class Format(Component, ABC):
    kind = "format"

    @abstractmethod
    def recognizes(self, path: Path) -> bool:
        """Whether an existing file or folder looks like this format, by names alone."""

    @abstractmethod
    def read(self, path: Path, splits: Collection[str] = SPLITS) -> Iterable[Dialogue]:
        """The dialogues at `path`. Files that hold only other splits are not opened."""


@frozen
class Source:
    """Where a benchmark finds its data."""

    path: Path | None = None
    splits: tuple[str, ...] = SPLITS
    """The splits that will be used. The core drops any other."""
    formats: tuple[Format, ...] = ()

    def existing_path(self) -> Path:
        if self.path is None:
            raise InputError("This benchmark reads its dialogues from disk. Give --data PATH.")
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder.")
        return self.path

    def dialogues(self) -> list[Dialogue]:
        """The dialogues at `path`, in whichever registered format it has."""
        path = self.existing_path()
        reader = next((format for format in self.formats if format.recognizes(path)), None)
        if reader is None:
            known = ", ".join(format.name for format in self.formats)
            raise InputError(f"{path}: not in a known format. Known: {known}.")
        found: dict[str, Dialogue] = {}
        for dialogue in reader.read(path, self.splits):
            if found.setdefault(dialogue.id, dialogue) is not dialogue:
                raise InputError(f"{path}: two dialogues have the id '{dialogue.id}'.")
        if not found:
            raise InputError(f"{path}: holds no dialogues.")
        return list(found.values())


@frozen(kw_only=True)
class Archive:
    """A zip file at an address that never changes."""

    url: str
    folder: str
    """The folder inside it that holds the data."""
    sha256: str | None = None
    """Of the zip file. Without it, the contents are all that is checked."""
    credit: str = ""


class Benchmark(Component, ABC):
    """Builds a stream of tasks."""

    kind = "benchmark"
    archive: ClassVar[Archive | None] = None
    """What `data download` fetches."""
    recommended: ClassVar[Mapping[str, Any]] = {}
    """If not empty, it stands in for the backbone's `recommended`."""

    @abstractmethod
    def load(self, source: Source) -> Stream: ...

    def defaults(self, backbone: str, stream: Stream) -> Mapping[str, Any]:
        """Settings that suit this benchmark. They override the backbone's own."""
        return {}

    def verify(self, source: Source) -> None:
        """Raise `InputError` unless a download holds the expected data."""
        self.load(source)
