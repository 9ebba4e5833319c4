"""The second half of a head: which utterance's value a slot holds after each turn.

At each turn a slot is carried over, emptied, or read afresh from one of its domain's utterances.
If it is still empty, it may then borrow a value from an utterance about another domain.
Shapes: B dialogues, S slots, T turns, U utterances.
"""

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import dropout, logsigmoid, one_hot, silu

from dst_cl_contrib.pointer.network.batches import Question, Reading
from dst_cl_contrib.pointer.network.layers import Linear, small_product
from dst_cl_contrib.pointer.network.reader import LIKENESSES, NEVER, Findings, Shape
from dst_cl_plugins.toolkit import GRU

CARRY, NONE, SOURCES = range(3)
"""The columns of a turn's choices. Those from `SOURCES` on are the utterances so far."""
LONGEST_PIECE = 32
"""In turns. Memory grows with the square of a piece, so a longer dialogue is trained in several."""
REPLACE, ADD, REMOVE = range(3)
"""What a value does to the items of an array."""

_DISTANCES = 8
KEY_WIDTH = 32
BORROWING_WIDTH = 48
_OVERRIDES = 0.95
"""The prior chance that a sure mention overrides all earlier ones."""


@frozen(eq=False)
class Past:
    """All that later turns need of earlier ones."""

    hidden: Tensor
    """[B, S, width]"""
    steps: Tensor
    """[B, S]: how many turns were about the slot's domain."""
    keys: Tensor
    """[B, S, U, key width]"""
    evidence: Tensor
    """[B, S, U, 2]: as the reader found it, and as the follower corrected it."""
    own: Tensor
    """[B, S, U]: whether an utterance is about the slot's domain."""
    clock: Tensor
    """[B, S, U]: `steps` when it was said."""
    sources: Tensor
    """[B, S, U, borrowing width]"""


@frozen(eq=False)
class Followed:
    choices: Tensor
    """[B, S, T, 2 + U]: logits."""
    borrowed: Tensor | None
    """[B, S, T, U]: the chance that a slot which is still empty takes an utterance's value."""
    edits: Tensor
    """[B, S, T, 3]: logits of what a new value does to an array."""
    features: Tensor
    """[B, S, T, width]"""
    past: Past


def beginning(dialogues: int, slots: int, width: int, utterances: int, like: Tensor) -> Past:
    """A past of `utterances` that say nothing."""

    def zeros(*shape: int) -> Tensor:
        return like.new_zeros(dialogues, slots, *shape, dtype=torch.float32)

    return Past(
        zeros(width),
        zeros().long(),
        zeros(utterances, KEY_WIDTH),
        zeros(utterances, 2) + NEVER,
        zeros(utterances).bool(),
        zeros(utterances).long(),
        zeros(utterances, BORROWING_WIDTH),
    )


def _latest(evidence: Tensor, ends: Tensor) -> Tensor:
    """[B, S, T, U]: the log-chance that an utterance gives a value which none since overrode."""
    passed = torch.log1p(-_OVERRIDES * evidence.sigmoid()).cumsum(dim=2)
    return (logsigmoid(evidence) - passed)[:, :, None] + passed[..., ends, None]


class Borrower(nn.Module):
    """Takes "a cab there" or "the same day" from another domain's turns.

    Dialogues about one domain cannot teach this, so it comes from the starter. It reads only what
    keeps its meaning while the rest of the head learns a domain: frozen states, and evidence.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.rate, width = shape.dropout, BORROWING_WIDTH
        self.words = Linear(shape.encoder_width, width)
        self.slots = Linear(shape.encoder_width, width)
        self.leaving = Linear(width, shape.width)
        self.turn = Linear(3 * width + 2 * LIKENESSES + 4, width)
        self.source = Linear(2 * width + LIKENESSES + 2, width)
        self.query = Linear(width, width)
        self.decide = nn.Sequential(Linear(2 * width + 1, width), nn.SiLU(), Linear(width, 1))
        self.sharpness = nn.Parameter(torch.tensor([1.0, 0.3]))

    def gist(self, reading: Reading) -> Tensor:
        """[U, width]: of each utterance."""
        return reading.peaks(self.words(reading.states)).relu()

    def forward(
        self,
        question: Question,
        gist: Tensor,
        likeness: Tensor,
        own: Tensor,
        evidence: Tensor,
        steps: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """[B, S, T, width] of each turn, and [B, S, 2T, width] of each utterance as a source."""
        shares = question.parts.any(dim=1, keepdim=True).float()
        meanings = small_product(shares, question.words)[:, 0] / shares.sum(dim=2)
        slots = dropout(self.slots(meanings), self.rate, self.training)
        gist, slots = torch.broadcast_tensors(gist[:, None], slots[None, :, None])
        said = torch.cat([gist, likeness], dim=3)
        turn = [said.reshape(*steps.shape, -1), slots[:, :, ::2], one_hot(steps.clamp(1, 4) - 1, 4)]
        speakers = torch.arange(own.shape[2], device=own.device).expand_as(own) % 2
        source = [said, slots, speakers[..., None], (evidence[..., None] / 8).tanh()]
        return silu(self.turn(torch.cat(turn, dim=3))), self.source(torch.cat(source, dim=3))

    def chances(self, turns: Tensor, sources: Tensor, evidence: Tensor, ends: Tensor) -> Tensor:
        """`evidence` is NEVER where an utterance is the domain's own."""
        heard = torch.arange(evidence.shape[2], device=ends.device) <= ends[:, None]
        possible = heard & (evidence > NEVER / 2)[:, :, None]
        evidence_seen = evidence.clamp_min(-20)[:, :, None]
        scores = self.sharpness[0] * _latest(evidence, ends).clamp_min(-40)
        scores = scores + self.sharpness[1] * evidence_seen
        scores = scores + small_product(self.query(turns), sources.mT) * BORROWING_WIDTH**-0.5
        shares = scores.masked_fill(~possible, NEVER).softmax(dim=3) * possible
        strength = (shares * evidence_seen).sum(dim=3, keepdim=True)
        wish = self.decide(
            torch.cat([turns, small_product(shares, sources), strength / 4], dim=3)
        ).float()
        chances: Tensor = (wish - 3).sigmoid() * shares
        return chances


class Follower(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.join = Linear(2 * width, width)
        self.turns = GRU(width, width, batch_first=True)
        self.turn_site = nn.Identity()
        self.decide = Linear(2 * width, SOURCES + 2 + 3 + KEY_WIDTH)
        self.keys = Linear(2 * width, KEY_WIDTH + 1)
        self.distance = nn.Parameter(torch.zeros(_DISTANCES, 2))
        self.borrower = Borrower(shape)
        with torch.no_grad():  # Until data says otherwise, a new item joins an array.
            self.decide.weight[SOURCES + 2 : SOURCES + 5] = 0
            self.decide.bias[SOURCES + 2 + ADD] = 1

    def forward(
        self,
        mentions: Findings,
        grid: Tensor,
        question: Question,
        own: Tensor | None = None,
        gist: Tensor | None = None,
        past: Past | None = None,
    ) -> Followed:
        """Take the dialogues through the turns of `grid`, which come after those of `past`.

        `own` is [B, S, 2T]: whether an utterance is about a slot's domain. With None, all of them
        are, and so were all those of `past`. Otherwise the borrower's `gist` is needed too.
        """

        def by_dialogue(each: Tensor) -> Tensor:
            return torch.unflatten(each.index_select(0, grid.flatten()), 0, grid.shape).transpose(
                1, 2
            )

        vectors, found = by_dialogue(mentions.vectors), by_dialogue(mentions.evidence)
        dialogues, slots, _, width = vectors.shape
        past = past or beginning(dialogues, slots, width, 0, found)
        mixed, own = (
            own is not None,
            torch.ones_like(found, dtype=torch.bool) if own is None else own,
        )
        place = torch.arange(past.own.shape[2] + own.shape[2], device=own.device)
        ends = place[past.own.shape[2] + 1 :: 2]
        # A turn in which the user leaves a domain may still accept that domain's last offer.
        stepping = own[..., ::2] | own[..., 1::2]
        steps = past.steps[..., None] + own[..., 1::2].cumsum(dim=2)
        sources = found.new_zeros(*own.shape, BORROWING_WIDTH)
        if mixed:
            assert gist is not None
            gist = dropout(gist[grid], self.borrower.rate, self.training)
            likeness = by_dialogue(mentions.likeness).detach()
            turns, sources = self.borrower(question, gist, likeness, own, found, steps)
            leaving = self.borrower.leaving(gist)[:, None] * (place[: own.shape[2], None] % 2)
            vectors = vectors.where(own[..., None], leaving)

        inputs = silu(self.join(vectors.reshape(dialogues, slots, -1, 2 * width)))
        states, hidden = self._recur(inputs, past.hidden, stepping if mixed else None)
        features = self.turn_site(states)
        decided = self.decide(torch.cat([features, inputs], dim=3)).float()
        gates, fresh, edits, query = decided.split([SOURCES, 2, 3, KEY_WIDTH], dim=3)
        keys = self.keys(torch.cat([vectors, features.repeat_interleave(2, dim=2)], dim=3)).float()
        after = Past(
            hidden,
            steps[..., -1],
            torch.cat([past.keys, keys[..., 1:]], dim=2),
            torch.cat([past.evidence, torch.stack([found, found + keys[..., 0]], dim=3)], dim=2),
            torch.cat([past.own, own], dim=2),
            torch.cat([past.clock, steps.repeat_interleave(2, dim=2)], dim=2),
            torch.cat([past.sources, sources.float()], dim=2),
        )

        ago = steps[..., None] - after.clock[:, :, None]
        scores = _latest(after.evidence[..., 1].masked_fill(~after.own, NEVER), ends)
        scores = scores + small_product(query, after.keys.mT) * KEY_WIDTH**-0.5
        distance = self.distance.flatten()[2 * ago.clamp(0, _DISTANCES - 1) + place % 2]
        scores = scores + 4 * distance + fresh[..., place % 2] * (place >= ends[:, None] - 1)
        choices = torch.cat([gates, scores.masked_fill(place > ends[:, None], NEVER)], dim=3)
        if not mixed:
            return Followed(choices, None, edits, features, after)
        waiting = ~stepping[..., None] & (torch.arange(choices.shape[3], device=own.device) > CARRY)
        foreign = after.evidence[..., 0].masked_fill(after.own, NEVER)
        borrowed = self.borrower.chances(turns, after.sources, foreign, ends) * own[..., 1::2, None]
        return Followed(choices.masked_fill(waiting, NEVER), borrowed, edits, features, after)

    def _recur(
        self, inputs: Tensor, hidden: Tensor, stepping: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The state skips other domains' turns, so a domain sees a dialogue about itself alone."""

        def at(each: Tensor, turns: Tensor) -> Tensor:
            return each.gather(2, turns[..., None].expand(-1, -1, -1, each.shape[3]))

        if stepping is not None and inputs.shape[2] > 1:
            inputs = at(inputs, (~stepping).argsort(dim=2, stable=True))
        with torch.autocast(inputs.device.type, enabled=False):  # cuDNN would take fp16 for bf16.
            states = self.turns(inputs.flatten(0, 1).float(), hidden.flatten(0, 1)[None])[0]
        states = states.view(inputs.shape)
        if stepping is not None:
            states = at(torch.cat([hidden[:, :, None], states], dim=2), stepping.cumsum(dim=2))
        return states, states[:, :, -1]
