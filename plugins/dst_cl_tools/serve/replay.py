"""A request's conversation, as far as it has been tracked."""

from datetime import datetime

from attrs import define

from dst_cl import Conversation, Exchange
from dst_cl_tools.serve.cache import Prefix
from dst_cl_tools.serve.messages import Answer, ShownCall, Transcript
from dst_cl_tools.serve.models import Model


@define(eq=False)
class Replay:
    model: Model
    transcript: Transcript
    prefixes: list[Prefix]
    times: list[datetime]
    """The time before the first turn, and then each turn's."""
    history: list[Conversation]
    """The empty conversation, and then the one after each turn that is done, before its actions.

    Other requests share them, and may have had other times.
    """

    @property
    def done(self) -> int:
        return len(self.history) - 1

    @property
    def remaining(self) -> int:
        return len(self.transcript.turns) - self.done

    @property
    def next_exchange(self) -> Exchange:
        turn = self.transcript.turns[self.done]
        return Exchange(system=turn.system or "", user=turn.user, at=self.times[self.done + 1])

    def after(self, turns: int) -> Conversation:
        """Return a copy of the conversation after so many turns and the actions that follow."""
        conversation = self.history[turns].fork()
        actions = self.transcript.turns[turns - 1] if turns else self.transcript
        actions.apply(self.model.tracker, conversation)
        return conversation

    def typed_after(self, turns: int) -> Conversation:
        """Return the same, with its values typed by this request's times."""
        return self.after(turns).retimed(self.times[: turns + 1])

    def answer(self) -> Answer:
        """Return what `/v1/track` says once all turns are done."""
        conversation = self.typed_after(self.done)
        state, before = conversation.state, self.after(self.done - 1).state if self.done else {}
        return Answer(
            state=state,
            values=conversation.values,
            confidence=conversation.confidence,
            changed=sorted(slot for slot in state | before if state.get(slot) != before.get(slot)),
            truncated=conversation.truncated,
            function=conversation.function,
            turn_confidence=conversation.turn_confidence,
            calls=[ShownCall(**call.to_dict()) for call in conversation.calls],
            model=self.model.digest,
        )
