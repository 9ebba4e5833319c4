"""Synaptic Intelligence (Zenke et al., 2017)."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from attrs import field, frozen
from attrs.validators import ge, gt
from torch import Tensor

from dst_cl import Regularizer, Step

logger = logging.getLogger(__name__)


class SynapticIntelligence(Regularizer):
    """Pull each weight back to its old value, as hard as its moves lowered the old tasks' loss."""

    name = "si"

    @frozen
    class Options:
        strength: float = field(default=1.0, validator=ge(0))
        """c in c · Σ Ω (θ - θ*)²."""
        damping: float = field(default=1e-3, validator=gt(0))
        """ξ in Ω = ω / (Δ² + ξ), which bounds the importance of a weight that barely moved."""

    options: Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._gradients: dict[str, Tensor] = {}

    def before_task(self, step: Step) -> None:
        self.state["paths"] = {}

    def penalty(self, step: Step) -> Tensor | None:
        parameters, anchors = step.parameters, self.state.get("anchors", {})
        # Copies, because penalties, projections and clipping then change `.grad` in place.
        self._gradients = {n: p.grad.clone() for n, p in parameters.items() if p.grad is not None}
        terms = [
            (anchor["importance"] * (parameters[name] - anchor["weights"]).square()).sum()
            for name, anchor in anchors.items()
            if name in parameters and self.options.strength
        ]
        return self.options.strength * torch.stack(terms).sum() if terms else None

    def after_update(self, step: Step, changes: Mapping[str, Tensor]) -> None:
        """The real change is measured, because AdamW's is not the rate times the gradient."""
        paths = self.state["paths"]
        for name, change in changes.items():
            if name not in paths:
                paths[name] = {"gain": torch.zeros_like(change), "moved": torch.zeros_like(change)}
            paths[name]["moved"] += change
            if (gradient := self._gradients.pop(name, None)) is not None:
                paths[name]["gain"].addcmul_(gradient, change, value=-1)

    def after_step(self, step: Step) -> None:
        if (paths := self.state.pop("paths", None)) is None:
            logger.warning("si did not see '%s' learned, so it cannot protect it.", step.task.name)
            return
        anchors, parameters = self.state.setdefault("anchors", {}), step.parameters
        for name, path in paths.items():
            # A negative importance would reward a weight without bound for moving away.
            importance = path["gain"].clamp_min(0) / (path["moved"].square() + self.options.damping)
            if name in anchors:
                importance += anchors[name]["importance"]
            anchors[name] = {"importance": importance, "weights": parameters[name].detach().clone()}
