"""A batch's gradient: the same whether the batch is whole, in parts, or on several processes."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from attrs import evolve
from torch import Tensor, nn

from dst_cl.hooks.signals import Losses
from dst_cl.hooks.step import Example
from dst_cl.training.batches import in_batches
from dst_cl.training.processes import ProcessGroup


def total(losses: Losses) -> Tensor:
    return torch.stack([term.value for term in losses.values()]).sum()


def forward_backward(
    examples: Sequence[Example],
    losses_of: Callable[[Sequence[Example]], Losses],
    parameters: Sequence[nn.Parameter],
    ranks: ProcessGroup,
    at_once: int,
) -> dict[str, Tensor]:
    """Set each `.grad` from the whole batch, and return each loss term's value over it.

    A term is divided by its count in the whole batch, which must be known before the first
    backward pass. So all parts but one are first counted in a pass that keeps no graph.
    """
    for parameter in parameters:
        parameter.grad = None
    parts = in_batches(ranks.shard(examples), at_once or len(examples))
    with torch.no_grad():
        tallies = [_tally(losses_of(part)) for part in parts[1:]]
    losses = losses_of(parts[0]) if parts else {}
    counts: Counter[str] = Counter()
    for own in ranks.all_gather([_tally(losses), *tallies]):
        for tally in own:
            counts.update(tally)

    values = {name: torch.zeros((), device=parameters[0].device) for name in counts}
    for place, part in enumerate(parts):
        losses = losses_of(part) if place else losses
        shares = {name: evolve(term, count=counts[name]) for name, term in losses.items()}
        if shares and (loss := total(shares)).requires_grad:
            loss.backward()
        for name, term in shares.items():
            values[name] += term.value.detach()

    # A parameter that no process used keeps no gradient, so the optimiser leaves it alone.
    used = ranks.all_gather([parameter.grad is not None for parameter in parameters])
    gradients = []
    for parameter, *uses in zip(parameters, *used, strict=True):
        if any(uses):
            own_part = parameter.grad
            parameter.grad = (
                torch.zeros_like(parameter) if own_part is None else own_part.to_dense()
            )
            gradients.append(parameter.grad)
    ranks.all_reduce([*gradients, *values.values()])
    return values


def _tally(losses: Losses) -> dict[str, int]:
    return {name: term.count for name, term in losses.items()}
