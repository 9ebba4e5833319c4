"""How far a JGA depends on which dialogues it was scored on.

Dialogues are drawn whole, because one error stays in all later turns of its dialogue.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from dst_cl_tools.reporting.statistics import CONFIDENCE, ROUNDING

RESAMPLES = 10_000
FEWEST_DIALOGUES = 20
"""With fewer, a bootstrap's interval is much too narrow."""
_AT_ONCE = 500

Array = NDArray[np.float64]
Group = Array
"""[dialogues, 2]: the correct turns, or a difference of them, and the scored turns."""


@frozen(kw_only=True)
class Resampled:
    """A JGA, or a difference of two, with its uncertainty over the scored dialogues."""

    mean: float
    dialogues: int
    interval: tuple[float, float] | None
    """The 95% percentile bootstrap interval. Too few dialogues give none, nor do ones all alike."""
    p_value: float | None = None
    """Of a difference: the chance of one so large, if neither variant were the better one."""


def over_dialogues(
    runs: Sequence[Sequence[Group]], baselines: Sequence[Sequence[Group]] = ()
) -> Resampled | None:
    """The mean of the runs' figures, less that of `baselines`. None unless all have one test set.

    Runs of the same dialogues are no more dialogues, so they are averaged before any is drawn.
    """
    turns = [[group[:, 1].tolist() for group in run] for run in (*runs, *baselines)]
    if not (runs and turns[0]) or any(each != turns[0] for each in turns):
        return None
    groups = [np.mean(each, axis=0) for each in zip(*runs, strict=True)]
    for group, theirs in zip(groups, zip(*baselines, strict=True), strict=False):
        group[:, 0] -= np.mean(theirs, axis=0)[:, 0]
    return _resampled(groups, difference=bool(baselines))


def _resampled(groups: Sequence[Group], difference: bool) -> Resampled:
    """The mean JGA of `groups`. Each pools its own turns, and is drawn from on its own."""
    mean = float(np.mean([_jga(group) for group in groups]))
    count, interval = sum(map(len, groups)), None
    if count >= FEWEST_DIALOGUES and min(map(len, groups)) > 1:
        tail = (1 - CONFIDENCE) / 2
        low, high = np.quantile(_draws(groups, _with_replacement), [tail, 1 - tail]).tolist()
        interval = (low, high) if high - low > ROUNDING else None
    p_value = None
    if difference:
        as_large = np.abs(_draws(groups, _with_flipped_signs)) >= abs(mean) - ROUNDING
        p_value = (int(as_large.sum()) + 1) / (RESAMPLES + 1)  # The observed signs count too.
    return Resampled(mean=mean, dialogues=count, interval=interval, p_value=p_value)


def _jga(group: Group) -> float:
    correct, turns = group.sum(axis=0)
    return float(100 * correct / turns)


def _draws(groups: Sequence[Group], draw: Callable[[Group, np.random.Generator], Array]) -> Array:
    """The seed is fixed, so that the same runs always give the same report."""
    rng = np.random.default_rng(0)
    return np.concatenate(
        [
            np.mean([draw(group, rng) for group in groups], axis=0)
            for _ in range(RESAMPLES // _AT_ONCE)
        ]
    )


def _with_replacement(group: Group, rng: np.random.Generator) -> Array:
    chosen = rng.integers(len(group), size=(_AT_ONCE, len(group)))
    correct, turns = (column.take(chosen).sum(axis=1) for column in group.T)
    return np.asarray(100 * correct / turns)


def _with_flipped_signs(group: Group, rng: np.random.Generator) -> Array:
    """A flip swaps the two variants' answers for one dialogue."""
    differences, turns = group.T
    differences = differences[differences != 0]
    signs = 2 * rng.integers(2, size=(_AT_ONCE, len(differences)), dtype=np.int8) - 1
    return np.asarray(100 * (signs @ differences) / turns.sum())
