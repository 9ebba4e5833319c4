"""What components may see of the step being learned, and how they may shape it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from attrs import frozen
from torch import Tensor, nn

from dst_cl.data.dialogues import Dialogue
from dst_cl.data.streams import Task
from dst_cl.hooks.signals import Losses, Origin, Taps


@frozen(eq=False)
class Example:
    """A backbone's unit of training: a turn, or a whole dialogue."""

    content: Any
    length: int = 0
    """Examples of like length are batched together."""
    turns: int = 1
    truncated: int = 0
    """How many of its turns lost text or a value's end to a length limit."""


class Step(ABC):
    """A narrow view of learning one task. It holds no dev, test or future data."""

    task: Task
    memory: Mapping[str, tuple[Dialogue, ...]]
    """The stored dialogues of each earlier task, best first."""
    old_data: tuple[Dialogue, ...]
    """All earlier training data. Empty unless the method declares `needs_old_data`."""
    batch_size: int
    provides: frozenset[str] = frozenset()
    """The taps that the backbone can give."""

    @property
    @abstractmethod
    def parameters(self) -> Mapping[str, nn.Parameter]:
        """The parameters that train now, by name."""

    @abstractmethod
    def rng(self, name: str) -> Random:
        """Return the random stream of the component `name`. It repeats exactly on a resumed run."""

    @abstractmethod
    def examples(self, dialogues: Sequence[Dialogue]) -> list[Example]:
        """Return the backbone's examples of these dialogues, which are encoded once in a step."""

    @abstractmethod
    def gradient(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        """Return the backbone's loss gradient for each of `parameters`, with dropout off.

        It leaves every `.grad` as it was.
        """

    @abstractmethod
    def vectors(self, dialogues: Sequence[Dialogue], tap: str) -> Tensor:
        """Return [dialogues, width]: the mean of each dialogue's rows of a tap, on the CPU."""

    @abstractmethod
    def preview_memory(self) -> tuple[Dialogue, ...]:
        """Return the dialogues of this task that the memory would keep if the step ended now."""

    @abstractmethod
    def ids(self, examples: Sequence[Example]) -> tuple[str, ...]:
        """Return each example's name, which holds in later steps, processes and saved models."""

    @abstractmethod
    def taps(self, examples: Sequence[Example], names: frozenset[str]) -> list[Taps]:
        """Return each example's own rows of these taps, with dropout off and on the CPU."""


@frozen(kw_only=True)
class Interlude:
    """One pass after each epoch of a phase, with a loss of its own in place of the usual ones."""

    dialogues: Sequence[Dialogue]
    taps: frozenset[str]
    losses: Callable[[Taps, Origin], Losses]
    before_epoch: Callable[[], None] | None = None
    """Called before the epoch that it follows, to fix its targets."""


@frozen(kw_only=True)
class Phase:
    """A stretch of training with its own optimiser. The core runs a step's phases in order."""

    name: str = "train"
    dialogues: Sequence[Dialogue]
    epochs: int
    replay: Sequence[Dialogue] = ()
    replay_share: float = 0.0
    """The share of an epoch drawn from `replay`. With 0, each of its examples is seen once."""
    trains: frozenset[str] | None = None
    """The names of the parameters to train. None is all that require a gradient."""
    before_epoch: Callable[[], None] | None = None
    """A resumed run skips finished epochs, so this must not rely on its earlier calls."""
    interlude: Interlude | None = None
    lr_factor: float = 1.0
    """Scales the learning rate, as for weights that need only gentle training."""
    min_updates_factor: float = 1.0
    """Scales the setting `min_updates` likewise."""
    select: bool = True
    """Whether to end on the epoch that scores best on dev, or on the last."""
