"""Predicted states, and their JSON Lines file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from dst_cl.data.files import read_records, reading
from dst_cl.data.records import MAX_UTTERANCE, members, text
from dst_cl.errors import InputError


@frozen
class Prediction:
    """The state that a tracker gave after one user turn, counted from 0."""

    id: str
    turn: int
    state: Mapping[str, str]
    task: str = field(default="", kw_only=True)
    truncated: bool = field(default=False, kw_only=True)
    confidence: Mapping[str, float] = field(factory=dict, kw_only=True, eq=False)
    """For each slot of `state`. A file of predictions is read without it."""
    values: Mapping[str, Any] = field(factory=dict, kw_only=True, eq=False)
    """The typed values, which only `dst_cl.predict` works out."""


def prediction_records(predictions: Iterable[Prediction]) -> Iterable[dict[str, object]]:
    return (
        {"id": each.id, "task": each.task, "turn": each.turn, "state": dict(each.state)}
        | ({"truncated": True} if each.truncated else {})
        for each in predictions
    )


def read_predictions(path: Path, encoding: str) -> list[Prediction]:
    predictions = []
    for where, line in read_records(path, encoding):
        with reading(where, "a prediction"):
            record = members(line, "the line")
            if not (turn := text(record["turn"], "'turn'").removesuffix(".0")).isdecimal():
                raise ValueError("'turn' must be a whole number, counted from 0")
            state = {} if record["state"] is None else members(record["state"], "'state'")
            values = {
                slot.strip(): text(value, f"the value of '{slot}'", MAX_UTTERANCE)
                for slot, value in state.items()
            }
            predictions.append(Prediction(text(record["id"], "'id'").strip(), int(turn), values))
    if not predictions:
        raise InputError(f"{path}: holds no predictions.")
    return predictions
