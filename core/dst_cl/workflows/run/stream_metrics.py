"""Metrics over a stream. Each row maps the tasks learned so far to their JGA after one step."""

from collections.abc import Mapping, Sequence
from statistics import fmean

Rows = Sequence[Mapping[str, float]]


def _earlier_scores(rows: Rows) -> dict[str, list[float]]:
    """Each old task's scores, from the step that learned it to the last but one."""
    history = {task: [row[task] for row in rows[:-1] if task in row] for task in rows[-1]}
    return {task: scores for task, scores in history.items() if scores}


def backward_transfer(rows: Rows) -> float | None:
    """How much the old tasks gained since each was learned. None if there is no old task."""
    changes = [rows[-1][task] - scores[0] for task, scores in _earlier_scores(rows).items()]
    return fmean(changes) if changes else None


def forgetting(rows: Rows) -> float | None:
    """How far the old tasks ended below their earlier best. None if there is no old task."""
    drops = [max(scores) - rows[-1][task] for task, scores in _earlier_scores(rows).items()]
    return fmean(drops) if drops else None


def forward_transfer(before_learning: Sequence[float | None]) -> float | None:
    """The mean JGA of tasks just before each was learned, where that was measured."""
    measured = [jga for jga in before_learning if jga is not None]
    return fmean(measured) if measured else None
