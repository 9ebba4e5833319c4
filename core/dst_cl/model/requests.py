"""One request for a function, and the `Call` that it amounts to."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from attrs import evolve, field, frozen

from dst_cl.data.calls import Call
from dst_cl.data.dialogues import DONTCARE, domain_of, normalized
from dst_cl.data.schema import Schema, Value
from dst_cl.model.mentions import Mention, with_mention
from dst_cl.model.predictor import Predictor

_UNTYPED = 0.1
"""The most confidence in a text that has no typed value: the user said more than the call has."""


@frozen(eq=False)
class Request:
    function: str
    chosen: float | None = None
    """The chance that this function is wanted. None while it has only what a backend set."""
    complete: float = 1.0
    confidence: Mapping[str, float] = field(factory=dict)
    """For each slot that it fills."""
    mentions: Mapping[str, tuple[Mention, ...]] = field(factory=dict)
    """What each slot has held, oldest first."""
    ended: Literal["done", "dropped"] | None = None

    @property
    def state(self) -> dict[str, str]:
        return {slot: self.mentions[slot][-1].text for slot in self.confidence}

    @property
    def values(self) -> dict[str, Value]:
        typed = ((slot, self.mentions[slot][-1].value) for slot in self.confidence)
        return {slot: value for slot, value in typed if value is not None}

    def chance(self, slot: str) -> float:
        """Return the chance that the call has a filled slot right."""
        last = self.mentions[slot][-1]
        is_lost = last.value is None and normalized(last.text) != DONTCARE
        return min(self.confidence[slot], _UNTYPED if is_lost else 1.0)

    def call(self, schema: Schema) -> Call:
        # Slots that have no domain make a function that is named after their task.
        domain, values = next(map(domain_of, self.mentions), self.function), self.values
        missing = schema.missing(domain, values)
        chances = (self.chosen or 0.0, self.complete, *map(self.chance, self.confidence))
        return Call(
            name=schema.function_name(self.function),
            arguments=schema.arguments(domain, values),
            missing=missing,
            status=self.ended or ("open" if missing else "ready"),
            confidence=math.prod(chances),
        )

    def with_mentions(
        self, tracker: Predictor, new: Mapping[str, Mention], times: Sequence[datetime]
    ) -> "Request":
        typed = {
            slot: with_mention(tracker, slot, self.mentions.get(slot, ()), mention, times)
            for slot, mention in new.items()
        }
        return evolve(self, mentions={**self.mentions, **typed})

    def retyped(self, tracker: Predictor, times: Sequence[datetime]) -> "Request":
        mentions: dict[str, tuple[Mention, ...]] = {}
        for slot, held in self.mentions.items():
            for each in held:
                mentions[slot] = with_mention(tracker, slot, mentions.get(slot, ()), each, times)
        return evolve(self, mentions=mentions)
