"""Playing a saved conversation again. `Conversation.snapshot` writes it."""

import logging
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dst_cl.data.files import reading
from dst_cl.data.records import members, text, texts
from dst_cl.errors import InputError
from dst_cl.hooks.schemas import moment_of
from dst_cl.model.conversation import Conversation
from dst_cl.model.moments import zoned
from dst_cl.model.predictor import Predictor

logger = logging.getLogger(__name__)


def resumed(tracker: Predictor, snapshot: Mapping[str, Any]) -> Conversation:
    """Return the conversation of a snapshot. What names a lost slot or function is left out."""
    with reading("The snapshot", "a saved conversation"):
        snapshot = members(snapshot, "it")
        turns = [members(turn, "a turn") for turn in snapshot["turns"]]
        said = [(turn["user"], turn.get("system", ""), _time(turn, "at")) for turn in turns]
        actions = [*map(_actions, (snapshot, *turns))]
        now, opened = _time(snapshot, "now"), _time(snapshot, "at")
        domains = tracker.names.current_domains(snapshot.get("domains") or (), tracker.slots)
    conversation = Conversation(tracker, tracker.given(domains), opened or now)
    _act(tracker, conversation, *actions[0])
    conversation.now = now
    for (user, system, at), after in zip(said, actions[1:], strict=True):
        conversation.feed(user, system=system, at=at)
        _act(tracker, conversation, *after)
    return conversation


def _time(place: Mapping[str, Any], key: str) -> datetime | None:
    at, zone = text(place.get(key), f"'{key}'"), text(place.get("zone"), "'zone'")
    return (zoned(at, zone) if zone else moment_of(at)) if at else None


def _actions(
    place: Mapping[str, Any],
) -> tuple[Mapping[str, Any], tuple[str, ...], Mapping[str, Any]]:
    early, late = (members(place.get(key) or {}, f"'{key}'") for key in ("set", "set_after_finish"))
    return early, texts(place.get("finish") or [], "'finish'"), late


def _act(
    tracker: Predictor,
    conversation: Conversation,
    early: Mapping[str, Any],
    finished: tuple[str, ...],
    late: Mapping[str, Any],
) -> None:
    _edit(tracker, conversation, early)
    for name in finished:
        try:
            conversation.finish(name)
        except InputError:
            logger.warning("The model has no function '%s', so its finish is dropped.", name)
    _edit(tracker, conversation, late)


def _edit(tracker: Predictor, conversation: Conversation, edits: Mapping[str, Any]) -> None:
    for name, value in edits.items():
        if (slot := tracker.names.current(name, tracker.slots)) in tracker.slots:
            conversation.set(slot, value)
        else:
            logger.warning("The model has no slot '%s', so its edit is dropped.", name)
