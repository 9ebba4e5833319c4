"""What a pointer works out once about its heads' slots and functions, and then keeps."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from attrs import define, field
from torch import Tensor

from dst_cl import to_device
from dst_cl_contrib.pointer.english.lexicon import ACKNOWLEDGEMENT
from dst_cl_contrib.pointer.network.batches import Question, ask
from dst_cl_contrib.pointer.network.chooser import Chooser, Judges
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.network.matcher import Described, Uttered
from dst_cl_contrib.pointer.network.menu import Menu, Said
from dst_cl_contrib.pointer.network.reader import Queries
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.exported import ExportedReader, fits_graph, hearing
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.words import Words

_Key = tuple[int, tuple[str, ...]]
_MOST_VALUES_OF_A_DEFINITION = 6


@define(eq=False)
class Readers:
    """It serves until a head gains or changes a slot, or the model moves to another device."""

    heads: Sequence[Head]
    encoder: FrozenEncoder
    device: torch.device
    _questions: dict[_Key, Question] = field(factory=dict)
    _readers: dict[_Key, TurnReader] = field(factory=dict)
    _menu: Menu | None = None
    _judges: Judges | None = None
    _hearing: Callable[[Tensor, Tensor], Uttered] | None = None

    def forget_weights(self) -> None:
        self._readers.clear()

    def words(self, system: str, user: str, is_later: bool) -> Words:
        """Return a turn for the chooser. To its encoder, a silent system means a first turn."""
        return self.encoder.words(system or ACKNOWLEDGEMENT * is_later, user)

    def encode(self, system: str, user: str) -> tuple[Words, Tensor]:
        turn = self.encoder.words(system, user)
        return turn, self.encoder.states([turn], self.encoder.for_tracking, self.device)[0]

    def said(self, chooser: Chooser, turn: Words, states: Tensor) -> Said:
        meanings = partial(self.encoder.meanings, turn.user.text, self.device)
        split = len(turn.system)
        return Said(cache(meanings), self.hearing(chooser)(states[:split], states[split:]))

    def hearing(self, chooser: Chooser) -> Callable[[Tensor, Tensor], Uttered]:
        if self._hearing is None:
            width = len(self.encoder.layers) * self.encoder.layer_width
            self._hearing = hearing(chooser.matcher, width)
        return self._hearing

    @torch.inference_mode(False)  # Training uses the questions that tracking has cached.
    def question(self, number: int, slots: tuple[str, ...]) -> Question:
        if (number, slots) not in self._questions:
            own = [self.heads[number].slots[slot] for slot in slots]
            own = own or [Slot(name="")]  # A summary needs no slot, but the reader needs one.
            read = partial(self.encoder.read_text, device=self.device)
            question = ask(own, read, self.encoder.layer_width)
            self._questions[number, slots] = to_device(question, self.device)
        return self._questions[number, slots]

    def queries(self, number: int, slots: tuple[str, ...]) -> Queries:
        return self.heads[number].queries(self.question(number, slots), slots)

    def reader(self, number: int, slots: tuple[str, ...]) -> TurnReader:
        head, key = self.heads[number], (number, slots)
        if not head.name:  # A method may switch the shared head's adapters between two calls.
            return TurnReader(head, self.queries(number, slots))
        if key not in self._readers or not self._readers[key].is_current:
            kind = ExportedReader if fits_graph(head.network) else TurnReader
            self._readers[key] = kind(head, self.queries(number, slots))
        return self._readers[key]

    def menu(self, chooser: Chooser) -> Menu:
        if self._menu is None:
            sums = torch.stack([head.examples for head in self.heads if head.examples is not None])
            self._menu = Menu.of(*self.definitions(chooser), sums)
        return self._menu

    def judges(self, chooser: Chooser) -> Judges:
        if self._judges is None:
            self._judges = chooser.judges()
        return self._judges

    def definitions(self, chooser: Chooser) -> tuple[Described, Tensor]:
        """Return the functions as the matcher reads them, and as `Menu.of` takes their texts."""

        def read(*texts: str) -> Tensor:
            states = [self.encoder.read_text(text, self.device) for text in texts]
            return torch.cat(states).to(self.device)

        described = chooser.matcher.describe(
            [read(head.purpose) for head in self.heads],
            [[read(*slot.texts) for slot in head.slots.values()] for head in self.heads],
        )
        texts = [text for head in self.heads for text in _wordings(head)]
        meanings = torch.stack([self.encoder.text_meaning(text, self.device) for text in texts])
        return described, meanings.unflatten(0, (-1, 3)).to(self.device)


def _wordings(head: Head) -> tuple[str, str, str]:
    """Return a function's purpose, its name, and its purpose with its slots and their values."""
    slots = (
        " ".join(
            (
                slot.name,
                *(slot.listed if slot.kind == "enum" else slot.examples)[
                    :_MOST_VALUES_OF_A_DEFINITION
                ],
            )
        )
        for slot in head.slots.values()
    )
    return head.purpose, head.title, ", ".join([head.purpose, *slots])
