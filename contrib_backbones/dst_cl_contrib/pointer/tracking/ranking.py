"""The functions that a turn may be about, in the order of their chances."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dst_cl_contrib.pointer.network.chooser import FIRST, Chooser
from dst_cl_contrib.pointer.network.menu import Floats, Menu, Said
from dst_cl_contrib.pointer.tracking.requests import Change, Talk, logit
from dst_cl_contrib.pointer.words import Words


def candidates(
    chooser: Chooser, menu: Menu, talk: Talk, said: Said, words: Words
) -> tuple[list[int], Floats]:
    """Return the heads that a turn may be about, and the ranker's features for each."""
    numbers, fits = menu.candidates(
        said, chooser.matcher, talk.offered, talk.going, talk.course.leaders
    )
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
        cls, ranker: Callable[[Floats], Floats], numbers: Sequence[int], features: Floats
    ) -> Self:
        logits = ranker(features)
        shares = _softmax(logits[:, FIRST].tolist())
        return cls([*numbers], shares, features, expit(logits).tolist())._sorted()

    @property
    def by_head(self) -> dict[int, float]:
        return dict(zip(self.numbers, self.shares, strict=True))

    def shared_out(self, odds: Mapping[int, float]) -> Self:
        """Return the ranking in which the heads that have `odds` share their chance by those."""
        shares = self.by_head
        if not (among := [each for each in shares if each in odds]):
            return self
        total = sum(shares[each] for each in among)
        parts = _softmax([odds[each] for each in among])
        shares |= {each: total * part for each, part in zip(among, parts, strict=True)}
        return evolve(self, shares=[*shares.values()])._sorted()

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
