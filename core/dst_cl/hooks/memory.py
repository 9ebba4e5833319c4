"""The hook for choosing which dialogues to remember."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from random import Random

from attrs import frozen
from torch import Tensor

from dst_cl.data.dialogues import Dialogue
from dst_cl.hooks.component import Component


@frozen(kw_only=True)
class Candidates:
    """The training dialogues of the task just learned, as the tracker now sees them."""

    dialogues: Sequence[Dialogue]
    rng: Random
    vectors: Callable[[str], Tensor]
    """From a tap's name to [dialogues, width]: the mean of each dialogue's rows."""
    slot_vectors: Callable[[str], Tensor]
    """The same for each slot of the task's own domains: [dialogues, slots, width]."""


class MemoryPolicy(Component, ABC):
    """Ranks dialogues. The core owns storage, quotas and shrinking."""

    kind = "memory"
    requires: frozenset[str] = frozenset()
    """The taps that `rank` reads."""

    @abstractmethod
    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        """Return at least `quota` distinct places in `candidates.dialogues`, best first.

        `quota` is between 1 and the number of candidates. Later steps drop from the end.
        """
