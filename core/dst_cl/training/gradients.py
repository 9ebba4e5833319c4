"""A batch's gradient: the same whether the batch is whole, in parts, or on several processes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from attrs import evolve
from torch import Tensor, nn

from dst_cl.hooks.signals import Losses
from dst_cl.hooks.step import Example
from dst_cl.training.batches import in_batches
from dst_cl.training.processes import ProcessGroup

Counts = Mapping[str, int]


def total(losses: Losses) -> Tensor:
    return torch.stack([term.value for term in losses.values()]).sum()


def forward_backward(
    examples: Sequence[Example],
    losses_of: Callable[[Sequence[Example]], Losses],
    count_rows: Callable[[Sequence[Example]], Counts | None],
    parameters: Sequence[nn.Parameter],
    ranks: ProcessGroup,
    micro_batch_size: int,
) -> dict[str, Tensor]:
    """Set each `.grad` from the whole batch, and return each loss term's value over it.

    A term is divided by its count in the whole batch, which must be known before the first
    backward pass. With micro-batches, `count_rows` gives it. Where that returns None, all parts but
    one are first counted in a pass that keeps no graph.
    """
    size = micro_batch_size or len(examples)
    parts = in_batches(ranks.shard(examples), size)

    def summed(own: Iterable[Counts]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for shard in ranks.all_gather([*own]):
            for part in shard:
                counts.update(part)
        return counts

    def accumulate(counts: Counts, first: Losses | None) -> tuple[dict[str, Tensor], list[Counts]]:
        for parameter in parameters:
            parameter.grad = None
        values: dict[str, Tensor] = {}
        found = []
        for place, part in enumerate(parts):
            losses = losses_of(part) if place or first is None else first
            found.append(_counts(losses))
            shares = {
                name: evolve(term, count=counts.get(name, 0)) for name, term in losses.items()
            }
            if shares and (loss := total(shares)).requires_grad:
                loss.backward()
            for name, term in shares.items():
                values[name] = values.get(name, 0) + term.value.detach()
        return values, found

    declared = count_rows(examples) if len(examples) > size * ranks.size else None
    if declared is None:
        with torch.no_grad():
            later = [_counts(losses_of(part)) for part in parts[1:]]
        first = losses_of(parts[0]) if parts else {}
        counts = summed([_counts(first), *later])
        values, _ = accumulate(counts, first)
    else:
        values, found = accumulate(declared, None)
        counts = summed(found)
        # A subclass may have added a term that the counts it inherited do not know.
        if any(declared.get(name, 0) != count for name, count in counts.items()):
            values, _ = accumulate(counts, None)

    zero = parameters[0].new_zeros((), dtype=torch.float)
    values = {name: zero + values.get(name, 0) for name in counts}
    ranks.all_reduce([*_gradients_in_use(parameters, ranks), *values.values()])
    return values


def _counts(losses: Losses) -> Counts:
    return {name: term.count for name, term in losses.items()}


def _gradients_in_use(parameters: Sequence[nn.Parameter], ranks: ProcessGroup) -> list[Tensor]:
    """A parameter that no process used keeps no gradient, so the optimiser leaves it alone."""
    used = ranks.all_gather([parameter.grad is not None for parameter in parameters])
    gradients = []
    for parameter, *uses in zip(parameters, *used, strict=True):
        if any(uses):
            own = parameter.grad
            parameter.grad = torch.zeros_like(parameter) if own is None else own.to_dense()
            gradients.append(parameter.grad)
    return gradients
