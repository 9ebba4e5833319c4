"""Means over runs, and how far to trust them."""

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev

from attrs import frozen
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95
ROUNDING = 1e-9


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
        if (error := self._standard_error) is None:
            return None
        half = float(stdtrit(len(self.values) - 1, (1 + CONFIDENCE) / 2)) * error
        return self.mean - half, self.mean + half

    @property
    def p_value(self) -> float | None:
        """Of Student's two-sided test that the mean is zero, if there is an interval."""
        if (error := self._standard_error) is None:
            return None
        return 2 * float(stdtr(len(self.values) - 1, -abs(self.mean) / error))

    @property
    def _standard_error(self) -> float | None:
        if (spread := self.spread) is None or spread < ROUNDING:
            return None
        return spread / sqrt(len(self.values))


def estimate(values: Sequence[float | None]) -> Estimate | None:
    """None unless every run has the figure, so that a row's means are all over the same runs."""
    known = tuple(value for value in values if value is not None)
    return Estimate(known) if known and len(known) == len(values) else None


def holm(p_values: Mapping[str, float | None]) -> dict[str, float]:
    """Holm's (1979) adjusted p-values. A comparison that gave no p-value still counts as one."""
    tested = {name: p for name, p in p_values.items() if p is not None}
    adjusted, least = {}, 0.0
    for rank, name in enumerate(sorted(tested, key=tested.__getitem__)):
        least = adjusted[name] = min(max(least, (len(p_values) - rank) * tested[name]), 1.0)
    return adjusted
