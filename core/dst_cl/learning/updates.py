"""One update: the losses of every component, the gradient rewrites, and the optimiser's step."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from attrs import frozen
from torch import Tensor

from dst_cl.config.recipe import Recipe
from dst_cl.config.settings import Settings
from dst_cl.errors import TrainingError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.signals import Losses
from dst_cl.hooks.step import Example, Interlude
from dst_cl.learning.gradients import backpropagate
from dst_cl.learning.step import TrackerStep
from dst_cl.learning.teacher import Teacher


@frozen
class Updater:
    backbone: Backbone
    teacher: Teacher | None
    recipe: Recipe
    step: TrackerStep
    settings: Settings

    def update(
        self,
        optimizer: torch.optim.Optimizer,
        examples: Sequence[Example],
        replayed: frozenset[Example],
        interlude: Interlude | None = None,
    ) -> float:
        """Take one step on a batch, and return its loss."""
        step, regularizers, clip = self.step, self.recipe.regularizers, self.settings.clip
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        losses_of = partial(self._losses, replayed=replayed, interlude=interlude)
        at_once = self.settings.micro_batch_size
        terms = backpropagate(examples, losses_of, parameters, step.ranks, at_once)
        for regularizer in regularizers:
            if (penalty := regularizer.penalty(step)) is not None:
                terms[regularizer.name] = penalty.detach()
                if penalty.requires_grad:
                    penalty.backward()
        if regularizers:
            self._finite(terms, parameters[0].new_zeros(()))  # No rewrite has to cope with NaN.
        for regularizer in regularizers:
            regularizer.rewrite_gradients(step)
        gradients = [each.grad for each in parameters if each.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients).to(parameters[0].device)
        loss, length = self._finite(terms, norm)
        if 0 < clip < length:
            torch.nn.utils.clip_grads_with_norm_(parameters, clip, norm)
        optimizer.step()
        return loss

    def _losses(
        self, examples: Sequence[Example], replayed: frozenset[Example], interlude: Interlude | None
    ) -> Losses:
        batch, origin = self.backbone.collate(examples), self.step.origin(examples, replayed)
        if interlude is not None:
            with self.step.compute.autocast():
                output = self.backbone(batch, interlude.taps)
            return interlude.losses(output.taps, origin)
        with self.step.compute.autocast():
            student = self.backbone(batch, self.teacher.taps if self.teacher else frozenset())
            losses = dict(student.losses)
            if self.teacher is None:
                return losses
            teacher = self.teacher.taps_for(examples, batch, student)
        for distiller in self.recipe.distillers:
            terms = distiller.losses(student.taps, teacher, origin)
            losses |= {f"{distiller.name}/{name}": term for name, term in terms.items()}
        return losses

    def _finite(self, terms: Mapping[str, Tensor], norm: Tensor) -> tuple[float, float]:
        """The loss and the gradient's norm, read in one wait for the device."""
        *values, length = torch.stack([*terms.values(), norm]).tolist()
        if math.isfinite(sum(values) + length):
            return sum(values), length
        names = [name for name, each in zip(terms, values, strict=True) if not math.isfinite(each)]
        what = f"The loss ({', '.join(names)})" if names else "The gradient"
        raise TrainingError(
            f"{what} is not finite on task '{self.step.task.name}', so training stopped before "
            "the update. Try a lower --lr, or --set precision=fp32."
        )
