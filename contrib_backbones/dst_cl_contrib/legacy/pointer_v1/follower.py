"""The second half of a head: which utterance's value a slot holds after each turn.

At each turn a slot is carried over, emptied, or read afresh from any utterance so far.
"""

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from dst_cl_contrib.legacy.pointer_v1.reader import NEVER, Mentions

CARRY, NONE, SOURCES = range(3)
"""The columns of a turn's choices. Those from `SOURCES` on are the utterances so far."""

_DISTANCES = 8
_KEY_WIDTH = 32
_OVERRIDES = 0.95
"""The prior chance that a sure mention overrides all earlier ones."""


@frozen(eq=False)
class Past:
    """All that later turns need of earlier ones."""

    hidden: Tensor
    """[B, S, width]"""
    keys: Tensor
    """[B, S, utterances, key width]"""
    evidence: Tensor
    """[B, S, utterances]"""
    belief: Tensor
    """[B, S, 1 + utterances]: the chance that a slot is empty, or holds each utterance's value."""


@frozen(eq=False)
class Followed:
    choices: Tensor
    """[B, S, T, 2 + utterances]: logits."""
    beliefs: Tensor
    """[B, S, T, 1 + utterances]"""
    features: Tensor
    """[B, S, T, width]"""
    past: Past


class Follower(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.turns = nn.GRU(2 * width, width, batch_first=True)
        self.turn_site = nn.Identity()
        self.decide = nn.Linear(width, SOURCES + 2 + _KEY_WIDTH)
        self.keys = nn.Linear(2 * width, _KEY_WIDTH + 1)
        self.distance = nn.Parameter(torch.zeros(_DISTANCES, 2))

    def forward(self, mentions: Mentions, grid: Tensor, past: Past | None = None) -> Followed:
        """Take the dialogues through the turns of `grid`, which come after those of `past`."""
        vectors, evidence = (
            each.index_select(0, grid.flatten()).unflatten(0, grid.shape).transpose(1, 2)
            for each in (mentions.vectors, mentions.evidence)
        )
        dialogues, slots, utterances, width = vectors.shape
        past = past or _beginning(dialogues, slots, width, grid.device)
        heard = past.evidence.shape[2]

        inputs = vectors.reshape(dialogues * slots, utterances // 2, 2 * width)
        with torch.autocast(grid.device.type, enabled=False):  # cuDNN would take fp16 for bf16.
            states, hidden = self.turns(inputs.float(), past.hidden.flatten(0, 1)[None])
        features = self.turn_site(states.unflatten(0, (dialogues, slots)))
        gates, fresh, query = self.decide(features).float().split([SOURCES, 2, _KEY_WIDTH], dim=3)
        keys = self.keys(torch.cat([vectors, features.repeat_interleave(2, dim=2)], dim=3)).float()
        evidence = torch.cat([past.evidence, evidence + keys[..., 0]], dim=2)
        keys = torch.cat([past.keys, keys[..., 1:]], dim=2)

        place = torch.arange(evidence.shape[2], device=grid.device)
        ago = place[heard::2, None] // 2 - place // 2
        # The log-chance that an utterance gives a value and that none since has overridden it.
        passed = torch.log1p(-_OVERRIDES * evidence.sigmoid()).cumsum(dim=2)
        latest = (logsigmoid(evidence) - passed)[:, :, None] + passed[..., heard + 1 :: 2, None]
        sources = latest + query @ keys.transpose(2, 3) * _KEY_WIDTH**-0.5
        sources = sources + self.distance[ago.clamp(0, _DISTANCES - 1), place % 2] * 4
        sources = sources + fresh[..., place % 2] * (ago == 0)
        choices = torch.cat([gates, sources.masked_fill(ago < 0, NEVER)], dim=3)

        belief, beliefs = pad(past.belief, (0, utterances)), []
        for chances in choices.softmax(dim=3).unbind(2):
            belief = torch.addcmul(chances[..., NONE:], chances[..., CARRY, None], belief)
            beliefs.append(belief)
        after = Past(hidden[0].unflatten(0, (dialogues, slots)), keys, evidence, belief)
        return Followed(choices, torch.stack(beliefs, dim=2), features, after)


def _beginning(dialogues: int, slots: int, width: int, device: torch.device) -> Past:
    def zeros(*shape: int) -> Tensor:
        return torch.zeros(dialogues, slots, *shape, device=device)

    return Past(zeros(width), zeros(0, _KEY_WIDTH), zeros(0), zeros(1) + 1)
