"""Following a conversation among functions that have many examples.

The router tells such functions apart better than the ranker does, but knows nothing of
conversations. So its scores are the evidence of a hidden Markov model, in which the function
changes as often as a turn opens a request. The Viterbi algorithm gives each function's odds, and
the turn since which it would be the subject.
"""

import math
from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from dst_cl_contrib.pointer.network.menu import Floats

_USER, _SYSTEM, _MEANING = 6.0, 4.0, 20.0
"""The log-odds of the router's score of 1 for each speaker, and of a cosine of 1."""
_ECHO = 0.4
"""The encoder reads both speakers at once, so this much of the system's score is in the user's."""
_RANKER, _LEAST_SHARE = 0.4, 1e-3
"""The weight of the ranker's log-chance, which may not rule a function out."""
_LEAST_SWITCH, _MOST_SWITCH = 1e-4, 0.8
_RETURN = 0.05
"""The chance that a turn comes back to an open request, for which it need open none."""
_DOUBT = 4.0
"""In log-odds behind the likeliest head, how far another may be and still claim a turn later."""


@frozen(eq=False, kw_only=True)
class Clues:
    """What one turn says of each head."""

    system: Floats
    """The router's scores for the system's words."""
    user: Floats
    cosines: Floats
    """With each function's purpose and opening turns."""
    shares: Mapping[int, float]
    """The ranker's chances."""
    opens: float
    """The chance that it opens a request."""


@frozen(eq=False)
class Course:
    heads: tuple[int, ...] = ()
    odds: Mapping[int, float] = field(factory=dict)
    """By head, in log-odds. Empty while the conversation is about none of them."""
    starts: Mapping[int, int] = field(factory=dict)
    """By head, the number of the turn since which it would be the subject."""

    @property
    def leaders(self) -> list[int]:
        """The two likeliest heads."""
        return sorted(self.odds, key=self.odds.__getitem__, reverse=True)[:2]

    def after(self, clues: Clues, turn: int, waiting: Collection[int]) -> Self:
        """Return the course with a further turn. The `waiting` heads have open requests."""
        heads, starts = [*self.heads], np.full(len(self.heads), turn)
        system, shares = clues.system[heads], [clues.shares.get(each, 0.0) for each in heads]
        odds = _USER * (clues.user[heads] - _ECHO * system) + _MEANING * clues.cosines[heads]
        odds += _RANKER * np.log(np.maximum(shares, _LEAST_SHARE))
        if self.odds:
            # The system answers the last turn, so its words are evidence about that one.
            before = [*self.odds.values()] + _SYSTEM * system
            lags, switch = before.max() - before, min(max(clues.opens, _LEAST_SWITCH), _MOST_SWITCH)
            stays = math.log(1 - switch) - lags
            moves = np.log([switch / len(heads[1:]) + _RETURN * (n in waiting) for n in heads])
            moves[lags.argmin()] = -np.inf
            odds += np.maximum(stays, moves)
            # What was clear stays decided, so that no later turn takes such a request back.
            starts = np.where((moves > stays) | (lags > _DOUBT), turn, [*self.starts.values()])
        by_head = (dict(zip(heads, each.tolist(), strict=True)) for each in (odds, starts))
        return type(self)(self.heads, *by_head)

    def settled_on(self, number: int) -> Self:
        """Return the course once a turn has gone to a head. It begins anew if it led elsewhere."""
        return self if self.leaders[:1] == [number] else evolve(self, odds={}, starts={})
