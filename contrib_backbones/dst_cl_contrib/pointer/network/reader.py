"""The first half of a head: what each utterance says of each slot.

A slot is known by its name, description, type and values alone, so one reader serves any schema.
Shapes: N places, U utterances, L places of an utterance, S slots, V values of a slot.
"""

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize, pad, silu, softplus

from dst_cl_contrib.pointer.network.batches import GAP, Question, Reading
from dst_cl_contrib.pointer.network.layers import Linear, small_product
from dst_cl_contrib.pointer.slots import KINDS
from dst_cl_contrib.pointer.words import INITIALS, ROLES, SHAPES

NEVER = -1e4
"""A score that rules something out. Infinity would give NaN where everything is ruled out."""
LIKENESSES = 10
"""How a word resembles a slot's name, description, values, all three and domain; and each of
those against the domain's other slots."""

PRIOR = -5.0
"""Of each span and listed value, against "nothing" at zero: most utterances give no value."""
QUERIES = 8
_STREAM = 32
# Both keep a head from knowing its few training values by heart.
_NOISE = 0.3
_WORD_DROPOUT = 0.07
# The middle and the spread of the character codes: all, digits, capitals, small letters.
_ALPHABETS = ((80, 30), (53, 4), (77, 10), (109, 10))


@frozen(kw_only=True)
class Shape:
    layers: int
    layer_width: int
    width: int
    dropout: float

    @property
    def encoder_width(self) -> int:
        return self.layers * self.layer_width


@frozen(eq=False, kw_only=True)
class Queries:
    """A head's own reading of a question. It does not depend on the dialogue."""

    question: Question
    slots: Tensor
    """[S, width]"""
    matchers: Tensor
    """[S * queries, width]"""
    values: Tensor
    """[S, V, width]"""
    importance: Tensor
    """[S, 2, words]: of each word of the name and of the description."""


@frozen(eq=False, kw_only=True)
class Findings:
    """What the follower needs of each utterance."""

    evidence: Tensor
    """[U, S]: the log-sum-exp of all spans and listed values."""
    vectors: Tensor
    """[U, S, width]"""
    likeness: Tensor
    """[U, S, likenesses]: the most of each over an utterance's words."""


@frozen(eq=False, kw_only=True)
class Mentions(Findings):
    """A span's score is `starts` at its first place plus `ends` at its last."""

    starts: Tensor
    """[U, S, L]"""
    ends: Tensor
    listed: Tensor
    """[U, S, V]: the score of each listed value."""
    summary: Tensor
    """[U, width]"""


def _with_neighbours(each: Tensor, *reaches: int) -> Tensor:
    """[N, ..., X] as [N, ..., (1 + 2 * reaches) X]. `each` must be zero in the gaps."""
    padded = pad(each, (0, 0) * (each.dim() - 1) + (GAP, GAP))
    shifts = (0, *reaches, *(-reach for reach in reaches))
    return torch.cat(
        [padded[GAP + shift : GAP + shift + each.shape[0]] for shift in shifts], dim=-1
    )


class Convolution(nn.Module):
    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(width)
        self.mix = Linear(3 * width, width)

    def forward(self, words: Tensor, real: Tensor) -> Tensor:
        return words + silu(self.mix(_with_neighbours(self.norm(words) * real, self.reach)))


class SlotEncoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.project = Linear(shape.encoder_width, width)
        self.weigh = Linear(width, 4)
        self.kinds = nn.Embedding(len(KINDS), width)
        self.merge = nn.Sequential(Linear(4 * width, width), nn.LayerNorm(width))
        self.contrast = nn.Sequential(Linear(2 * width, width), nn.SiLU(), Linear(width, width))
        self.norm = nn.LayerNorm(width)
        self.matchers = Linear(width, QUERIES * width)
        self.values = Linear(width, width)
        nn.init.normal_(self.kinds.weight, std=0.3)

    def forward(self, question: Question, offsets: Tensor) -> Queries:
        states = torch.cat([question.words, question.values, question.domains[:, None]], dim=1)
        if self.training and self.shape.dropout:
            states = states + torch.randn_like(states[:, :1]) * _NOISE
        sizes = [question.words.shape[1], question.values.shape[1], 1]
        words, values, domains = self.project(states).split(sizes, dim=1)
        attention, importance = self.weigh(silu(words)).transpose(1, 2).float().chunk(2, dim=1)
        pooled = small_product(attention.masked_fill(~question.parts, NEVER).softmax(2), words)
        shares = normalize(question.known[:, None].float(), p=1, dim=2)
        parts = [pooled, small_product(shares, values), domains]
        slots = self.merge(torch.cat(parts, dim=1).flatten(1))
        slots = slots + self.kinds(question.kinds) + offsets
        rivals = small_product(question.siblings, slots)
        slots = self.norm(slots + self.contrast(torch.cat([slots, rivals], dim=1)))
        return Queries(
            question=question,
            slots=slots,
            matchers=self.matchers(slots).view(-1, self.shape.width) * self.shape.width**-0.5,
            values=self.values(values) * self.shape.width**-0.5,
            importance=(importance + 1).sigmoid() * question.parts,
        )


class Reader(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.project = Linear(shape.encoder_width, width)
        self.initials = nn.Embedding(INITIALS, width)
        self.shapes = nn.Embedding(SHAPES * 2, width)
        self.roles = nn.Embedding(ROLES, width)
        self.near, self.far = Convolution(width, 1), Convolution(width, 2)
        self.context = nn.Sequential(nn.LayerNorm(2 * width), Linear(2 * width, 2 * width))
        self.word_norm = nn.LayerNorm(width)
        self.attend = Linear(LIKENESSES, 2)
        self.summarize = Linear(width, 1)
        self.peak_norm = nn.LayerNorm(width)
        self.pooled = Linear(2 * width + LIKENESSES, width)
        self.general = Linear(width, width)
        self.mention_norm = nn.LayerNorm(width)
        self.exchange = Linear(3 * width, width)
        self.local = Linear(5 * (QUERIES - 2 + LIKENESSES), _STREAM)
        self.local_word = Linear(width, _STREAM)
        self.local_mention = Linear(width, _STREAM)
        self.boundaries = Linear(_STREAM, 3)
        self.rivalry = nn.Parameter(torch.ones(()))
        self.listing = Linear(width, width + 5)
        self.found = Linear(width + 2 + len(_ALPHABETS), width)
        self.others = Linear(width, width)
        for table, spread in ((self.initials, 0.1), (self.roles, 0.2), (self.shapes, 0.5)):
            nn.init.normal_(table.weight, std=spread)

    def forward(self, reading: Reading, queries: Queries, spelled: Tensor) -> Mentions:
        question, inside = queries.question, reading.by_utterance(reading.real)
        words = self._words(reading)
        rows = reading.by_utterance(words.float())
        likeness, of_values = self._likeness(reading, queries)
        matches = small_product(words, queries.matchers.T).unflatten(1, (-1, QUERIES))

        attention = (matches[..., :2] + self.attend(likeness)).flatten(1)
        attention = reading.by_utterance(torch.cat([self.summarize(words), attention], dim=1))
        weights = attention.masked_fill(~inside, NEVER).transpose(1, 2).float().softmax(dim=2)
        pooled = small_product(weights, rows)  # The weights of padding are exactly zero.
        summary = pooled[:, 0] + self.peak_norm(reading.peaks(words))
        peaks = reading.peaks(likeness)
        vectors = self.pooled(torch.cat([pooled[:, 1:].reshape(*peaks.shape[:2], -1), peaks], 2))
        vectors = silu(self.mention_norm(vectors + self.general(summary)[:, None] + queries.slots))
        # "Any is fine" and a bare "4" are about whichever slot the other speaker brought up.
        partners = vectors.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        rivals = small_product(question.siblings, vectors)
        vectors = vectors + silu(self.exchange(torch.cat([vectors, partners, rivals], dim=2)))

        local = torch.cat([matches[..., 2:], likeness], dim=2) * reading.real[..., None]
        stream = self.local(_with_neighbours(local, 1, 2)) + self.local_word(words)[:, None]
        stream = stream + self.local_mention(vectors).index_select(0, reading.utterance)
        scores = reading.by_utterance(self.boundaries(silu(stream)) + matches[..., 2:5])
        starts, ends = _span_scores(scores, reading.is_word[:, None] & question.spans[:, None])
        # Summed over ends, each start's share needs no table of all spans.
        by_start = starts + reading.total_from_here(ends)
        contest = self.rivalry * _share_among_siblings(by_start, question.siblings)
        starts, by_start = starts + contest, by_start + contest
        listed = self._listed(reading, vectors, queries, weights[:, 1::2], of_values, spelled)

        both = torch.stack([by_start.logsumexp(dim=2), listed.logsumexp(dim=2)], dim=2)
        evidence = both.logsumexp(dim=2)
        # How the value begins, so that a later turn can tell another value from the same one.
        shares = (by_start - softplus(evidence)[..., None]).clamp_min(-30).exp().detach()
        letters = reading.by_utterance(alphabet_places(reading.features[:, 0]))
        found = [small_product(shares, rows), small_product(shares, letters), (both / 4).tanh()]
        vectors = vectors + self.found(torch.cat(found, dim=2))
        vectors = vectors + self.others(small_product(question.siblings, vectors))
        if self.training:
            vectors = vectors * dropout(torch.ones_like(vectors[:, :1]), self.shape.dropout)
        return Mentions(
            starts=starts,
            ends=ends,
            listed=listed,
            evidence=evidence,
            vectors=vectors,
            summary=summary,
            likeness=peaks,
        )

    def _words(self, reading: Reading) -> Tensor:
        """[N, width]: each word, in the light of its neighbours and of its whole turn."""
        initials, shapes, roles = reading.features.T
        words = self._projected(reading) + self.initials(initials) + self.roles(roles)
        words = self.near(words + self.shapes(2 * shapes + roles % 2), reading.real)
        peaks = reading.peaks(words)
        context = self.context(peaks.view(-1, 2 * self.shape.width)).view(peaks.shape)
        words = words + context.index_select(0, reading.utterance)
        normed: Tensor = self.word_norm(self.far(words, reading.real))
        return normed

    def _projected(self, reading: Reading) -> Tensor:
        states, noisy = reading.states, self.training and self.shape.dropout > 0
        if noisy:
            # On a CPU, a random number for each word and feature would cost as much as the head.
            # So the noise is one sliding row.
            count, width = states.shape
            noise = torch.randn(count + width - 1, device=states.device).to(states.dtype)
            states = states.add(noise.unfold(0, width, 1), alpha=_NOISE)
        words: Tensor = self.project(states)
        if noisy:
            return words * (torch.rand(len(words), 1, device=words.device) > _WORD_DROPOUT)
        return words

    def _likeness(self, reading: Reading, queries: Queries) -> tuple[Tensor, Tensor]:
        """[N, S, likenesses] and [N, S, V]: the encoder's own, which needs no examples."""
        question = queries.question
        words = normalize(reading.states[:, : self.shape.layer_width], dim=1, eps=1e-3)
        (slots, values), longest = question.listed.shape, question.words.shape[1]
        sizes = [longest, values, 2]
        cosines = (words @ question.probes.T)[:, : slots * sum(sizes)].unflatten(1, (slots, -1))
        of_words, of_values, of_wholes = cosines.split(sizes, dim=2)
        with torch.no_grad():  # The gradient then needs no table of all pairs of words.
            picks = (of_words[:, :, None] * queries.importance).max(dim=3).indices.permute(1, 2, 0)
        importance = queries.importance.gather(2, picks).permute(2, 0, 1)
        best = of_words.gather(2, picks.permute(2, 0, 1)) * importance
        of_known = (of_values * question.known).amax(dim=2, keepdim=True)
        own = torch.cat([best, of_known, of_wholes], dim=2) * 4
        contrasts = own - small_product(own.transpose(1, 2).contiguous(), question.siblings).mT
        return torch.cat([own - 1, 2 * contrasts], dim=2), of_values.float()

    def _listed(
        self,
        reading: Reading,
        vectors: Tensor,
        queries: Queries,
        weights: Tensor,
        likeness: Tensor,
        spelled: Tensor,
    ) -> Tensor:
        """A learned match, plus how like each value the utterance's words are."""
        wanted, factors = self.listing(vectors).split([self.shape.width, 5], dim=2)
        learned = small_product(wanted.transpose(0, 1), queries.values.mT).transpose(0, 1)
        attended = (weights.mT[..., None] * reading.by_utterance(likeness)).sum(dim=1)
        base, of_attended, of_any, of_spelled, indifferent = factors.float().split(1, dim=2)
        scores = base + (of_attended + 6) * attended + (of_spelled + 2) * spelled
        scores = scores + (of_any + 6) * (reading.peaks(likeness) - 0.5)
        scores = torch.cat([indifferent, scores[..., 1:]], dim=2) + learned + PRIOR
        return scores.masked_fill(~queries.question.listed, NEVER)


def _span_scores(scores: Tensor, possible: Tensor) -> tuple[Tensor, Tensor]:
    """Folds the scores of the words inside a span into those of its two ends."""
    start, end, inside = scores.float().permute(3, 0, 2, 1)
    total = inside.cumsum(dim=2)
    starts, ends = start + inside - total + PRIOR, end + total
    return starts.masked_fill(~possible, NEVER), ends.masked_fill(~possible, NEVER)


def _share_among_siblings(scores: Tensor, siblings: Tensor) -> Tensor:
    """[U, S, L] of logarithms. A word is seldom the value of two slots, so they compete for it."""
    scores = scores.clamp(-30, 50)
    return scores - small_product((siblings > 0).float(), scores.exp()).log()


def alphabet_places(initials: Tensor) -> Tensor:
    middles, spreads = initials.new_tensor(_ALPHABETS).T
    return torch.clamp((initials[:, None] - middles) / spreads, -1.5, 1.5)
