"""One update: the losses of every component, the gradient rewrites, and the optimiser's step."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from attrs import frozen
from torch import Tensor

from dst_cl.config.recipe import Recipe
from dst_cl.errors import TrainingError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.signals import Loss, Origin
from dst_cl.hooks.step import Example, Interlude
from dst_cl.learning.step import TrackerStep, total


def teacher_from(backbone: Backbone) -> Backbone:
    return copy.deepcopy(backbone).requires_grad_(False).eval()


@frozen
class Updater:
    backbone: Backbone
    teacher: Backbone | None
    recipe: Recipe
    step: TrackerStep
    clip: float

    def update(
        self,
        optimizer: torch.optim.Optimizer,
        examples: Sequence[Example],
        origin: Origin,
        interlude: Interlude | None = None,
    ) -> float:
        """Take one step on a batch, and return its loss."""
        batch = self.backbone.collate(examples)
        if interlude is None:
            losses = self.losses(batch, origin)
        else:
            with self.step.compute.autocast():
                output = self.backbone(batch, interlude.taps)
            losses = dict(interlude.losses(output.taps, origin))
        for regularizer in self.recipe.regularizers:
            if (penalty := regularizer.penalty(self.step)) is not None:
                losses[regularizer.name] = Loss(penalty, 1)

        loss = total(losses)
        optimizer.zero_grad()
        if loss.requires_grad:
            loss.backward()
        self._stop_unless_finite(loss, losses)
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        for parameter in parameters:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()
        for regularizer in self.recipe.regularizers:
            regularizer.rewrite_gradients(self.step)
        norm = torch.nn.utils.clip_grad_norm_(parameters, self.clip or torch.inf)
        self._stop_unless_finite(norm, losses)
        optimizer.step()
        return loss.item()

    def losses(self, batch: Any, origin: Origin) -> dict[str, Loss]:
        distillers = self.recipe.distillers if self.teacher is not None else ()
        taps = self.backbone.provides & {
            tap for distiller in distillers for tap in distiller.requires | distiller.optional
        }
        with self.step.compute.autocast():
            student = self.backbone(batch, taps)
            losses = dict(student.losses)
            if self.teacher is None:
                return losses
            with torch.no_grad():
                fed = batch if student.teacher_batch is None else student.teacher_batch
                teacher = self.teacher(fed, taps)
        for distiller in distillers:
            terms = distiller.losses(student.taps, teacher.taps, origin)
            losses |= {f"{distiller.name}/{name}": term for name, term in terms.items()}
        return losses

    def _stop_unless_finite(self, number: Tensor, losses: dict[str, Loss]) -> None:
        if number.isfinite():
            return
        terms = [name for name, term in losses.items() if not term.value.isfinite()]
        what = f"The loss ({', '.join(terms)})" if terms else "The gradient"
        raise TrainingError(
            f"{what} is not finite on task '{self.step.task.name}', so training stopped before "
            "the update. Try a lower --lr, or --set precision=fp32."
        )
