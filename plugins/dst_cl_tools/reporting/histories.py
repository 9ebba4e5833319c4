"""Each task's JGA after each step, and the task that lost most."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from attrs import frozen

from dst_cl import Results
from dst_cl_tools.reporting.statistics import ROUNDING


@frozen(kw_only=True)
class Decline:
    task: str
    best: float
    last: float
    step: int
    """The place of the step, after its best, in which it fell most."""
    fall: float


@frozen(kw_only=True)
class History:
    """The mean of a variant's runs in one task order."""

    order: int | None
    """None if the table has only one."""
    runs: int
    steps: list[str]
    """The task that each step learned. A `--from` model's scores come first, as `(start)`."""
    jga: dict[str, dict[int, float]]
    """By task, and by the place of each step after which it was scored."""

    def worst_decline(self) -> Decline | None:
        """Return the task that ended furthest below its best, or None if none ended below it."""
        end = len(self.steps) - 1
        task = max(self.jga, key=lambda task: max(self.jga[task].values()) - self.jga[task][end])
        scores = self.jga[task]
        peak = max(reversed(scores), key=scores.__getitem__)
        if scores[peak] - scores[end] < ROUNDING:
            return None
        falls = {step: scores[step - 1] - scores[step] for step in scores if step > peak}
        step = max(falls, key=falls.__getitem__)
        return Decline(task=task, best=scores[peak], last=scores[end], step=step, fall=falls[step])


def order_numbers(runs: Sequence[Results]) -> dict[str, int]:
    """Return each fingerprint's `--order`, or its place where `--tasks` made the orders."""
    numbers = {run.fingerprint: run.config["benchmark"].get("order", 1) for run in runs}
    if len({*numbers.values()}) < len(numbers):
        return {fingerprint: place for place, fingerprint in enumerate(numbers, 1)}
    return numbers


def histories_of(runs: Sequence[Results], orders: Mapping[str, int]) -> tuple[History, ...]:
    """Return a history for each of the `orders` that some of the runs have."""
    return tuple(
        _history(alike, order if len(orders) > 1 else None)
        for fingerprint, order in orders.items()
        if (alike := [run for run in runs if run.fingerprint == fingerprint])
    )


def _history(runs: Sequence[Results], order: int | None) -> History:
    skipped = 0 if runs[0].start else 1
    names = ["(start)", *(step.task for step in runs[0].steps)][skipped:]
    scores = [[run.start, *(step.per_task for step in run.steps)][skipped:] for run in runs]
    steps = [*enumerate(zip(*scores, strict=True))]
    jga = {
        task: {n: fmean(each[task] for each in step) for n, step in steps if task in step[0]}
        for task in scores[0][-1]
    }
    return History(order=order, runs=len(runs), steps=names, jga=jga)
