"""The hook for changing a built model, such as by adding LoRA or adapters."""

from abc import ABC, abstractmethod

from torch import Tensor

from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import Component


class Transform(Component, ABC):
    """Changes a backbone whose modules exist. Transforms stack, in the order that they are named.

    One may join a saved model, and stays in it from then on. To open a model, the core builds the
    backbone, repeats the calls below, and then loads the weights. So a transform keeps all of its
    state in the backbone's `state_dict()`, and touches only modules that `initialize` builds.
    """

    kind = "transform"

    @abstractmethod
    def apply(self, backbone: Backbone) -> Backbone | None:
        """Change `backbone` in place and return None, or return a backbone around it.

        Predictions must stay as they were. A wrapper's `save` only calls the inner one's.
        """

    def grow(self, backbone: Backbone) -> None:
        """Add parameters for a new task, after the backbone's own `grow`."""

    def penalty(self, backbone: Backbone) -> Tensor | None:
        """Return a scalar to add to the loss of each update, for the parameters that it added."""
        return None
