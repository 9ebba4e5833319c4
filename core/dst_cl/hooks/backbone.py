"""The hook for a dialogue state tracking model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from attrs import field, frozen
from torch import Tensor, nn

from dst_cl.data.dialogues import Dialogue
from dst_cl.data.streams import Scope, Task
from dst_cl.hooks.component import Component
from dst_cl.hooks.signals import Output
from dst_cl.hooks.step import Example, Phase, Step


@frozen(kw_only=True)
class Exchange:
    """A turn without its labels: all that a tracker sees when it predicts."""

    system: str = ""
    user: str
    at: datetime | str | None = None
    """Its time, for `Tracker.feed_many`. No backbone is told it."""


@frozen(kw_only=True)
class Choice:
    """Which functions a turn is about. A function is known by its domain."""

    functions: tuple[str, ...] = ()
    """The main one comes first. With none, the turn has changed no value."""
    confidence: float = 1.0
    """The chance that all of this choice is right."""
    starts: tuple[str, ...] = ()
    """Those whose earlier request has made way for a new one, which began empty."""
    drops: tuple[str, ...] = ()
    """Those whose request the user gave up. The state has none of their values."""
    complete: Mapping[str, float] = field(factory=dict)
    """For each of the functions, the chance that no empty slot should have a value."""


@frozen(eq=False)
class Tracked:
    """What `Backbone.track` gives for one conversation after its latest turn."""

    carried: Any
    """The backbone's own record of the conversation, which it gets back with the next turn."""
    state: Mapping[str, str]
    confidence: Mapping[str, float]
    """From 0 to 1, for each slot of `state`."""
    truncated: bool = False
    choice: Choice | None = None
    """None if the backbone cannot choose. The function then follows from the state's changes."""


class Backbone(Component, nn.Module, ABC):
    """A tracker that can grow.

    The constructor only takes options. Then either `initialize` or `load` builds the modules.
    Whatever training changes must be in `state_dict()`, which the core saves and restores.
    """

    kind = "backbone"
    provides: frozenset[str] = frozenset()
    """The names of the taps that `forward` can give."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Settings that suit this backbone, such as `{"lr": 1e-3}`. Anything else overrides them."""
    defaults_by_trait: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Further settings for a benchmark with one of these `traits`: `{"small": {"epochs": 16}}`."""
    recommended: ClassVar[Mapping[str, Any]] = {}
    """Further settings for a run that names no method and no component: `{"method": ...}`."""
    adjustable: ClassVar[frozenset[str]] = frozenset()
    """The options that may change when a saved model learns more, such as a dropout rate."""

    @classmethod
    def options_for_benchmark(
        cls, options: Mapping[str, Any], domains: frozenset[str], explicit: frozenset[str]
    ) -> Mapping[str, Any]:
        """Return the options for a run that will score `domains`, which the run then records.

        A backbone can drop weights that have seen those domains, or raise `InputError`. `explicit`
        names the options that the user, a preset or a saved model set. `learn` does not call this.
        """
        return options

    @abstractmethod
    def initialize(self) -> None:
        """Build a fresh model, with pretrained weights if it has any."""

    @abstractmethod
    def grow(self, task: Task) -> None:
        """Get ready for a task's slots and functions. Some may be known, and it may have no slots.

        Add parameters under new names, and leave those that exist as they are. `task.train` is
        the only data here. It is empty when the task is known by `task.schema` or by its slots'
        names alone. A task whose dialogues label no slot is learned here alone, with no phases.
        """

    @abstractmethod
    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        """Return the training examples of a labelled dialogue, for the slots of `scope` alone."""

    @abstractmethod
    def collate(self, examples: Sequence[Example]) -> Any:
        """Return a batch for `forward`, on this model's device."""

    @abstractmethod
    def forward(self, batch: Any, taps: frozenset[str] = frozenset()) -> Output:
        """Return the losses of a teacher-forced pass, and at least the `taps` asked for."""

    @abstractmethod
    def start(self, scope: Scope) -> Any:
        """Return what a conversation carries before its first turn."""

    @abstractmethod
    def track(self, carried: Sequence[Any], exchanges: Sequence[Exchange]) -> list[Tracked]:
        """Track the next turn of each conversation, without changing `carried` or the model.

        On a GPU, a run calls it under the same autocast as `forward`.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs, except the weights, into an empty folder."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Rebuild the modules from `folder` alone. The core then loads the weights."""

    def finish(self, carried: Any, function: str) -> Any:
        """Return what a conversation carries once the backend has run a function's latest call.

        A backbone that gives a `Choice` starts the next request for that function empty.
        """
        return carried

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int] | None:
        """Return the count of each loss term and the rows of each tap that `forward` would give.

        With it, a batch that is split into micro-batches needs no extra passes to count them.
        """
        return None

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        """Return the phases of a step, given the usual single one."""
        return [phase]

    def after_step(self, step: Step) -> None:
        """Called when a task's last phase has ended."""

    def slot_vectors(self) -> Mapping[str, Tensor]:
        """Return the learned vector of each slot, if the model has such a thing."""
        return {}

    def pretrained_parameters(self) -> frozenset[str]:
        """Return the names of the parameters that `initialize` took from a pretrained model.

        The others train at `fresh_lr_factor` times the learning rate.
        """
        return frozenset()

    def adapter_sites(self) -> Mapping[str, int]:
        """Return the modules whose output may take a residual adapter: name to output width."""
        return {}
