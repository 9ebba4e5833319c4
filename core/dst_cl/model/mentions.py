"""Typing a slot's text once, by the time and the context of the turn that said it."""

from collections.abc import Sequence
from datetime import datetime

from attrs import frozen

from dst_cl.data.schema import Value
from dst_cl.hooks.backbone import Exchange
from dst_cl.hooks.schemas import Context
from dst_cl.model.predictor import Predictor


@frozen
class Mention:
    """One text that a slot has held."""

    text: str
    turn: int
    """The turn whose time it counts from. The first is 1, and 0 is the time before it."""
    exchange: Exchange | None
    """The turn that brought it, or None if a backend set it."""
    value: Value | None = None


def with_mention(
    tracker: Predictor,
    slot: str,
    earlier: Sequence[Mention],
    new: Mention,
    times: Sequence[datetime],
) -> tuple[Mention, ...]:
    """Return a slot's mentions in one request, with `new` typed and added."""
    text, now, described = new.text, times[new.turn], tracker.schema.slot(slot)
    if new.exchange and described.type != "string" and not described.array:
        previous = next((each.value for each in reversed(earlier) if each.value is not None), None)
        context = Context(new.exchange.system, new.exchange.user, previous)
        for parser in tracker.parsers:
            text = parser.complete(text, described.type, now, context)
    value = tracker.typed({slot: text}, now).get(slot) if text else None
    return (*earlier, Mention(new.text, new.turn, new.exchange, value))
