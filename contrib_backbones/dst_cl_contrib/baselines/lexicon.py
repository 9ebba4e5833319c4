"""Words and their vectors, which grow task by task, and batches of texts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import embedding

from dst_cl import domain_of
from dst_cl_plugins.toolkit import Text, padded, word_text

UNKNOWN, START, END = range(3)
MARKS = ("<start>", "<end>")

Ids = tuple[int, ...]


def spoken(name: str) -> str:
    """A slot's or a domain's name with spaces between its words."""
    return name.replace("_", " ").replace("-", " ")


def short_name(slot: str) -> str:
    return spoken(slot.removeprefix(f"{domain_of(slot)}-"))


class Lexicon(nn.Module):
    """A word that no task has brought has the zero vector."""

    def __init__(self, width: int, trainable: bool) -> None:
        super().__init__()
        self.width, self.trainable = width, trainable
        # Each growth adds a block of rows under a new name, so old ones can be held or frozen.
        self.blocks = nn.ParameterList()
        self.block_words: list[list[str]] = []
        self._ids: dict[str, int] = {}

    def add(self, words: Iterable[str], vectors_of: Callable[[Sequence[str]], Tensor]) -> None:
        if new := [word for word in dict.fromkeys(words) if word not in self._ids]:
            self._ids |= {word: place for place, word in enumerate(new, len(self._ids) + 1)}
            self.block_words.append(new)
            self.blocks.append(nn.Parameter(vectors_of(new), requires_grad=self.trainable))

    def text(self, string: str) -> Text:
        return word_text(string, lambda word: self._ids.get(word, UNKNOWN))

    def marked(self, string: str, max_words: int) -> tuple[Ids, bool]:
        """The string's last words between the two marks, and whether any was cut."""
        ids = self.text(string).ids
        return (START, *ids[-max_words:], END), len(ids) > max_words

    def forward(self, ids: Tensor) -> Tensor:
        return embedding(ids, torch.cat([self.blocks[0].new_zeros(1, self.width), *self.blocks]))

    def bags(self, ids: Tensor) -> Tensor:
        """[terms, words], padded with `UNKNOWN`, to each term's sum of word vectors."""
        vectors: Tensor = self(ids)
        return vectors.sum(dim=1)

    def terms(self, strings: Sequence[str]) -> Tensor:
        """The ids that `bags` takes."""
        return padded([self.text(string).ids for string in strings], UNKNOWN)


@frozen(eq=False, kw_only=True)
class Texts:
    """Padded rows of at least one word, and the order in which an LSTM reads them."""

    ids: Tensor
    """[rows, length], as is `mask`, which is false at padding."""
    mask: Tensor
    orders: Tensor
    """[2 directions, words]: places in `ids.flatten()`, step by step and the longest row first."""
    step_sizes: list[int]
    """How many rows are still being read at each step."""

    @classmethod
    def of(cls, rows: Sequence[Ids]) -> Self:
        ids, lengths = padded(rows, UNKNOWN), torch.tensor([*map(len, rows)])
        mask = torch.arange(ids.shape[1]) < lengths[:, None]
        longest_first = lengths.argsort(descending=True, stable=True)
        step, rank = mask[longest_first].T.nonzero(as_tuple=True)
        row = longest_first[rank]
        orders = row * ids.shape[1] + torch.stack([step, lengths[row] - 1 - step])
        return cls(ids=ids, mask=mask, orders=orders, step_sizes=mask.sum(dim=0).tolist())

    @classmethod
    def distinct(cls, rows: Sequence[Ids]) -> tuple[Self, Tensor]:
        """Each row once, and the place among those of every row."""
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        return cls.of([*places]), torch.tensor([places[row] for row in rows])
