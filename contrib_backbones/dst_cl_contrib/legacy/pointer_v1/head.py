"""A head: its two halves, its slots, and the values that it can give without a span."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from attrs import frozen
from torch import Tensor, nn

from dst_cl import to_device
from dst_cl_contrib.legacy.pointer_v1.follower import Follower
from dst_cl_contrib.legacy.pointer_v1.reader import Mentions, Question, Reader, Reading
from dst_cl_contrib.pointer.network.reader import Shape

Meanings = Callable[[Sequence[str]], Tensor]


class _Block(nn.Module):
    meanings: Tensor

    def __init__(self, meanings: Tensor, offsets: Tensor) -> None:
        super().__init__()
        self.register_buffer("meanings", meanings)
        self.offsets = nn.Parameter(offsets)


class Table(nn.Module):
    """A vector for each text: the encoder's reading of it, plus a learned offset."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.project = nn.Linear(shape.encoder_width, shape.width)
        self.texts: list[list[str]] = []
        self.blocks = nn.ModuleList()
        self._places: dict[str, int] = {}

    def add(self, texts: Iterable[str], meanings: Meanings, source: "Table | None" = None) -> None:
        """Texts that `source` knows start from its offsets."""
        if not (new := [text for text in dict.fromkeys(texts) if text not in self._places]):
            return
        offsets = torch.randn(len(new), self.project.out_features) * 0.2
        if source is not None and (shared := [text for text in new if text in source._places]):
            offsets[[new.index(text) for text in shared]] = source._rows(shared)[1].detach().cpu()
        self.blocks.append(_Block(meanings(new), offsets).to(self.project.weight.device))
        self._places |= {text: len(self._places) + place for place, text in enumerate(new)}
        self.texts.append(new)

    def forward(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The texts' vectors, and the encoder's readings."""
        if not texts:
            return self.project.weight.T[:0], self.project.weight[:0]
        meanings, offsets = self._rows(texts)
        return self.project(meanings) + offsets * 4, meanings

    def _rows(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        blocks: Any = self.blocks
        meanings = torch.cat([block.meanings for block in blocks])
        places = to_device(torch.tensor([self._places[text] for text in texts]), meanings.device)
        return meanings[places], torch.cat([block.offsets for block in blocks])[places]


@frozen(eq=False)
class Menu:
    """What a head may answer for some of its slots, beside spans."""

    slots: tuple[str, ...]
    values: Mapping[str, int]
    """The column of each listed value, in lower case."""
    lists: Tensor
    """[slots, values]: whether a value is on a slot's list."""


class Head(nn.Module):
    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__()
        self.name = name
        """Its domain. The shared head's is empty."""
        self.lists: dict[str, dict[str, str]] = {}
        """For each slot, the values that no text spelled: from lower case to as written."""
        self.reader = Reader(shape)
        self.follower = Follower(shape.width)
        self.slot_table = Table(shape)
        self.value_table = Table(shape)
        self._menus: dict[tuple[str, ...], Menu] = {}

    def start_from(self, source: "Head") -> None:
        for part in ("reader", "follower", "slot_table.project", "value_table.project"):
            self.get_submodule(part).load_state_dict(source.get_submodule(part).state_dict())

    def grow(
        self, lists: Mapping[str, Iterable[str]], meanings: Meanings, source: "Head | None" = None
    ) -> None:
        for slot, values in lists.items():
            known = self.lists.setdefault(slot, {})
            for value in values:
                known.setdefault(value.lower(), value)
        self._menus.clear()
        listed = (value for known in self.lists.values() for value in known)
        self.slot_table.add(
            map(self._words, lists), meanings, source.slot_table if source else None
        )
        self.value_table.add(listed, meanings, source.value_table if source else None)

    def description(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "lists": {slot: [*known.values()] for slot, known in self.lists.items()},
            "slot_texts": self.slot_table.texts,
            "value_texts": self.value_table.texts,
        }

    def restore(self, description: Mapping[str, Any]) -> None:
        """Take the shape that `description` gives, ready for its weights."""

        def blank(texts: Sequence[str]) -> Tensor:
            return torch.zeros(len(texts), self.reader.shape.encoder_width)

        for table, key in ((self.slot_table, "slot_texts"), (self.value_table, "value_texts")):
            for texts in description[key]:
                table.add(texts, blank)
        self.grow(description["lists"], blank)

    def own(self, slots: Sequence[str]) -> tuple[str, ...]:
        return tuple(slot for slot in slots if slot in self.lists)

    def menu(self, slots: tuple[str, ...]) -> Menu:
        if slots not in self._menus:
            values = dict.fromkeys(value for slot in slots for value in self.lists[slot])
            lists = [[value in self.lists[slot] for value in values] for slot in slots]
            self._menus[slots] = Menu(
                slots,
                {value: column for column, value in enumerate(values)},
                torch.tensor(lists, dtype=torch.bool).view(len(slots), len(values)),
            )
        return self._menus[slots]

    def slot_vectors(self, slots: Sequence[str]) -> Tensor:
        vectors: Tensor = self.slot_table([*map(self._words, slots)])[0]
        return vectors

    def read(self, reading: Reading, menu: Menu) -> Mentions:
        slots = self.slot_vectors(menu.slots)
        values, meanings = self.value_table([*menu.values])
        lists = to_device(menu.lists, slots.device)
        question = Question(slots=slots, values=values, meanings=meanings, lists=lists)
        mentions: Mentions = self.reader(reading, question)
        return mentions

    def _words(self, slot: str) -> str:
        """Without the head's own domain, so that a slot can start from its namesake elsewhere."""
        return slot.removeprefix(f"{self.name}-").replace("_", " ").replace("-", ": ")
