"""What a forward pass gives: loss terms and taps."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from attrs import field, frozen
from torch import Tensor

from dst_cl.hooks.transfer import to_device


@frozen(eq=False)
class Loss:
    """A sum and a count. The core divides, so a batch can be split without changing the result."""

    total: Tensor
    count: int
    weight: float = 1.0

    @classmethod
    def of(cls, rows: Tensor, weight: float = 1.0) -> Self:
        """Return the term `weight` times the mean of `rows`, which is zero if there are none."""
        return cls(rows.float().sum(), rows.numel(), weight)

    @property
    def value(self) -> Tensor:
        """The weighted mean, or zero if the count is."""
        return self.total * (self.weight / max(self.count, 1))


@frozen(eq=False)
class Tap:
    """Rows from inside a model, without padding. Every index tensor has shape [rows]."""

    values: Tensor
    """[rows, width]"""
    example: Tensor
    """Each row's example, by its place in the batch."""
    slot: Tensor = field()
    """Each row's slot, by its place in `slot_names`; -1 for a row about no slot."""
    position: Tensor = field()
    """Tells apart the rows of one example and slot: the decoding step, or the turn."""
    slot_names: tuple[str, ...] = ()

    @slot.default
    def _no_slot(self) -> Tensor:
        return torch.full_like(self.example, -1)

    @position.default
    def _first_position(self) -> Tensor:
        return torch.zeros_like(self.example)

    def of_slots(self, names: frozenset[str]) -> Tensor:
        """Return a mask of the rows about one of these slots, or about none."""
        wanted = [name in names for name in self.slot_names]
        return to_device(torch.tensor([*wanted, True]), self.slot.device)[self.slot]

    def slot_places(self, names: Sequence[str]) -> Tensor:
        """Return [rows]: the place of each row's slot among `names`, or -1."""
        places = {name: place for place, name in enumerate(names)}
        table = torch.tensor([*(places.get(name, -1) for name in self.slot_names), -1])
        return to_device(table, self.slot.device)[self.slot]


Taps = Mapping[str, Tap]
Losses = Mapping[str, Loss]


@frozen(eq=False)
class Output:
    """What `Backbone.forward` returns: named loss terms, and taps."""

    losses: Losses
    taps: Taps = field(factory=dict)
    teacher_batch: Any = None
    """Set it if the pass fed itself tokens other than the batch's, so a teacher gets the same."""


@frozen
class Origin:
    """Where the examples of a batch come from."""

    tasks: tuple[str, ...]
    replayed: tuple[bool, ...]
    """For each example, whether it is old data."""
    old_slots: frozenset[str]
    """The slots known before this step."""
    ids: tuple[str, ...] = ()
    """Each example's identity, as `Step.ids` gives it."""
