"""One live dialogue with a tracker."""

from collections.abc import Callable, Sequence
from typing import Any

from dst_cl.data.files import reading
from dst_cl.data.records import MAX_UTTERANCE, text
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Exchange, Tracked

Track = Callable[[Sequence[Any], Sequence[Exchange]], list[Tracked]]


class Conversation:
    """`Tracker.conversation` opens one. Each thread may have its own, on a shared tracker."""

    def __init__(self, track: Track, carried: Any) -> None:
        self._track = track
        self._last = Tracked(carried, {}, {})

    @property
    def state(self) -> dict[str, str]:
        """The value of each filled slot."""
        return dict(self._last.state)

    @property
    def confidence(self) -> dict[str, float]:
        """From 0 to 1, for each slot of `state`."""
        return dict(self._last.confidence)

    @property
    def truncated(self) -> bool:
        """Whether a length limit of the backbone cut what it read at the last turn."""
        return self._last.truncated

    def feed(self, user: str, *, system: str = "") -> dict[str, str]:
        """Take in what the user said in answer to `system`, and return the new state."""
        return feed_together(self._track, [self], [Exchange(system=system, user=user)])[0]


def feed_together(
    track: Track, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
) -> list[dict[str, str]]:
    """Take each conversation one turn on. If any turn is refused, none of them changes."""
    if not len({*map(id, conversations)}) == len(conversations) == len(exchanges):
        raise InputError("Give each conversation once, and one turn for each.")
    if any(each._track != track for each in conversations):
        raise InputError("A conversation can be fed only by the tracker that opened it.")
    with reading("The turn", "text that can be tracked"):
        checked = [
            Exchange(
                system=text(each.system, "'system'", MAX_UTTERANCE),
                user=text(each.user, "'user'", MAX_UTTERANCE),
            )
            for each in exchanges
        ]
    answers = track([each._last.carried for each in conversations], checked) if checked else []
    for conversation, answer in zip(conversations, answers, strict=True):
        conversation._last = answer
    return [conversation.state for conversation in conversations]
