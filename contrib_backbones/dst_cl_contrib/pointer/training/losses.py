"""How likely a head finds the gold states, summed over every way of giving each value."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad, softplus

from dst_cl_contrib.pointer.network.follower import CARRY, NONE, SOURCES, Followed
from dst_cl_contrib.pointer.network.reader import Mentions
from dst_cl_contrib.pointer.training.targets import Targets

WEIGHTS = {"state": 0.5, "change": 1.5, "mentions": 3.0, "edits": 0.2, "framing": 0.5}

UNKNOWN = -1.0
"""In place of a yes-or-no label that nobody knows."""

_TINY = 1e-12
_FLOOR = -30.0
"""Of a log-chance. Below it, arithmetic soon meets denormal numbers, which a CPU is slow at."""


def losses_of(
    mentions: Mentions, followed: Followed, grid: Tensor, targets: Targets
) -> dict[str, Tensor]:
    """Negative log-likelihoods, a row each.

    `state` follows the head's own belief from turn to turn. `change` starts each turn from the
    gold state, so that a missed change is blamed on the turn in which it came.
    """
    wanted, before = targets.wanted[..., 1:].clamp_min(0), targets.wanted[..., :-1]
    gives = _chance_to_give(mentions, grid, targets).index_select(0, wanted.flatten())
    gives = torch.cat([(wanted == 0)[..., None], gives.unflatten(0, wanted.shape)], dim=3)
    chances = followed.choices.log_softmax(dim=3).clamp_min(_FLOOR).exp()
    stepped = (chances[..., NONE:] * gives).sum(dim=3) + chances[..., CARRY] * (wanted == before)

    moves = None
    if followed.borrowed is not None:
        moves = torch.cat([-followed.borrowed.sum(dim=3, keepdim=True), followed.borrowed], dim=3)
        empty = chances[..., NONE] + chances[..., CARRY] * (before == 0)
        stepped = stepped + empty * (moves * gives).sum(dim=3)
    belief = pad((before[..., :1] == 0).float(), (0, chances.shape[3] - SOURCES))
    beliefs = []
    turn_moves = moves.unbind(2) if moves is not None else [None] * chances.shape[2]
    parts = zip(
        chances[..., NONE:].unbind(2), chances[..., :NONE].unbind(2), turn_moves, strict=True
    )
    for written, carried, moved in parts:
        belief = torch.addcmul(written, carried, belief)
        belief = belief if moved is None else torch.addcmul(belief, belief[..., :1], moved)
        beliefs.append(belief)
    believed = (torch.stack(beliefs, dim=2) * gives).sum(dim=3)
    *changes, kinds = targets.edits
    return {
        "state": _surprise(believed[targets.held]),
        "change": _surprise(stepped[targets.reached]),
        "mentions": _surprise(_chance_to_read(mentions, targets)[targets.judged]),
        "edits": cross_entropy(followed.edits[(*changes,)], kinds, reduction="none"),
    }


def misses(logits: Tensor, wanted: Tensor) -> Tensor:
    """Return the binary cross-entropy of each logit whose label is known."""
    known = wanted != UNKNOWN
    return binary_cross_entropy_with_logits(logits[known], wanted[known], reduction="none")


def _surprise(chances: Tensor) -> Tensor:
    return -(chances.clamp_min(0) + _TINY).log()


def _chance_to_give(mentions: Mentions, grid: Tensor, targets: Targets) -> Tensor:
    """[targets, utterances]: the chance that an utterance, if chosen, gives a target's value."""
    evidence = mentions.evidence
    chances = evidence.new_zeros(targets.count, grid.shape[1])
    target, place, utterance, slot, first, last = targets.spans
    scores = mentions.starts[utterance, slot, first] + mentions.ends[utterance, slot, last]
    spelled = (scores - evidence[utterance, slot]).exp()
    chances = chances.index_put((target, place), spelled, accumulate=True)
    target, dialogue, slot, column = targets.listed
    cells = (grid[dialogue], slot[:, None])
    listed = (mentions.listed[(*cells, column[:, None])] - evidence[cells]).exp()
    return chances.index_add(0, target, listed)


def _chance_to_read(mentions: Mentions, targets: Targets) -> Tensor:
    """[U, S], in which "nothing" scores zero.

    The states alone would teach a head to find a value only in the turn that brings it.
    """
    whole = softplus(mentions.evidence)
    utterance, slot, first, last = targets.hinted_spans
    scores = mentions.starts[utterance, slot, first] + mentions.ends[utterance, slot, last]
    chances = ((-whole).exp() * targets.nothing).index_put(
        (utterance, slot), (scores - whole[utterance, slot]).exp(), accumulate=True
    )
    utterance, slot, column = targets.hinted_values
    listed = (mentions.listed[utterance, slot, column] - whole[utterance, slot]).exp()
    return chances.index_put((utterance, slot), listed, accumulate=True)
