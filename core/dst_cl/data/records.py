"""The project's JSON Lines layout: one dialogue a line."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl.data.dialogues import SPLITS, Dialogue, Turn
from dst_cl.data.files import read_json_lines, reading

_SPLIT_NAMES = {
    **{name: name for name in ("", *SPLITS)},
    **dict.fromkeys(("val", "valid", "validation"), "dev"),
}


def read_dialogues(path: str | os.PathLike[str]) -> Iterator[Dialogue]:
    """The dialogues of a JSON Lines file, one at a time."""
    for where, record in read_json_lines(Path(path)):
        with reading(where, "a dialogue"):
            dialogue = from_record(record)
        yield dialogue


def to_record(dialogue: Dialogue) -> dict[str, Any]:
    turns = [
        {"system": turn.system, "user": turn.user}
        | {"state": {slot: list(spellings) for slot, spellings in turn.state.items()}}
        | ({} if turn.active is None else {"active": list(turn.active)})
        for turn in dialogue.turns
    ]
    return {
        "id": dialogue.id,
        "task": dialogue.task,
        "split": dialogue.split,
        "domains": list(dialogue.domains),
        "turns": turns,
    }


def from_record(record: object) -> Dialogue:
    record = members(record, "the line")
    turns = record["turns"]
    if not isinstance(turns, list) or not turns:
        raise ValueError("'turns' must be a list of one turn or more")
    split = text(record.get("split"), "'split'").strip().lower()
    if split not in _SPLIT_NAMES:
        raise ValueError(f"'split' must be train, dev or test, not '{split}'")
    if not (identifier := text(record["id"], "'id'").strip()):
        raise ValueError("'id' is empty")
    dialogue = Dialogue(
        identifier,
        [_turn(members(turn, "a turn")) for turn in turns],
        task=text(record.get("task"), "'task'").strip(),
        split=_SPLIT_NAMES[split],
    )
    if record.get("domains") is None:
        return dialogue
    return evolve(dialogue, domains=_texts(record["domains"], "'domains'"))


def _turn(record: Mapping[str, Any]) -> Turn:
    state = {} if record["state"] is None else members(record["state"], "'state'")
    active = record.get("active")
    return Turn(
        system=text(record.get("system"), "'system'"),
        user=text(record["user"], "'user'"),
        state={
            text(slot, "a slot").strip(): _texts(value, f"the value of '{slot}'")
            for slot, value in state.items()
        },
        active=None if active is None else _texts(active, "'active'"),
    )


def members(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return value


def text(value: object, what: str) -> str:
    """A JSON scalar as the user wrote it; `null` is empty."""
    if isinstance(value, list | dict):
        raise ValueError(f"{what} must be text")
    if value is None:
        return ""
    if isinstance(value, str):
        value.encode()  # JSON can spell half a surrogate pair, which no tokenizer takes.
        return value
    return json.dumps(value)


def _texts(value: object, what: str) -> tuple[str, ...]:
    return tuple(text(item, what) for item in (value if isinstance(value, list) else [value]))
