"""The hook for losses that hold a model close to its former self."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from dst_cl.hooks.component import Component
from dst_cl.hooks.signals import Losses, Origin, Taps
from dst_cl.hooks.step import Step


class Distiller(Component, ABC):
    """A loss from the student's and the teacher's taps.

    The teacher is a frozen copy of the tracker, taken after it has grown for the new task and
    before it trains. It reads the student's batch, so the rows and columns of their taps match.
    """

    kind = "distiller"
    requires: frozenset[str] = frozenset()
    """The taps that `losses` cannot do without."""
    optional: frozenset[str] = frozenset()
    """Taps that it also reads where the backbone provides them."""
    needs_teacher: bool = True
    """Without it, `losses` may get no teacher's taps, and takes its targets from `state`."""
    counts_rows_of: Literal["all", "new"] = "all"
    """With "new", `count_rows` is not given the rows of replayed examples."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.state: dict[str, Any] = {}
        """All that it must remember, as tensors and JSON data. The core saves and restores it."""

    @abstractmethod
    def losses(self, student: Taps, teacher: Taps, origin: Origin) -> Losses:
        """Return named, weighted loss terms from the two models' taps, which may have no rows."""

    def count_rows(self, taps: Mapping[str, int]) -> Mapping[str, int] | None:
        """Return each term's count, given the rows of each tap, if that is enough to tell.

        With it, a batch that is split into micro-batches needs no extra passes to count them.
        """
        return None

    def after_step(self, step: Step) -> None:
        """Called with the selected weights, once `step.memory` holds the task just learned."""
