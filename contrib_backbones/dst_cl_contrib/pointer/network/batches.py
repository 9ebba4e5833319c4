"""Turns and slots as the tensors that a head reads.

Shapes: N places, U utterances, B dialogues, T turns, S slots, V values of a slot.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from attrs import frozen
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad
from torch.nn.utils.rnn import pad_sequence

from dst_cl import DONTCARE
from dst_cl_contrib.pointer.network.layers import rounded
from dst_cl_contrib.pointer.slots import KINDS, Slot
from dst_cl_contrib.pointer.words import Utterance, Words

GAP = 3
"""Empty places after each turn, so that no convolution reaches from one turn into the next."""
_LONGEST_DESCRIPTION = 24


@frozen(eq=False, kw_only=True)
class Reading:
    """The turns of several dialogues, with their words end to end."""

    states: Tensor
    """[N, encoder width], as the cache holds them."""
    features: Tensor
    """[N, 3]"""
    utterance: Tensor
    """[N]: each place's utterance, counted through all dialogues."""
    real: Tensor
    """[N, 1]: false in the gaps."""
    members: Tensor
    """The places that are no gap."""
    firsts: Tensor
    """[U]: where each utterance begins among `members`."""
    rows: Tensor
    """[U, longest]: each utterance's places, and a gap's at padding."""
    is_word: Tensor
    """[U, longest]: false at the marker and at padding."""
    grid: Tensor
    """[B, 2T]: each dialogue's utterances, and 0 at padding."""

    def by_utterance(self, each: Tensor) -> Tensor:
        """[N, ...] as [U, longest, ...]."""
        return each.index_select(0, self.rows.flatten()).view(*self.rows.shape, *each.shape[1:])

    def peaks(self, each: Tensor) -> Tensor:
        """[N, ...] as [U, ...]: the maximum over each utterance."""
        most = embedding_bag(self.members, each.flatten(1), self.firsts, mode="max")
        return most.view(len(most), *each.shape[1:])

    def total_from_here(self, scores: Tensor) -> Tensor:
        """[U, S, L]: the log-sum-exp of each place's score and the later ones."""
        return scores.flip(2).logcumsumexp(dim=2).flip(2)

    def best_so_far(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """[U, S, L]: the highest of each place's score and the earlier ones, and its place."""
        best, places = scores.cummax(dim=2)
        return best, places


def lay_out(dialogues: Sequence[Sequence[Words]], states: Sequence[Tensor]) -> Reading:
    """`states` are those of the dialogues' turns, in order."""
    # In NumPy, whose calls cost a fraction of PyTorch's.
    turns = [turn for dialogue in dialogues for turn in dialogue]
    lengths = np.array([len(each) for turn in turns for each in turn.utterances])
    spaced = lengths + GAP * (np.arange(len(lengths)) % 2)
    if len(turns) > 1:
        spaced[-1] += rounded(int(spaced.sum())) - spaced.sum()
    firsts, utterance = spaced.cumsum() - spaced, np.arange(len(spaced)).repeat(spaced)
    real = np.arange(len(utterance)) < (firsts + lengths)[utterance]

    features = np.zeros((len(real), 3), np.int64)
    features[real] = np.concatenate([turn.features.numpy() for turn in turns])
    steps = np.arange(lengths.max())
    inside = steps < lengths[:, None]
    counts = np.array([2 * len(dialogue) for dialogue in dialogues])
    places = np.arange(counts.max())
    arrays = {
        "features": features,
        "utterance": utterance,
        "real": real[:, None],
        "members": real.nonzero()[0],
        "firsts": lengths.cumsum() - lengths,
        "rows": np.where(inside, firsts[:, None] + steps, len(utterance) - 1),
        "is_word": inside & (steps > 0),
        "grid": ((counts.cumsum() - counts)[:, None] + places) * (places < counts[:, None]),
    }
    tensors = {name: torch.from_numpy(each) for name, each in arrays.items()}
    # In PyTorch, since a starter trains its encoder through it. Autocast would refuse fp16.
    with torch.autocast("cpu", enabled=False):
        joined = torch.cat([*states])
        spread = joined.new_zeros(len(real), joined.shape[1])
        spread.index_copy_(0, tensors["members"].to(joined.device), joined)
    return Reading(states=spread, **tensors)


@frozen(eq=False, kw_only=True)
class Question:
    """Slots as the frozen encoder reads them. A slot's first value is `dontcare`."""

    slots: tuple[Slot, ...]
    kinds: Tensor
    """[S]"""
    words: Tensor
    """[S, longest, encoder width]: of the name, and then of the description."""
    parts: Tensor
    """[S, 2, longest]: which of those words are the name's, and which the description's."""
    domains: Tensor
    """[S, encoder width]"""
    values: Tensor
    """[S, V, encoder width]: the listed values, and then the examples."""
    listed: Tensor
    """[S, V]: which values may be given."""
    known: Tensor
    """[S, V]: which are listed or examples."""
    spans: Tensor
    """[S]"""
    siblings: Tensor
    """[S, S]: takes the mean over the slots of a domain."""
    probes: Tensor
    """[S * (longest + V + 2), layer width]: unit vectors to compare each word with, padded."""

    def spelled(self, utterances: Sequence[Utterance]) -> Tensor:
        """[U, S, V]: how far an utterance holds a listed value's own words."""
        table = np.zeros((len(utterances), *self.listed.shape), np.float32)
        for row, slot in enumerate(self.slots):
            for place, each in enumerate(utterances if slot.listed else ()):
                found = each.spells(slot.listed, slot.kind == "enum")
                table[place, row, 1 : 1 + len(found)] = found
        return torch.from_numpy(table)


def ask(slots: Sequence[Slot], read: Callable[[str], Tensor], layer_width: int) -> Question:
    names = [read(slot.name)[:_LONGEST_DESCRIPTION] for slot in slots]
    texts = [read(slot.description or slot.name)[:_LONGEST_DESCRIPTION] for slot in slots]
    words = pad_sequence([*map(torch.cat, zip(names, texts, strict=True))], batch_first=True)
    domains = torch.stack([read(slot.domain).mean(dim=0) for slot in slots])
    values = pad_sequence(
        [
            torch.stack([read(each).mean(dim=0) for each in (DONTCARE, *s.listed, *s.examples)])
            for s in slots
        ],
        batch_first=True,
    )

    def before(counts: Sequence[int], width: int) -> Tensor:
        return torch.arange(width) < torch.tensor(counts)[:, None]

    named = before([*map(len, names)], words.shape[1])
    whole = before([len(a) + len(b) for a, b in zip(names, texts, strict=True)], words.shape[1])
    known = before([len(slot.listed) + len(slot.examples) for slot in slots], values.shape[1] - 1)
    same = torch.tensor([[float(a.domain == b.domain) for b in slots] for a in slots])
    probes = torch.cat([words, values, words.sum(dim=1, keepdim=True), domains[:, None]], dim=1)
    probes = normalize(probes[..., :layer_width].flatten(0, 1), dim=1)
    return Question(
        slots=tuple(slots),
        kinds=torch.tensor([KINDS.index(slot.kind) for slot in slots]),
        words=words,
        parts=torch.stack([named, whole & ~named], dim=1),
        domains=domains,
        values=values,
        listed=before([1 + len(slot.listed) for slot in slots], values.shape[1]),
        known=pad(known, (1, 0)),
        spans=torch.tensor([slot.spans for slot in slots]),
        siblings=same / same.sum(dim=1, keepdim=True),
        probes=pad(probes, (0, 0, 0, rounded(len(probes)) - len(probes))),
    )
