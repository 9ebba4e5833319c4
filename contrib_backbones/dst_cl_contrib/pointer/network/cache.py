"""A cache of the encoder's states."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from threading import Lock
from typing import Protocol, TypeVar

from cachetools import LRUCache
from torch import Tensor


class Keyed(Protocol):
    @property
    def key(self) -> Hashable: ...


T = TypeVar("T", bound=Keyed)


class Cache:
    """Turns' states within a limit of bytes. The one that was used longest ago goes first."""

    def __init__(self, limit: float) -> None:
        self.held: LRUCache[Hashable, Tensor] = LRUCache(limit, attrgetter("nbytes"))
        self._lock = Lock()

    def states(
        self, turns: Sequence[T], read: Callable[[list[T]], Iterable[tuple[T, Tensor]]]
    ) -> list[Tensor]:
        """Return each turn's states. `read` encodes those that are not held."""
        with self._lock:
            keyed = {turn.key: turn for turn in turns}
            found = {key: self.held[key] for key in keyed if key in self.held}
            for turn, states in read([turn for key, turn in keyed.items() if key not in found]):
                found[turn.key] = states
                if states.nbytes <= self.held.maxsize:
                    self.held[turn.key] = states
        return [found[turn.key] for turn in turns]
