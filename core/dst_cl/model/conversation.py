"""One live dialogue with a tracker."""

from collections.abc import Callable, Sequence
from typing import Any

from dst_cl.data.files import reading
from dst_cl.data.records import MAX_UTTERANCE, text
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
        with reading("The turn", "text that can be tracked"):
            exchange = Exchange(
                system=text(system, "'system'", MAX_UTTERANCE),
                user=text(user, "'user'", MAX_UTTERANCE),
            )
        (self._last,) = self._track([self._last.carried], [exchange])
        return self.state
