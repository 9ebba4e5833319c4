"""Gradient episodic memory (Lopez-Paz and Ranzato, 2017) and A-GEM (Chaudhry et al., 2019)."""

from collections.abc import Sequence

import torch
from attrs import field, frozen
from attrs.validators import ge, optional
from torch import Tensor

from dst_cl import Dialogue, Regularizer, Step

_COLUMNS_AT_ONCE = 1 << 16
_RANK_TOLERANCE = 1e-12


def project(gradient: Tensor, constraints: Tensor, margin: float = 0.0) -> Tensor:
    """The vector nearest `gradient` [size] that opposes no row of `constraints` [tasks, size].

    That is `gradient + v @ constraints`, where v ≥ `margin` minimises its length. If nothing is
    opposed, `gradient` itself is returned.
    """
    from scipy.optimize import nnls  # It takes half a second to import.

    if not (constraints @ gradient < 0).any():
        return gradient
    # In float64, because nearly parallel constraints leave little of their difference in fp32.
    products = torch.zeros(len(constraints) + 1, len(constraints) + 1, dtype=torch.float64)
    for part in torch.cat([constraints, gradient[None]]).cpu().split(_COLUMNS_AT_ONCE, dim=1):
        products += part.double() @ part.double().T
    gram = products[:-1, :-1]
    opposition = products[:-1, -1] + margin * gram.sum(dim=1)

    # Unit rows put tasks with small and large gradients on one scale; zero rows drop out.
    lengths = gram.diagonal().sqrt()
    scale = torch.where(lengths > 0, 1 / lengths, 0.0)
    values, vectors = torch.linalg.eigh(gram * scale * scale[:, None])
    real = values > _RANK_TOLERANCE
    if not real.any():
        return gradient
    roots, basis = values[real].sqrt(), vectors[:, real].T
    weights, _ = nnls(
        (roots[:, None] * basis).numpy(), (-(basis @ (opposition * scale)) / roots).numpy()
    )
    return gradient + (torch.from_numpy(weights) * scale + margin).to(gradient) @ constraints


class Gem(Regularizer):
    """Project the gradient so that the loss on no old task's memory rises."""

    name = "gem"
    uses_memory = True

    @frozen
    class Options:
        samples: int | None = field(default=None, validator=optional(ge(0)))
        """Stored examples behind each constraint, drawn anew for each update.

        By default, as many as a batch holds. With 0, all of them.
        """
        margin: float = field(default=0.0, validator=ge(0))
        """The least weight of each constraint in a projection. Above 0, it favours old tasks."""

    options: Options

    def constraint_data(self, step: Step) -> Sequence[Sequence[Dialogue]]:
        return list(step.memory.values())

    def rewrite_gradients(self, step: Step) -> None:
        if not (groups := [group for group in self.constraint_data(step) if group]):
            return
        parameters = list(step.parameters.values())
        grads = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        gradient = torch.cat([grad.flatten() for grad in grads])
        constraints = gradient.new_empty(len(groups), len(gradient))
        for row, group in zip(constraints, groups, strict=True):
            examples = step.examples(group)
            count = step.batch_size if self.options.samples is None else self.options.samples
            if 0 < count < len(examples):
                examples = step.rng(self.name).sample(examples, count)
            torch.cat([grad.flatten() for grad in step.gradient(examples).values()], out=row)

        projected = project(gradient, constraints, self.options.margin)
        if projected is not gradient:
            parts = projected.split([each.numel() for each in parameters])
            for parameter, part in zip(parameters, parts, strict=True):
                parameter.grad = part.view_as(parameter)


class AveragedGem(Gem):
    """Project the gradient so that the mean loss on the whole memory does not rise."""

    name = "agem"

    def constraint_data(self, step: Step) -> Sequence[Sequence[Dialogue]]:
        return [[dialogue for dialogues in step.memory.values() for dialogue in dialogues]]
