"""How likely a head finds the gold states, summed over every way of giving each value."""

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from dst_cl_contrib.legacy.pointer_v1.batches import Gold, Hints
from dst_cl_contrib.legacy.pointer_v1.follower import CARRY, NONE, Followed
from dst_cl_contrib.legacy.pointer_v1.reader import Mentions

_TINY = 1e-30


def surprises(
    mentions: Mentions, followed: Followed, grid: Tensor, gold: Gold
) -> tuple[Tensor, Tensor]:
    """Two [B, S, T] of negative log-likelihoods.

    The first follows the head's own belief from turn to turn. The second starts each turn from
    the gold state, so that a missed change is blamed on the turn in which it came.
    """
    wanted = gold.wanted.clamp_min(0)
    gives = _chance_to_give(mentions, grid, gold).index_select(0, wanted.flatten())
    gives = torch.cat([(wanted == 0)[..., None], gives.unflatten(0, wanted.shape)], dim=3)
    believed = (followed.beliefs * gives).sum(dim=3)
    chances = followed.choices.softmax(dim=3)
    unchanged = wanted == pad(wanted, (1, 0))[..., :-1]
    stepped = (chances[..., NONE:] * gives).sum(dim=3) + chances[..., CARRY] * unchanged
    return -(believed + _TINY).log(), -(stepped + _TINY).log()


def _chance_to_give(mentions: Mentions, grid: Tensor, gold: Gold) -> Tensor:
    """[targets, utterances]: the chance that an utterance, if chosen, gives a target's value."""
    evidence = mentions.evidence
    chances = evidence.new_zeros(gold.targets, grid.shape[1])
    target, place, utterance, token, length, slot = gold.spans
    spelled = (mentions.spans[token, length, slot] - evidence[utterance, slot]).exp()
    chances = chances.index_put((target, place), spelled, accumulate=True)
    target, dialogue, slot, column = gold.listed
    cells = (grid[dialogue], slot[:, None])
    listed = (mentions.listed[(*cells, column[:, None])] - evidence[cells]).exp()
    return chances.index_add(0, target, listed)


def misreadings(mentions: Mentions, hints: Hints) -> Tensor:
    """A negative log-likelihood for each utterance and slot, in which "nothing" scores zero.

    The states alone would teach a head to find a value only in the turn that brings it.
    """
    whole = softplus(mentions.evidence)
    utterance, token, length, slot = hints.spans
    spelled = (mentions.spans[token, length, slot] - whole[utterance, slot]).exp()
    chances = ((-whole).exp() * hints.nothing).index_put(
        (utterance, slot), spelled, accumulate=True
    )
    utterance, slot, column = hints.listed
    listed = (mentions.listed[utterance, slot, column] - whole[utterance, slot]).exp()
    chances = chances.index_put((utterance, slot), listed, accumulate=True)
    return -(chances[hints.judged] + _TINY).log()
