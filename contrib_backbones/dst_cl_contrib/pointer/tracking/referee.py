"""A second look at a close choice, for which both functions' heads read the turn."""

import math

import numpy as np
from scipy.special import expit

from dst_cl_contrib.pointer.network.chooser import READINGS
from dst_cl_contrib.pointer.network.menu import SCORES, Floats
from dst_cl_contrib.pointer.tracking.ranking import Ranking
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.requests import Talk
from dst_cl_contrib.pointer.tracking.threads import Heard

_CLEAR = 0.7
"""Above this chance, a second reading costs time and spoils about as much as it corrects."""
_MOST_EVIDENCE = 8


def contest(readers: Readers, talk: Talk, turn: Heard, ranking: Ranking) -> Floats | None:
    """Return the referee's features for the first two candidates, unless the choice is clear."""
    if ranking.shares[0] >= _CLEAR:
        return None
    read = np.array([_reading(readers, talk, turn, number) for number in ranking.numbers[:2]])
    if not read.any():
        return None
    lead = math.log(ranking.shares[0] / max(ranking.shares[1], 1e-6))
    # The ranker's lead already holds the scores.
    known, leads = ranking.features[:2, 2 * SCORES :], np.array([[lead], [-lead]])
    return np.concatenate([known, leads, read, read - read[::-1]], axis=1, dtype=np.float32)


def _reading(readers: Readers, talk: Talk, turn: Heard, number: int) -> list[float]:
    """Return how much of the turn a head finds values in, and whether the system names a slot."""
    if not (slots := readers.heads[number].own(talk.scope.slots)):
        return [0.0] * READINGS
    found = readers.reader(number, slots)([turn.words], [turn.states]).findings
    evidence = found.evidence.numpy(force=True)
    offered, given = expit(evidence)
    surest = min(max(evidence[1].max(), -_MOST_EVIDENCE), _MOST_EVIDENCE)
    asked = float(found.likeness[0, :, 0].max())
    return [1.0, surest, math.log1p(given.sum()), given.mean(), math.log1p(offered.sum()), asked]
