"""MultiWOZ (Budzianowski et al., 2018): TRADE's layout, the original, and that of version 2.2."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from attrs import evolve, frozen

from dst_cl import (
    DONTCARE,
    Dialogue,
    Format,
    Source,
    Turn,
    domain_of,
    read_json,
    read_lines,
    reading,
)
from dst_cl.data import SPLITS
from dst_cl_plugins.formats.speakers import is_user, utterance

logger = logging.getLogger(__name__)

_NAMES = {
    "attraction": "area, name, type",
    "hotel": "area, book day, book people, book stay, internet, name, parking, pricerange, stars, "
    "type",
    "restaurant": "area, book day, book people, book time, food, name, pricerange",
    "taxi": "arriveby, departure, destination, leaveat",
    "train": "arriveby, book people, day, departure, destination, leaveat",
}
SLOTS = {
    domain: tuple(f"{domain}-{name}" for name in names.split(", "))
    for domain, names in _NAMES.items()
}
"""The 30 slots that the literature tracks, as TRADE's files spell them."""

_DONTCARE_SPELLINGS = {"dontcare", "dont care", "don't care", "do n't care", "do not care"}
_LIST_FILES = {"dev": "valListFile", "test": "testListFile"}


def _letters(slot: str) -> str:
    return re.sub(r"[\W_]|semi", "", slot.lower())


_BY_LETTERS = {_letters(slot): slot for slots in SLOTS.values() for slot in slots}


def canonical_slot(spelling: str) -> str | None:
    """`hotel-price range` and `hotel-semi-pricerange` are one slot. None if it is not tracked."""
    return _BY_LETTERS.get(_letters(spelling))


def dialogue_of(identifier: str, turns: Iterable[Turn], split: str) -> Dialogue:
    """Its task is the domains that ever hold a value."""
    dialogue = Dialogue(identifier, turns, split=split)
    return evolve(dialogue, task="-".join(sorted({domain_of(slot) for slot in dialogue.slots})))


def _spellings(slot: str, value: Any) -> list[str]:
    """Version 2.2 lists a value's spellings, also when it is converted to data.json."""
    listed = value if isinstance(value, list) else [value]
    if any(isinstance(each, list | dict) for each in listed):
        raise ValueError(f"the value of {slot} is neither a text nor a list of texts")
    return [str(each).lower() for each in listed if each is not None]


class _Layout(Format):
    former_defaults: ClassVar[Mapping[str, Any]] = {"as_in_papers": True}

    @frozen
    class Options:
        as_in_papers: bool = False
        """Read the 30 slots alone, and `a|b` as one value. Otherwise it is two spellings."""

    options: Options

    def _state(self, pairs: Iterable[tuple[str, Any]]) -> dict[str, list[str]]:
        """A slot that comes twice has two accepted spellings."""
        as_in_papers = self.options.as_in_papers
        state: dict[str, list[str]] = {}
        for name, value in pairs:
            slot = canonical_slot(name)
            if slot is None and as_in_papers:
                continue
            spellings = _spellings(name, value)
            if not as_in_papers:
                spellings = [part for each in spellings for part in each.split("|")]
            state.setdefault(slot or name.lower(), []).extend(
                DONTCARE if each in _DONTCARE_SPELLINGS else each
                for each in map(str.strip, spellings)
                if each != "not mentioned"
            )
        return state


class TradeLayout(_Layout):
    """MultiWOZ as TRADE prepares it: train_dials.json, dev_dials.json and test_dials.json."""

    name = "multiwoz-trade"

    def recognizes(self, path: Path) -> bool:
        return any((path / f"{split}_dials.json").is_file() for split in SPLITS)

    def read(self, source: Source) -> Iterable[Dialogue]:
        for split in source.splits:
            if (file := source.existing_path() / f"{split}_dials.json").exists():
                records = read_json(file, source.encoding)
                with reading(file, "MultiWOZ in TRADE's layout"):
                    for record in records:
                        turns = map(self._turn, record["dialogue"])
                        yield dialogue_of(record["dialogue_idx"], turns, split)

    def _turn(self, record: Any) -> Turn:
        state = self._state(pair for belief in record["belief_state"] for pair in belief["slots"])
        return Turn(
            system=utterance(record["system_transcript"]),
            user=utterance(record["transcript"]),
            state=state,
        )


class OriginalLayout(_Layout):
    """MultiWOZ as published: data.json, with valListFile and testListFile."""

    name = "multiwoz-original"

    def recognizes(self, path: Path) -> bool:
        folder = path.parent if path.name == "data.json" else path
        return (folder / "data.json").is_file() and any(folder.glob("*ListFile.*"))

    def read(self, source: Source) -> Iterable[Dialogue]:
        path = source.existing_path()
        file = path if path.is_file() else path / "data.json"
        listed = {name: split for split in _LIST_FILES for name in self._list(file.parent, split)}
        records = read_json(file, source.encoding)
        with reading(file, "MultiWOZ's data.json"):
            if absent := sorted(listed.keys() - records.keys()):
                logger.warning(
                    "%s lacks %d of the dialogues that the list files name, such as %s.",
                    *(file, len(absent), absent[0]),
                )
            for name, record in records.items():
                if (split := listed.get(name, "train")) in source.splits:
                    yield dialogue_of(name, self._turns(record["log"]), split)

    @staticmethod
    def _list(folder: Path, split: str) -> list[str]:
        """Version 2.0 names these files .json, though they are plain text there too."""
        stem = _LIST_FILES[split]
        file = min(folder.glob(f"{stem}.*"), default=folder / f"{stem}.txt")
        names = [name for line in read_lines(file) for name in line.split()]
        if not names:
            logger.warning("%s is empty, so no dialogue is marked as %s.", file, split)
        return names

    def _turns(self, log: Any) -> Iterator[Turn]:
        """The state after a user's turn is stored with the system's answer."""
        system = ""
        for user, answer in zip(log[::2], log[1::2], strict=False):
            if not (isinstance(user["text"], str) and isinstance(answer["text"], str)):
                raise ValueError("the 'text' of a turn is not a string")
            state = self._state(
                (f"{domain}-{name}" if section == "semi" else f"{domain}-{section} {name}", value)
                for domain, sections in answer["metadata"].items()
                for section, values in sections.items()
                for name, value in values.items()
                if name != "booked"
            )
            yield Turn(system=system.strip(), user=user["text"].strip(), state=state)
            system = answer["text"]


class Version22(_Layout):
    """MultiWOZ 2.2 (Zang et al., 2020): schema.json, and the folders train, dev and test."""

    name = "multiwoz-2.2"

    def recognizes(self, path: Path) -> bool:
        return (path / "schema.json").is_file() and any(path.glob("*/dialogues_*.json"))

    def read(self, source: Source) -> Iterable[Dialogue]:
        for split in source.splits:
            for file in sorted((source.existing_path() / split).glob("dialogues_*.json")):
                records = read_json(file, source.encoding)
                with reading(file, "a file of MultiWOZ 2.2 dialogues"):
                    for record in records:
                        yield dialogue_of(
                            record["dialogue_id"], self._turns(record["turns"]), split
                        )

    def _turns(self, records: Any) -> Iterator[Turn]:
        system = ""
        for record in records:
            if not is_user(record["speaker"]):
                system = utterance(record["utterance"])
                continue
            state = self._state(
                pair for frame in record["frames"] for pair in frame["state"]["slot_values"].items()
            )
            yield Turn(system=system, user=utterance(record["utterance"]), state=state)
