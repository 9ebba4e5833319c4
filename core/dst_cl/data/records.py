"""The project's JSON Lines layout: one dialogue a line."""

import json
from collections.abc import Mapping, Sized
from typing import Any

from attrs import evolve

from dst_cl.data.dialogues import SPLITS, Dialogue, Turn, domains_of

MAX_TURNS = 1000
MAX_SLOTS = 1000
MAX_UTTERANCE = 100_000
"""In characters, as is `MAX_NAME`, which is for ids, task names, slot names and values."""
MAX_NAME = 1000

_SPLIT_NAMES = {
    **{name: name for name in ("", *SPLITS)},
    **dict.fromkeys(("val", "valid", "validation"), "dev"),
}


def to_record(dialogue: Dialogue) -> dict[str, Any]:
    """Return a dialogue as a record of JSON Lines, without the fields at their defaults."""
    optional = {
        "task": dialogue.task,
        "split": dialogue.split,
        "unlabelled": [*dialogue.unlabelled],
        "arrays": [*dialogue.arrays],
    }
    record = {"id": dialogue.id, **{key: value for key, value in optional.items() if value}}
    if dialogue.domains != domains_of(dialogue.slots):
        record["domains"] = [*dialogue.domains]
    turns = [
        {"system": turn.system, "user": turn.user}
        | {"state": {slot: [*ways] if ways[1:] else ways[0] for slot, ways in turn.state.items()}}
        | ({} if turn.active is None else {"active": [*turn.active]})
        | ({} if turn.labelled is None else {"labelled": [*turn.labelled]})
        | ({} if turn.function == "" else {"function": turn.function})
        | ({"request": turn.request} if turn.request else {})
        | ({"finished": [*turn.finished]} if turn.finished else {})
        for turn in dialogue.turns
    ]
    return {**record, "turns": turns}


def from_record(record: object, labelled: bool = True) -> Dialogue:
    """Unless `labelled`, states are neither needed nor read."""
    record = members(record, "it")
    turns = record["turns"]
    if not isinstance(turns, list) or not turns:
        raise ValueError("'turns' must be a list of one turn or more")
    _limit(turns, MAX_TURNS, "it", "turns")
    split = text(record.get("split"), "'split'").strip().lower()
    if split not in _SPLIT_NAMES:
        raise ValueError(f"'split' must be train, dev or test, not '{split}'")
    if not (identifier := text(record["id"], "'id'").strip()):
        raise ValueError("'id' is empty")
    dialogue = Dialogue(
        identifier,
        [_turn(members(turn, "a turn"), labelled) for turn in turns],
        task=text(record.get("task"), "'task'").strip(),
        split=_SPLIT_NAMES[split],
        unlabelled=texts(record.get("unlabelled") or [], "'unlabelled'"),
        arrays=texts(record.get("arrays") or [], "'arrays'"),
    )
    _limit(dialogue.slots, MAX_SLOTS, "it", "slots")
    if record.get("domains") is None:
        return dialogue
    return evolve(dialogue, domains=texts(record["domains"], "'domains'"))


def _turn(record: Mapping[str, Any], labelled: bool) -> Turn:
    given = record["state"] if labelled else None
    state: dict[str, tuple[str, ...]] = {}
    for name, value in members({} if given is None else given, "'state'").items():
        if not (slot := text(name, "a slot").strip()) or slot in state:
            raise ValueError(f"the slot '{name}' has no name of its own")
        state[slot] = texts(value, f"the value of '{slot}'")
    active, recorded = record.get("active"), record.get("labelled")
    function = record.get("function", "") if labelled else ""
    request: Any = text(record.get("request"), "'request'") if labelled else ""
    if request not in ("", "new", "drop"):
        raise ValueError(f"'request' must be new or drop, not '{request}'")
    return Turn(
        system=text(record.get("system"), "'system'", MAX_UTTERANCE),
        user=text(record["user"], "'user'", MAX_UTTERANCE),
        state=state,
        active=None if active is None else texts(active, "'active'"),
        labelled=texts(recorded, "'labelled'") if isinstance(recorded, list) else None,
        function=None if function is None else text(function, "'function'").strip(),
        request=request,
        finished=texts(record.get("finished") or [], "'finished'"),
    )


def _limit(things: Sized, most: int, what: str, unit: str) -> None:
    if len(things) > most:
        raise ValueError(f"{what} has {len(things):,} {unit}, and the limit is {most:,}")


def members(value: object, what: str) -> Mapping[str, Any]:
    """Return `value` if it is a JSON object, or raise `ValueError` about `what`."""
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return value


def text(value: object, what: str, longest: int = MAX_NAME) -> str:
    """Return a JSON scalar as the user wrote it; `null` is empty."""
    if isinstance(value, list | dict):
        raise ValueError(f"{what} must be text")
    if value is None:
        return ""
    if isinstance(value, str):
        _limit(value, longest, what, "characters")
        # JSON can spell half a surrogate pair, as where an emoji was cut. No tokenizer takes it.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return json.dumps(value)


def texts(value: object, what: str) -> tuple[str, ...]:
    """Return a list of JSON scalars, or a lone one, as texts."""
    return tuple(text(item, what) for item in (value if isinstance(value, list) else [value]))
