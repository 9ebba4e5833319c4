"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

import torch
from attrs import field, frozen
from attrs.validators import ge, le
from torch import Tensor

from dst_cl import Regularizer, Step


class Ewc(Regularizer):
    """Pull each weight back to its old value, as hard as the old tasks depend on it."""

    name = "ewc"

    @frozen
    class Options:
        strength: float = field(default=1e5, validator=ge(0))
        """λ in λ/2 · Σ F (θ - θ*)²."""
        samples: int = field(default=200, validator=ge(0))
        """How many training examples estimate the Fisher. With 0, all do."""
        decay: float = field(default=1.0, validator=[ge(0), le(1)])
        """The weight of the earlier tasks' Fisher in the running sum."""
        per_task: bool = False
        """Keep a Fisher and an anchor for each task, so that the state grows with the stream."""

    options: Options

    def penalty(self, step: Step) -> Tensor | None:
        if not self.options.strength:
            return None
        terms = [
            (anchor["fisher"][name] * (parameter - anchor["weights"][name]).square()).sum()
            for anchor in self.state.get("anchors", [])
            for name, parameter in step.parameters.items()
            if name in anchor["fisher"]  # A parameter that came later is free.
        ]
        return self.options.strength / 2 * torch.stack(terms).sum() if terms else None

    def after_step(self, step: Step) -> None:
        fisher, anchors = self._fisher(step), self.state.get("anchors", [])
        if not self.options.per_task:
            for anchor in anchors:
                for name in fisher.keys() & anchor["fisher"].keys():
                    fisher[name] += self.options.decay * anchor["fisher"][name]
            anchors = []
        weights = {name: each.detach().clone() for name, each in step.parameters.items()}
        self.state["anchors"] = [*anchors, {"fisher": fisher, "weights": weights}]

    def _fisher(self, step: Step) -> dict[str, Tensor]:
        """The mean square of single examples' gradients. A batch's gradient would understate it."""
        examples = step.examples(step.task.train)
        if 0 < self.options.samples < len(examples):
            examples = step.rng(self.name).sample(examples, self.options.samples)
        fisher = {name: torch.zeros_like(each) for name, each in step.parameters.items()}
        for example in examples:
            for name, gradient in step.gradient([example]).items():
                fisher[name].addcmul_(gradient, gradient, value=1 / len(examples))
        return fisher
