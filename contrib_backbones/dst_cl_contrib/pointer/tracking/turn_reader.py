"""What tracking needs of the reader: each utterance's findings, and its likeliest values."""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import to_device
from dst_cl_contrib.pointer.network.batches import Reading, lay_out
from dst_cl_contrib.pointer.network.follower import Followed, Past
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.reader import NEVER, Findings, Queries
from dst_cl_contrib.pointer.words import Words

OFFERS = 2


@frozen(eq=False)
class Read:
    findings: Findings
    gist: Tensor
    """[U, borrowing width]"""
    chances: Sequence[Sequence[Sequence[float]]]
    """[U, S, offers]"""
    picks: Sequence[Sequence[Sequence[Sequence[int]]]]
    """[U, S, offers, 2]: a span's first and last place, or -1 and the column of a listed value."""


def read_turns(
    network: Network, reading: Reading, queries: Queries, spelled: Tensor
) -> tuple[Tensor, ...]:
    """Return the evidence, vectors and likeness of `Findings`, and then the rest of `Read`."""
    reading, mentions = network.read(reading, queries, spelled)
    best, firsts = reading.best_so_far(mentions.starts)
    scores, picks = torch.cat([mentions.listed, best + mentions.ends], 2).topk(OFFERS, dim=2)
    last = picks - mentions.listed.shape[2]
    first = firsts.gather(2, last.clamp_min(0)).masked_fill(last < 0, -1)
    chances = (scores - mentions.evidence[..., None]).exp() * (scores > NEVER / 2)
    picks = torch.stack([first, last.where(last >= 0, picks)], dim=3)
    gist = network.follower.borrower.gist(reading)
    return mentions.evidence, mentions.vectors, mentions.likeness, gist, chances, picks


class TurnReader:
    """A head, asked about fixed slots."""

    def __init__(self, head: Head, queries: Queries) -> None:
        self.network, self.queries = head.network, queries
        self._versions = [
            (each, each._version) for each in (*head.offsets, *self.network.parameters())
        ]

    @property
    def is_current(self) -> bool:
        """Whether the head's weights are as they were when this was made."""
        return all(each._version == version for each, version in self._versions)

    def __call__(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Read:
        evidence, vectors, likeness, gist, chances, picks = self._read(turns, states)
        findings = Findings(evidence=evidence, vectors=vectors, likeness=likeness)
        return Read(findings, gist, chances.tolist(), picks.tolist())

    def follow(self, read: Read, grid: Tensor, own: Tensor | None, past: Past) -> Followed:
        """Take dialogues through the turns that have been read, as `Follower.forward` does."""
        question = self.queries.question
        return self.network.follower(read.findings, grid, question, own, read.gist, past)  # type: ignore[no-any-return]

    def _read(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Sequence[Tensor]:
        queries = self.queries
        spelled = queries.question.spelled([part for turn in turns for part in turn.utterances])
        reading, spelled = to_device((lay_out([turns], states), spelled), queries.slots.device)
        return read_turns(self.network, reading, queries, spelled)
