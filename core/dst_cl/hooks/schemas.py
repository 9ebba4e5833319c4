"""The hooks that read a schema's file, and that turn a slot's text into a typed value."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from attrs import frozen

from dst_cl.data.dialogues import Dialogue
from dst_cl.data.schema import Parse, Scalar, Schema, SlotType, Value
from dst_cl.errors import InputError
from dst_cl.hooks.component import Component


class SchemaFormat(Component, ABC):
    """Reads a schema from one kind of file."""

    kind = "schema"
    generic: ClassVar[bool] = False
    """Whether it takes any file for its own, and so must be asked after the others."""

    @abstractmethod
    def read(self, path: Path) -> Schema | None:
        """Return the schema in a file, or None if the file is in another format."""

    def parse(self, document: Any) -> Schema | None:
        """Return the schema in Python lists and dicts, or None if they are in another format."""
        return None


@frozen
class Context:
    """The turn that gave a slot a text, and the slot's typed value before that, if it had one."""

    system: str
    user: str
    previous: Value | None


class ValueParser(Component, ABC):
    """Every registered parser is used, and the first answer counts."""

    kind = "parser"
    generic: ClassVar[bool] = False
    """Whether it is asked after the others."""

    @abstractmethod
    def parse(self, text: str, kind: SlotType, now: datetime) -> Scalar | None:
        """Return what `text` means at `now`, or None if in doubt. Threads may share a parser."""

    def parse_slot(self, text: str, kind: SlotType, now: datetime, about: str) -> Scalar | None:
        """Override this to use `about`, the slot's "name: description", which may give a unit."""
        return self.parse(text, kind, now)

    def complete(self, text: str, kind: SlotType, now: datetime, context: Context) -> str:
        """Return `text` with what its context adds, such as the month of "the 9th".

        Return the empty text if the context casts doubt on it. It then has no typed value.
        """
        return text

    def spell(self, dialogue: Dialogue, schema: Schema) -> Dialogue:
        """Put the text's own spelling first in each label that is written in a normal form."""
        return dialogue


def moment_of(now: datetime | str | None) -> datetime:
    """Return an ISO time as a `datetime`, or the local time for None."""
    try:
        moment = datetime.now() if now is None else now
        return moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{now}' is no ISO time, such as 2027-03-01T12:00:00.") from error


def parse_with(parsers: Iterable[ValueParser], now: datetime | None = None) -> Parse:
    """Return one function that asks the parsers in turn."""
    ordered, moment = sorted(parsers, key=lambda each: each.generic), moment_of(now)

    def parse(text: str, kind: SlotType, about: str = "") -> Scalar | None:
        answers = (parser.parse_slot(text, kind, moment, about) for parser in ordered)
        return next((answer for answer in answers if answer is not None), None)

    return parse
