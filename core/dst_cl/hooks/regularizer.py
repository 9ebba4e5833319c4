"""The hook for methods that act on parameters and gradients."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from dst_cl.hooks.component import Component
from dst_cl.hooks.step import Step


class Regularizer(Component):
    """Acts on parameters and gradients. Override any of its methods."""

    kind = "regularizer"
    uses_memory: bool = False
    """Whether the memory is its constraint. If so, naming a memory does not turn replay on."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.state: dict[str, Any] = {}
        """All that it must remember, as tensors and JSON data. The core saves and restores it."""

    def before_task(self, step: Step) -> None:
        """Called once the model has grown for a task, before its first update.

        A resumed run calls it again, and then restores `state` from its checkpoint.
        """

    def penalty(self, step: Step) -> Tensor | None:
        """Return a scalar to add to the loss of each update.

        Each `.grad` now holds the gradient of the batch's loss, without any penalty's.
        """
        return None

    def rewrite_gradients(self, step: Step) -> None:
        """Change the `.grad` of `step.parameters`, before clipping. A `.grad` may be None."""

    def after_update(self, step: Step, changes: Mapping[str, Tensor]) -> None:
        """Called with what the optimiser just added to each of `step.parameters`."""

    def after_epoch(self, step: Step) -> None:
        """Called after an epoch's last update, before it is scored on dev."""

    def after_step(self, step: Step) -> None:
        """Called with the selected weights, before the task enters the memory."""
