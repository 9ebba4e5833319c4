"""The first half of a head: what each utterance, on its own, says of each slot.

Shapes: N tokens, U utterances, B dialogues, T turns, S slots, V listed values, W span lengths.
"""

import torch
from attrs import evolve, frozen
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, normalize, pad, softplus

from dst_cl_contrib.legacy.pointer_v1.tokens import CASES, INITIALS, KINDS
from dst_cl_contrib.pointer.network.reader import Shape

NEVER = -1e4
"""A score that rules something out. Infinity would give NaN where everything is ruled out."""

_PRIOR = -5.0
"""Of each span and listed value, against "nothing" at zero: most utterances give no value."""
_LIKENESS = 6.0
# Both keep a head from knowing its few training values by heart.
_NOISE = 0.4
_WORD_DROPOUT = 0.1
# The middle and the spread of the character codes: all, digits, capitals, small letters.
_ALPHABETS = ((80, 30), (53, 4), (77, 10), (109, 10))


@frozen(eq=False, kw_only=True)
class Reading:
    """The turns of several dialogues, with their tokens end to end."""

    states: Tensor
    """[N, encoder width], as the cache holds them."""
    initials: Tensor
    """[N], as are `kinds` and `cases`."""
    kinds: Tensor
    cases: Tensor
    utterance: Tensor
    """[N]: each token's utterance, counted through all dialogues."""
    spans: Tensor
    """[N, W]: whether a value may start at a token and have each length."""
    rows: Tensor
    """[U, longest]: each utterance's tokens, and -1 at padding."""
    grid: Tensor
    """[B, 2T]: each dialogue's utterances, and 0 at padding."""

    def by_utterance(self, each: Tensor, padding: float) -> Tensor:
        """[N, X] as [U, longest, X]."""
        extended = pad(each, (0, 0, 1, 0), value=padding)
        return extended.index_select(0, self.rows.flatten() + 1).view(
            *self.rows.shape, each.shape[1]
        )


@frozen(eq=False, kw_only=True)
class Question:
    slots: Tensor
    """[S, width]"""
    values: Tensor
    """[V, width]"""
    meanings: Tensor
    """[V, encoder width]: the encoder's own reading of each value."""
    lists: Tensor
    """[S, V]: whether a value is on a slot's list."""


@frozen(eq=False, kw_only=True)
class Mentions:
    spans: Tensor
    """[N, W, S]: the score of each span as a slot's value."""
    listed: Tensor
    """[U, S, V]: the score of each listed value."""
    evidence: Tensor
    """[U, S]: the log-sum-exp of both."""
    vectors: Tensor
    """[U, S, width]"""
    summary: Tensor
    """[U, width]"""


class Convolution(nn.Module):
    """A residual convolution over three tokens, which stops at the ends of a turn."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, width)

    def forward(self, tokens: Tensor, turn: Tensor) -> Tensor:
        normed, reach = self.norm(tokens), self.reach
        together = (turn[reach:] == turn[:-reach])[:, None]
        before = pad(normed[:-reach] * together, (0, 0, reach, 0))
        after = pad(normed[reach:] * together, (0, 0, 0, reach))
        return tokens + gelu(self.mix(torch.cat([before, normed, after], dim=1)))


class Reader(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.project = nn.Linear(shape.encoder_width, width)
        self.initials = nn.Embedding(INITIALS, width)
        self.kinds = nn.Embedding(KINDS, width)
        self.cases = nn.Embedding(CASES * KINDS, width)
        self.near, self.far = Convolution(width, 1), Convolution(width, 2)
        self.context = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, 2 * width))
        self.token_norm = nn.LayerNorm(width)
        self.queries = nn.Linear(width, 4 * width)
        self.summarize = nn.Linear(width, 1)
        self.peak_norm = nn.LayerNorm(width)
        self.pooled = nn.Linear(width, width)
        self.partner = nn.Linear(width, width)
        self.general = nn.Linear(width, width)
        self.mention_norm = nn.LayerNorm(width)
        self.listing = nn.Linear(width, width)
        self.likeness = nn.Parameter(torch.ones(2))
        self.strength = nn.Linear(2, width)
        self.spelling = nn.Linear(len(_ALPHABETS), width)
        self.others = nn.Linear(width, width)
        for table in (self.initials, self.kinds):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, reading: Reading, question: Question) -> Mentions:
        slots, width = question.slots, self.shape.width
        reading = evolve(reading, states=reading.states.float())
        tokens = self._tokens(reading)
        queries = self.queries(slots).view(-1, width) * width**-0.5
        scores = (tokens @ queries.T).float().view(len(tokens), len(slots), 4)
        start, end, inside, attention = scores.unbind(2)

        def windows(each: Tensor) -> Tensor:
            longest = reading.spans.shape[1]
            return pad(each, (0, 0, 0, longest - 1)).unfold(0, longest, 1).transpose(1, 2)

        spans = start[:, None] + windows(end) + windows(inside).cumsum(dim=1) + _PRIOR
        spans = spans.masked_fill(~reading.spans[..., None], NEVER)
        starts = reading.by_utterance(spans.logsumexp(dim=1), NEVER)

        attention = torch.cat([self.summarize(tokens).float(), attention], dim=1)
        weights = reading.by_utterance(attention, NEVER).softmax(dim=1).transpose(1, 2)
        rows = reading.by_utterance(tokens, NEVER)
        pooled = weights @ rows  # The weights of padding are exactly zero.
        summary = pooled[:, 0] + self.peak_norm(rows.max(dim=1).values)
        vectors = self.pooled(pooled[:, 1:]) + self.general(summary)[:, None] + slots
        # "Any is fine" is about whichever slot the other speaker brought up.
        partners = pooled[:, 1:].unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        vectors = gelu(self.mention_norm(vectors + self.partner(partners)))
        listed = self._listed(reading, question, vectors, weights[:, 1:])

        of_lists = pad(listed, (0, 1), value=NEVER).logsumexp(dim=2)
        both = torch.stack([starts.logsumexp(dim=1), of_lists], dim=2)
        evidence = both.logsumexp(dim=2)
        # How the value begins, so that a later turn can tell another value from the same one.
        shares = (starts - softplus(evidence)[:, None]).exp().detach().transpose(1, 2)
        begins = shares @ reading.by_utterance(_alphabet_places(reading.initials), 0.0)
        vectors = vectors + self.strength((both / 4).tanh()) + self.spelling(begins)
        vectors = vectors + self.others(vectors.sum(dim=1, keepdim=True) / max(len(slots), 1))
        vectors = dropout(vectors, self.shape.dropout, self.training)
        return Mentions(
            spans=spans, listed=listed, evidence=evidence, vectors=vectors, summary=summary
        )

    def _tokens(self, reading: Reading) -> Tensor:
        """[N, width]: each token, in the light of its neighbours and of its whole turn."""
        turn, width = reading.utterance // 2, self.shape.width
        tokens = self._projected(reading) + self.initials(reading.initials)
        tokens = tokens + self.kinds(reading.kinds)
        tokens = tokens + 0.7 * self.cases(reading.cases * KINDS + reading.kinds)
        tokens = self.near(tokens, turn)
        peaks = reading.by_utterance(tokens, NEVER).max(dim=1).values.view(-1, 2 * width)
        tokens = tokens + self.context(peaks).view(-1, width).index_select(0, reading.utterance)
        normed: Tensor = self.token_norm(self.far(tokens, turn))
        return normed

    def _projected(self, reading: Reading) -> Tensor:
        states, noisy = reading.states, self.training and self.shape.dropout > 0
        if noisy:
            # On a CPU, a random number for each token and feature would cost as much as the head.
            # So the noise is one sliding row, and a turn's tokens share a dropout mask.
            count, width = states.shape
            noise = torch.randn(count + width - 1, device=states.device).unfold(0, width, 1)
            masks = dropout(states.new_ones(len(reading.rows) // 2, width), self.shape.dropout)
            states = states.add(noise, alpha=_NOISE) * masks.index_select(0, reading.utterance // 2)
        tokens: Tensor = self.project(states)
        return tokens * (torch.rand_like(states[:, :1]) > _WORD_DROPOUT) if noisy else tokens

    def _listed(
        self, reading: Reading, question: Question, vectors: Tensor, weights: Tensor
    ) -> Tensor:
        """A learned match, plus the encoder's own likeness, which needs no examples of a value."""
        learned = (self.listing(vectors) @ question.values.T).float() * self.shape.width**-0.5
        words, meanings = (
            normalize(each[:, : self.shape.layer_width], dim=1)
            for each in (reading.states, question.meanings)
        )
        alike = reading.by_utterance(words @ meanings.T, 0.0)
        attended, anywhere = weights @ alike, alike.amax(dim=1)[:, None] - 0.5
        likeness = self.likeness[0] * attended + self.likeness[1] * anywhere
        listed: Tensor = learned + _LIKENESS * likeness + _PRIOR
        return listed.masked_fill(~question.lists, NEVER)


def _alphabet_places(initials: Tensor) -> Tensor:
    places = [(initials - middle) / spread for middle, spread in _ALPHABETS]
    return torch.stack(places, dim=1).clamp(-1.5, 1.5)
