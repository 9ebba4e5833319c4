"""Means over runs, and how far to trust them."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

from attrs import frozen
from scipy.special import stdtrit

CONFIDENCE = 0.95
_ROUNDING = 1e-9


@frozen
class Estimate:
    """One figure over several runs, or its difference over several pairs of runs."""

    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def spread(self) -> float | None:
        """The sample standard deviation. One value has none."""
        return stdev(self.values) if len(self.values) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% confidence interval for the mean.

        One value has none. Nor have equal values, which are no proof that there is no noise.
        """
        if (spread := self.spread) is None or spread < _ROUNDING:
            return None
        count = len(self.values)
        half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * spread / sqrt(count)
        return self.mean - half, self.mean + half

    @property
    def excludes_zero(self) -> bool:
        return (ends := self.interval) is not None and not ends[0] <= 0 <= ends[1]


def estimate(values: Sequence[float | None]) -> Estimate | None:
    """None unless every run has the figure, so that a row's means are all over the same runs."""
    known = tuple(value for value in values if value is not None)
    return Estimate(known) if known and len(known) == len(values) else None
