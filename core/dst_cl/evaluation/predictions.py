"""Predicted states, and their JSON Lines file."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen

from dst_cl.data.calls import Call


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
    """This and the rest are as a `Conversation` has them after the turn."""
    function: str | None = field(default=None, kw_only=True, eq=False)
    turn_confidence: float = field(default=0.0, kw_only=True, eq=False)
    calls: Sequence[Call] = field(default=(), kw_only=True, eq=False)

    def to_dict(self) -> dict[str, Any]:
        """Return its line of `predictions.jsonl`."""
        line = {"id": self.id, "task": self.task, "turn": self.turn, "state": dict(self.state)}
        return line | ({"truncated": True} if self.truncated else {})
