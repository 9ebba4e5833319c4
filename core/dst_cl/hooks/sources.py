"""The hooks that bring dialogues in: file formats and benchmarks."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from attrs import evolve, field, frozen

from dst_cl.data.dialogues import SPLITS, Dialogue
from dst_cl.data.files import ENCODING, reading
from dst_cl.data.labels import conformed, imputed
from dst_cl.data.records import from_record
from dst_cl.data.schema import Schema
from dst_cl.data.streams import Stream
from dst_cl.errors import InputError
from dst_cl.hooks.component import Component
from dst_cl.hooks.schemas import ValueParser


class Format(Component, ABC):
    """Reads dialogues from one kind of file or folder."""

    kind = "format"
    generic: ClassVar[bool] = False
    """Whether it goes by a common extension alone, and so must be asked after the others."""

    @abstractmethod
    def recognizes(self, path: Path) -> bool:
        """Return whether an existing file or folder looks like this format, by names alone."""

    @abstractmethod
    def read(self, source: "Source") -> Iterable[Dialogue]:
        """Return the source's dialogues, without opening files that hold only other splits."""

    def definitions(self, source: "Source") -> list[Any]:
        """Return the data's own tool definitions of the functions that `source.schema` lacks."""
        return []


@frozen
class Source:
    """Where the data is, and how to read it."""

    path: Path | None = None
    splits: tuple[str, ...] = SPLITS
    """The splits that will be used. The core drops any other."""
    formats: tuple[Format, ...] = ()
    encoding: str = field(default=ENCODING, kw_only=True)
    labelled: bool = field(default=True, kw_only=True)
    """Whether the dialogues must have states. For prediction they need none."""
    slots: tuple[str, ...] = field(default=(), kw_only=True)
    """A schema's slots. If there are any, a table's other columns are no slots."""
    schema: Schema = field(factory=Schema, kw_only=True, hash=False)
    """What is known of the slots. Labels are brought into its terms, with the `parsers`."""
    parsers: tuple[ValueParser, ...] = field(default=(), kw_only=True)
    ignore_columns: tuple[str, ...] = field(default=(), kw_only=True)
    """Columns of a table that are not read."""
    slot_columns: tuple[str, ...] = field(default=(), kw_only=True)
    """Columns of a table that are slots, even if they look like a log's own."""
    no_value: tuple[str, ...] = field(default=(), kw_only=True)
    """Spellings, such as `NA`, that mean an empty cell in a table."""

    def knowing(self, slots: Iterable[str]) -> "Source":
        """Return the source for a model with these slots, whose columns are then slots."""
        return evolve(self, slot_columns=(*self.slot_columns, *slots))

    def existing_path(self) -> Path:
        """Return `path`, or raise `InputError` if nothing is there."""
        if self.path is None:
            raise InputError("This benchmark reads its dialogues from disk. Give --data PATH.")
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder.")
        return self.path

    def reader(self) -> Format:
        """Return whichever registered format `path` has."""
        path = self.existing_path()
        formats = sorted(self.formats, key=lambda format: format.generic)
        reader = next((format for format in formats if format.recognizes(path)), None)
        if reader is None:
            known = ", ".join(format.name for format in self.formats)
            raise InputError(f"{path}: its name is that of no known format. Known: {known}.")
        return reader

    def read(self) -> Iterator[Dialogue]:
        """Yield the dialogues at `path`."""
        reader, path = self.reader(), self.existing_path()
        ids: set[str] = set()
        for dialogue in reader.read(self):
            dialogue = conformed(_first_with_its_id(dialogue, ids, path), self.schema, self.slots)
            for parser in self.parsers if self.labelled else ():
                dialogue = parser.spell(dialogue, self.schema)
            yield imputed(dialogue)
        if not ids:
            raise InputError(f"{path}: holds no dialogues.")

    def dialogues(self) -> list[Dialogue]:
        """Return all that `read` yields."""
        return list(self.read())

    def tasks(self) -> dict[str, list[Dialogue]]:
        """Return the dialogues of each task, in order of first appearance.

        Those that name none form one task, named after their domains or else the file. If they
        hold no value either, there is nothing to tell them by, and they join the first task.
        """
        dialogues = [each for each in self.read() if each.labels_states or each.labels_functions]
        if not dialogues:
            raise InputError(f"{self.path}: no turn is labelled, by a tool call or otherwise.")
        unnamed = [dialogue for dialogue in dialogues if not dialogue.task]
        name = "-".join(sorted({domain for each in unnamed for domain in each.domains if domain}))
        if not any(dialogue.slots for dialogue in unnamed):
            name = next((dialogue.task for dialogue in dialogues if dialogue.task), "")
        name = name or Path(self.existing_path().name.removesuffix(".gz")).stem
        tasks = defaultdict(list)
        for dialogue in dialogues:
            tasks[dialogue.task or name].append(dialogue)
        return dict(tasks)

    def parse(self, records: Iterable[tuple[str, Any]]) -> Iterator[Dialogue]:
        """Check and read records in the layout of the project's JSON Lines.

        Each comes with the file and line to name in an error.
        """
        ids: set[str] = set()
        for where, record in records:
            with reading(where, "a dialogue"):
                dialogue = from_record(record, self.labelled)
            yield _first_with_its_id(dialogue, ids, where)


def _first_with_its_id(dialogue: Dialogue, ids: set[str], where: Path | str) -> Dialogue:
    if dialogue.id in ids:
        raise InputError(f"{where}: two dialogues have the id '{dialogue.id}'.")
    ids.add(dialogue.id)
    return dialogue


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
    public: ClassVar[bool] = True
    """Whether pretrained weights may have seen its dialogues. A user's own only share names."""
    archive: ClassVar[Archive | None] = None
    """What `data download` fetches."""
    traits: ClassVar[tuple[str, ...]] = ()
    """What a backbone may adapt to: `small` tasks, or that only the `first_spelling` is right."""
    recommended: ClassVar[Mapping[str, Any]] = {}
    """If not empty, it stands in for the backbone's `recommended`."""

    @abstractmethod
    def load(self, source: Source) -> Stream:
        """Return the stream of tasks that it makes of `source`."""

    def defaults(self, backbone: str, stream: Stream) -> Mapping[str, Any]:
        """Return settings that suit this benchmark. They override the backbone's own."""
        return {}

    def verify(self, source: Source) -> None:
        """Raise `InputError` unless a download holds the expected data."""
        self.load(source)
