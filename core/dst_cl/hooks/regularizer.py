"""The hook for methods that act on parameters and gradients."""

from typing import Any

from torch import Tensor

from dst_cl.hooks.component import Component
from dst_cl.hooks.step import Step


class Regularizer(Component):
    """Override any of the four methods."""

    kind = "regularizer"
    uses_memory: bool = False
    """Whether the memory is its constraint. If so, naming a memory does not turn replay on."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.state: dict[str, Any] = {}
        """All that it must remember, as tensors and JSON data. The core saves and restores it."""

    def penalty(self, step: Step) -> Tensor | None:
        """A scalar to add to the loss of each update."""
        return None

    def rewrite_gradients(self, step: Step) -> None:
        """Change the `.grad` of `step.parameters`, before clipping. A `.grad` may be None."""

    def after_epoch(self, step: Step) -> None:
        pass

    def after_step(self, step: Step) -> None:
        """Called with the selected weights, before the task enters the memory."""
