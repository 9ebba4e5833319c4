"""Task skill localization and consolidation (Feng et al., 2024). A skill unit is one tensor."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from attrs import field, frozen
from attrs.validators import ge, le, lt
from torch import Tensor

from dst_cl import Regularizer, Step

logger = logging.getLogger(__name__)


def _rescaled(scores: Mapping[str, float]) -> dict[str, float]:
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {name: (score - low) / (high - low or 1) for name, score in scores.items()}


def _important(scores: Mapping[str, float], quantile: float) -> set[str]:
    values = torch.tensor([*scores.values()] or [0], dtype=torch.float64)
    threshold = values.quantile(quantile).item()
    return {name for name, score in scores.items() if score > threshold}


class Tasl(Regularizer):
    """After each task, merge every tensor with its old self, by which tasks it matters to."""

    name = "tasl"

    @frozen
    class Options:
        smoothing: float = field(default=0.85, validator=[ge(0), lt(1)])
        """The past's share in the moving averages of sensitivity and of its uncertainty."""
        quantile: float = field(default=0.8, validator=[ge(0), le(1)])
        """A tensor is important if its score is above this quantile of all tensors' scores."""
        old_share: float = field(default=0.7, validator=[ge(0), le(1)])
        """Of a tensor that is important both in the past and now, and of the running scores."""

    options: Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._old: dict[str, Tensor] = {}
        """Not in `state`, since a resumed run calls `before_task` with the same weights again."""

    def before_task(self, step: Step) -> None:
        scored = self.state.get("scores", {})
        self._old = {n: p.detach().clone() for n, p in step.parameters.items() if n in scored}
        self.state["averages"] = {}

    @torch.no_grad()
    def penalty(self, step: Step) -> None:
        """It adds nothing to the loss. This is where `.grad` holds the batch's own gradient."""
        averages, share = self.state["averages"], 1 - self.options.smoothing
        for name, weight in step.parameters.items():
            if weight.grad is not None:
                if name not in averages:
                    averages[name] = [torch.zeros_like(weight), torch.zeros_like(weight)]
                sensitivity, uncertainty = averages[name]
                now = (weight * weight.grad).abs_()
                sensitivity.lerp_(now, share)
                uncertainty.lerp_(now.sub_(sensitivity).abs_(), share)

    @torch.no_grad()
    def after_step(self, step: Step) -> None:
        if (averages := self.state.pop("averages", None)) is None:
            logger.warning(
                "tasl did not see '%s' learned, so it cannot protect it.", step.task.name
            )
            return
        new = _rescaled({name: (a * b).mean().item() for name, (a, b) in averages.items()})
        past, share = self.state.get("scores", {}), self.options.old_share
        before, now = (_important(scores, self.options.quantile) for scores in (past, new))
        shares = {(True, True): share, (True, False): 1.0, (False, True): 0.0, (False, False): 0.5}
        parameters = step.parameters
        for name, old in self._old.items():  # A tensor that no earlier task trained stays as it is.
            parameters[name].lerp_(old, shares[name in before, name in now])
        running = {n: share * past.get(n, 0) + (1 - share) * new.get(n, 0) for n in past | new}
        self.state["scores"], self._old = _rescaled(running), {}
