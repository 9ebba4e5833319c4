"""A head: the network that tracks any slot, and the slots that are its own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from attrs import asdict, evolve
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.batches import Question, Reading
from dst_cl_contrib.pointer.network.follower import Follower
from dst_cl_contrib.pointer.network.reader import Mentions, Queries, Reader, Shape, SlotEncoder
from dst_cl_contrib.pointer.slots import Slot

_OFFSET_GAIN = 4
"""Lets what is particular to a slot move faster than the weights that all slots share."""


class Network(nn.Module):
    """Nothing in it belongs to one slot or domain, so a starter is just such a network."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.slot_encoder = SlotEncoder(shape)
        self.reader = Reader(shape)
        self.follower = Follower(shape)

    def read(self, reading: Reading, queries: Queries, spelled: Tensor) -> tuple[Reading, Mentions]:
        """Also gives the reading with its states in the precision of the pass."""
        device = reading.states.device.type
        low = torch.is_autocast_enabled(device)
        states = reading.states.to(torch.get_autocast_dtype(device) if low else torch.float32)
        reading = evolve(reading, states=states)
        return reading, self.reader(reading, queries, spelled)


class Head(nn.Module):
    network: Network
    examples: Tensor | None
    """The chooser's sums over its function's turns, if the model has a chooser."""

    def __init__(self, name: str, shape: Shape, starter: Network | None = None) -> None:
        """It borrows the `starter`, and has no copy of its own until it is to learn."""
        super().__init__()
        self.name = name
        """Its domain. The shared head's is empty."""
        self.purpose = ""
        """Its function's name and description."""
        self.slots: dict[str, Slot] = {}
        self.companions: set[str] = set()
        """The heads whose turns it has met in its own dialogues, and has learned to hear."""
        self.pretrained = starter is not None
        """Whether it comes from a starter, and so needs only gentle training."""
        self.trained = False
        if starter is None:
            self.network = Network(shape)
        else:
            vars(self)["network"] = starter  # Not as a module, so that it is saved only once.
        self.register_buffer("examples", None)
        self.offsets = nn.ParameterList()
        self.framing: nn.Linear | None = None
        """Only a head that has met framed states has one."""
        self._width = shape.width

    @property
    def borrows(self) -> bool:
        return "network" in vars(self)

    @property
    def title(self) -> str:
        """Its function's name in plain words."""
        return self.purpose.partition(". ")[0]

    def own_network(self) -> None:
        if self.borrows:
            starter = vars(self).pop("network")
            self.network = Network(starter.reader.shape).to(starter.follower.distance.device)
            self.network.load_state_dict(starter.state_dict())

    def learn_framing(self) -> None:
        if self.framing is None:
            self.framing = nn.Linear(self._width, 1).to(self.network.follower.distance.device)

    def hides(self, features: Tensor, question: Question) -> Tensor:
        """[B, S, T] of logits that a framed state leaves out a slot's domain."""
        assert self.framing is not None
        with torch.autocast(features.device.type, enabled=False):
            logits: Tensor = question.siblings @ self.framing(features.float())[..., 0]
        return logits * _OFFSET_GAIN

    def grow(self, slots: Mapping[str, Slot]) -> None:
        device = self.network.follower.distance.device
        for _ in slots.keys() - self.slots.keys():
            spread = 0.0 if self.pretrained else 0.2
            self.offsets.append(nn.Parameter((torch.randn(self._width) * spread).to(device)))
        self.slots |= slots

    @torch.no_grad()
    def start_from(self, source: "Head") -> None:
        """Its slots start from their namesakes."""
        self.network.load_state_dict(source.network.state_dict())
        known = dict(
            zip((slot.name for slot in source.slots.values()), source.offsets, strict=True)
        )
        for slot, offset in zip(self.slots.values(), self.offsets, strict=True):
            offset.copy_(known.get(slot.name, offset))

    def own(self, slots: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(self.slots.__contains__, slots))

    def described(self, slots: Iterable[str]) -> list[Slot]:
        return [self.slots[slot] for slot in self.own(slots)]

    def queries(self, question: Question, slots: Sequence[str]) -> Queries:
        offsets = dict(zip(self.slots, self.offsets, strict=True))
        stacked = torch.stack([offsets[slot] for slot in slots]) if slots else torch.zeros(())
        queries: Queries = self.network.slot_encoder(question, stacked * _OFFSET_GAIN)
        return queries

    def description(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "purpose": self.purpose,
            "borrows": self.borrows,
            "slots": [[name, asdict(slot)] for name, slot in self.slots.items()],
            "companions": sorted(self.companions),
            "pretrained": self.pretrained,
            "trained": self.trained,
            "framing": self.framing is not None,
        }

    def restore(self, description: Mapping[str, Any]) -> None:
        """Take the shape that `description` gives, ready for its weights."""
        self.purpose = description["purpose"]
        self.companions = {*description["companions"]}
        self.pretrained, self.trained = description["pretrained"], description["trained"]
        if description["framing"]:
            self.learn_framing()
        self.grow({name: Slot.restore(slot) for name, slot in description["slots"]})
