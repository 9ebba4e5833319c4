"""The hooks that compose the others: methods, presets and default choices."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import Component
from dst_cl.hooks.step import Phase, Step


class Method(Component):
    """A named composition. A run's own choices replace its parts one by one."""

    kind = "method"
    memory: ClassVar[str | None] = None
    replay: ClassVar[bool | None] = None
    """With None, a memory is replayed unless a regularizer uses it as a constraint."""
    distill: ClassVar[tuple[str, ...]] = ()
    regularizer: ClassVar[tuple[str, ...]] = ()
    transform: ClassVar[tuple[str, ...]] = ()
    """These come after the transforms that the run or its `--from` model names."""
    requires: frozenset[str] = frozenset()
    """The taps that the method itself reads."""
    uses_memory: bool = False
    """Whether the method itself cannot work without a memory."""
    needs_old_data: bool = False
    """Asks for `Step.old_data`, which a method that learns continually does not have."""

    def wrap(self, backbone: Backbone) -> Backbone:
        """Return a backbone around the given one, or that one changed in place.

        The given one is not yet initialized or loaded.
        """
        return backbone

    def phases(self, step: Step, phases: Sequence[Phase]) -> Sequence[Phase]:
        """Return the phases to train in, given those that the backbone asks for."""
        return phases


class Preset(Component, ABC):
    """Named settings. They override defaults, and a config file or a flag overrides them."""

    kind = "preset"

    @abstractmethod
    def settings(self, backbone: str, benchmark: str) -> Mapping[str, Any]:
        """Return the settings for a run of the backbone and the benchmark with these names."""


class Defaults(Component):
    """What a run uses where it names nothing. The core itself knows no component."""

    kind = "defaults"
    name = "defaults"
    backbone: ClassVar[str]
    benchmark: ClassVar[str]
    data_benchmark: ClassVar[str]
    """The benchmark of a run that gives `--data` alone."""
