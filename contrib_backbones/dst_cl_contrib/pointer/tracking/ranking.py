"""The functions that a turn may be about, in the order of their chances."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from scipy.special import expit

from dst_cl_contrib.pointer.network.chooser import FIRST, Chooser
from dst_cl_contrib.pointer.network.menu import Floats, Menu, Said
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.tracking.requests import Change, Talk, logit
from dst_cl_contrib.pointer.tracking.threads import Heard
from dst_cl_contrib.pointer.words import Words

_SHARPNESS, _STAYING = 20.0, 2.0
"""The log-odds of the router's score of 1, and those for the latest request's function."""
_FADING = 0.5


@frozen
class Advice:
    """What the router makes of a turn, for the well-taught heads."""

    handicaps: Mapping[int, float] = field(factory=dict)
    """In log-odds, how far each lags behind the best in this turn. It favours none over a head
    that it does not know."""
    odds: Mapping[int, float] = field(factory=dict)
    """Of the latest request's head and those with no open one, over the present subject's turns."""


def advised(router: Router | None, talk: Talk, turn: Heard, goes_on: float) -> tuple[Talk, Advice]:
    """Return the talk with a turn's scores. `goes_on` is the chance that it opens no request."""
    if router is None or not talk.taught:
        return talk, Advice()
    system, user = router.scores(turn.words, turn.states)
    alone = user + goes_on * system
    sounds = user if talk.sounds is None else alone + goes_on * _FADING * talk.sounds
    latest, now, lately = talk.going[:1], alone.tolist(), sounds.tolist()
    best = max(now[number] for number in talk.taught)
    advice = Advice(
        {number: _SHARPNESS / 2 * (best - now[number]) for number in talk.taught},
        {
            number: _SHARPNESS * lately[number] + _STAYING * goes_on * (number in latest)
            for number in talk.taught
            if number in latest or not talk.is_open(number)
        },
    )
    return evolve(talk, sounds=sounds), advice


def candidates(
    chooser: Chooser, menu: Menu, talk: Talk, said: Said, words: Words
) -> tuple[list[int], Floats]:
    """Return the heads that a turn may be about, and the ranker's features for each."""
    numbers, fits = menu.candidates(said, chooser.matcher, talk.offered, talk.going)
    acts = said.acts.tolist()
    standing = np.array([talk.standing(number, words) + acts for number in numbers], np.float32)
    return numbers, np.concatenate([fits, standing], axis=1)


def _softmax(logits: Sequence[float]) -> list[float]:
    most = max(logits)
    odds = [math.exp(each - most) for each in logits]
    return [each / sum(odds) for each in odds]


@frozen(eq=False)
class Ranking:
    """A turn's candidates, the likeliest first."""

    numbers: list[int]
    shares: list[float]
    """The chance of each, if the turn is about any."""
    features: Floats
    _chances: list[list[float]]

    @classmethod
    def of(
        cls,
        ranker: Callable[[Floats], Floats],
        numbers: Sequence[int],
        features: Floats,
        advice: Advice | None = None,
    ) -> Self:
        """The heads that `advice` has odds for keep their total chance, which those share out."""
        logits, advice = ranker(features), advice or Advice()
        firsts = zip(numbers, logits[:, FIRST].tolist(), strict=True)
        shares = _softmax([first - advice.handicaps.get(each, 0.0) for each, first in firsts])
        if rows := [row for row, each in enumerate(numbers) if each in advice.odds]:
            total = sum(shares[row] for row in rows)
            anew = _softmax([advice.odds[numbers[row]] for row in rows])
            for row, share in zip(rows, anew, strict=True):
                shares[row] = total * share
        return cls([*numbers], shares, features, expit(logits).tolist())._sorted()

    def corrected(self, logits: Floats) -> Self:
        """Return the ranking in which the first two share their chance anew, by the referee's."""
        pair = self.shares[:2]
        odds = _softmax((np.log(np.maximum(pair, 1e-6)) + logits[:, 0]).tolist())
        shares = [*(sum(pair) * each for each in odds), *self.shares[2:]]
        return evolve(self, shares=shares)._sorted()

    def _sorted(self) -> Self:
        order = sorted(range(len(self.numbers)), key=lambda row: -self.shares[row])
        return type(self)(
            [self.numbers[row] for row in order],
            [self.shares[row] for row in order],
            self.features[order],
            [self._chances[row] for row in order],
        )

    def chance(self, rank: int, output: int) -> float:
        return self._chances[rank][output]


def evidence(ranking: Ranking, change: Change) -> Floats:
    """Return the judge's features, given what the turn would do to the first candidate's values."""
    effects = np.array([logit(ranking.shares[0]), *change.effects()], np.float32)
    return np.concatenate([ranking.features[0], effects])
