"""How well a turn fits each function, going by their words alone. A starter trains it.

Shapes: T turns, L words of a turn, F functions, W words of a function, S slots.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from attrs import astuple, frozen
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, silu
from torch.nn.utils.rnn import pad_sequence

from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.words import Words

ACTS = ("opens", "aside", "new", "drop", "several", "gives")
"""What a turn does, whichever function it is about. `gives` is a value, or a change to one."""
MATCH_WIDTH = 128
_LONGEST_PURPOSE = 32
_SHARPNESS = 10.0


@frozen(eq=False)
class Described:
    """Functions as the matcher has read them."""

    purposes: Tensor
    """[F, width]"""
    terms: Tensor
    """[F, W, width]: unit vectors for the words of the name and the description."""
    weights: Tensor
    """[F, W]: how much each of those words counts."""
    slots: Tensor
    """[F, S, width]"""
    absent: Tensor
    """[F, S]: NEVER where a function has no such slot, and otherwise 0."""

    def of(self, functions: NDArray[np.int64]) -> Self:
        rows = torch.from_numpy(functions).to(self.terms.device)
        return type(self)(*(each.index_select(0, rows) for each in astuple(self, recurse=False)))


@frozen(eq=False)
class Uttered:
    """Turns as the matcher has read them."""

    requests: Tensor
    """[T, width]"""
    acts: Tensor
    """[T, acts] of logits."""
    terms: Tensor
    """[T, L, width]: unit vectors for the user's words. Padding repeats the marker."""
    values: Tensor
    """[T, L, width]"""


class Matcher(nn.Module):
    def __init__(self, layer_width: int) -> None:
        super().__init__()
        self.layer_width, width = layer_width, MATCH_WIDTH
        self.words = nn.Linear(layer_width, 2 * width)
        self.terms = nn.Linear(layer_width, width + 1)
        self.summary = nn.Linear(2 * width + layer_width, 2 * width)
        self.meaning = nn.Linear(layer_width, width, bias=False)
        self.decide = nn.Linear(2 * width, width + len(ACTS))
        self.slots = nn.Linear(layer_width, width)
        self.scales = nn.Parameter(torch.tensor([8.0, 8.0, -6.0]))

    def describe(self, purposes: Sequence[Tensor], slots: Sequence[Sequence[Tensor]]) -> Described:
        """Take the states of each function's text, and those of each of its slots' texts."""
        texts = [each[:_LONGEST_PURPOSE, -self.layer_width :].float() for each in purposes]
        words = pad_sequence(texts, batch_first=True)
        terms, weights = self.terms(words).split([MATCH_WIDTH, 1], dim=2)
        weights = (weights[..., 0] + _absent([*map(len, texts)], words)).softmax(dim=1)
        blank = words.new_zeros(self.layer_width)
        means = [[each[:, -self.layer_width :].mean(dim=0) for each in own] for own in slots]
        stacked = pad_sequence([torch.stack(own or [blank]) for own in means], batch_first=True)
        return Described(
            normalize(self.meaning((weights[..., None] * words).sum(dim=1))),
            normalize(terms, dim=2),
            weights,
            self.slots(stacked.float()) * MATCH_WIDTH**-0.5,
            _absent([*map(len, means)], stacked),
        )

    def hear(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Uttered:
        """Take each turn with its states."""
        lengths = torch.tensor([[len(turn.system), len(turn.user)] for turn in turns])
        firsts, steps = (
            lengths.flatten().cumsum(0).view(-1, 2) - lengths,
            torch.arange(int(lengths.max())),
        )
        inside = steps < lengths[..., None]
        every = torch.cat([*states])[:, -self.layer_width :].to(self.scales)
        rows, inside = (firsts[..., None] + steps * inside).to(every.device), inside.to(every)
        said = every[rows[:, 1]]
        mean = (said * inside[:, 1, :, None]).sum(dim=1) / inside[:, 1].sum(dim=1, keepdim=True)
        pooled, values = self.words(every)[rows].chunk(2, dim=3)
        return self._uttered(pooled.amax(dim=2).flatten(1), mean, said, values[:, 1])

    def hear_one(self, system: Tensor, user: Tensor) -> Uttered:
        """Return the same for one turn, which needs no padding, from each speaker's states."""
        every = torch.cat([system, user])[None, :, -self.layer_width :].to(self.scales)
        (pooled, values), split = self.words(every).chunk(2, dim=2), system.shape[0]
        peaks = torch.cat([pooled[:, :split].amax(dim=1), pooled[:, split:].amax(dim=1)], dim=1)
        said = every[:, split:]
        return self._uttered(peaks, said.mean(dim=1), said, values[:, split:])

    def _uttered(self, peaks: Tensor, mean: Tensor, said: Tensor, values: Tensor) -> Uttered:
        summary = silu(self.summary(torch.cat([peaks, mean], dim=1)))
        requests, acts = self.decide(summary).split([MATCH_WIDTH, len(ACTS)], dim=1)
        terms = normalize(self.terms(said)[..., :MATCH_WIDTH], dim=2)
        return Uttered(normalize(requests + self.meaning(mean)), acts, terms, values)

    def forward(self, turns: Uttered, functions: Described) -> tuple[Tensor, Tensor, Tensor]:
        """Return [T, F] of the fit of the wholes and of the words, and [T, F, S] of logits that a
        turn gives a slot a value."""
        wholes = turns.requests @ functions.purposes.T
        nearest = (turns.terms @ functions.terms.flatten(0, 1).T).amax(dim=1)
        words = (nearest.unflatten(1, functions.weights.shape) * functions.weights).sum(dim=2)
        given = (turns.values @ functions.slots.flatten(0, 1).T).amax(dim=1) - 3
        return wholes, words, given.unflatten(1, functions.absent.shape) + functions.absent

    def places(self, turn: Uttered, functions: Described) -> list[float]:
        """Return about where among a turn's words each function is spoken of."""
        cosines = (turn.terms[0] @ functions.terms.mT * functions.weights[:, None]).sum(dim=2)
        shares = (_SHARPNESS * cosines).softmax(dim=1)
        return (shares @ torch.arange(shares.shape[1]).to(shares)).tolist()

    def logits(self, wholes: Tensor, words: Tensor) -> Tensor:
        """Return the log-odds that a turn which opens a request opens one for a function."""
        return self.scales[0] * wholes + self.scales[1] * words + self.scales[2]


def _absent(counts: Sequence[int], like: Tensor) -> Tensor:
    padding = torch.arange(like.shape[1]) >= torch.tensor(counts)[:, None]
    return NEVER * padding.to(like.device)
