"""Before and after on the same dialogues, and whether a task or a function was forgotten."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from attrs import evolve, frozen

from dst_cl.data.dialogues import Dialogue
from dst_cl.errors import InputError, TrainingError

logger = logging.getLogger("dst_cl.learn")

_SIGNIFICANCE = 0.05
FEWEST = math.ceil(-math.log2(_SIGNIFICANCE))
"""With fewer dialogues, even a loss on every one of them could be chance."""
_CLEAR_SHARE = 1 / 3
"""Of the turns that a function got. A few always move to a new function that is near it."""
Verdict = Literal["passed", "inconclusive", "failed"]


@frozen(kw_only=True)
class TaskComparison:
    """One task's JGA before and after. With no dialogues to take it on, it is None."""

    task: str
    old: bool
    """Whether the dialogues are the model's stored ones, and not the new data's dev set."""
    dialogues: int
    trained_on: bool = False
    """Whether some were trained on, as when a small task is checked on its memory."""
    before: float | None
    """None also if the model knew none of the task's slots."""
    after: float | None
    p_value: float | None
    """The chance of so large a drop, if neither model were the better one."""
    verdict: Verdict | None = None
    """The gate's, if there is one. A fall beyond the limit is inconclusive if it may be chance."""

    def is_regression(self, max_forgetting: float) -> bool:
        if not self.old or self.before is None or self.after is None or self.p_value is None:
            return False
        return round(self.before - self.after, 9) > max_forgetting and self.p_value < _SIGNIFICANCE


@frozen(kw_only=True)
class FunctionComparison:
    """The percentage of an earlier function's turns that reach it, before and after."""

    function: str
    dialogues: int
    """The stored ones, and those made from its definition."""
    before: float
    after: float
    p_value: float
    rival: str | None
    """The function that took most of the turns that it lost. None if most got no function."""
    verdict: Verdict | None = None


class RegressionError(TrainingError):
    """An old task or function got worse by more than was allowed, so no model was written."""

    def __init__(
        self,
        message: str,
        comparisons: Sequence[TaskComparison] = (),
        functions: Sequence[FunctionComparison] = (),
    ) -> None:
        super().__init__(message)
        self.comparisons = tuple(comparisons)
        self.functions = tuple(functions)


def compare(
    task: str, old: bool, dialogues: Sequence[Dialogue], before: list[int] | None, after: list[int]
) -> TaskComparison:
    """`before` and `after` hold the number of correct turns in each of `dialogues`."""
    turns = sum(turn.labelled != () for dialogue in dialogues for turn in dialogue.turns)
    return TaskComparison(
        task=task,
        old=old,
        dialogues=len(dialogues),
        trained_on=any(each.split == "train" for each in dialogues),
        before=100 * sum(before) / turns if before else None,
        after=100 * sum(after) / turns if after else None,
        p_value=chance_of_loss(map(int.__sub__, before, after)) if before else None,
    )


def chance_of_loss(losses: Iterable[int]) -> float:
    """The exact one-sided p-value of a sign-flip test.

    Each loss is one dialogue's correct turns before, less those after. Turns are not the unit,
    because one error stays in all later turns of its dialogue.
    """
    observed, chances = 0, {0: 1.0}
    for loss in filter(None, losses):
        observed += loss
        flipped: defaultdict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            flipped[total + loss] += chance / 2
            flipped[total - loss] += chance / 2
        chances = flipped
    return min(sum(chance for total, chance in chances.items() if total >= observed), 1.0)


def check_gate(sizes: Mapping[str, int]) -> None:
    """Refuse a limit on JGA that could not fail. `sizes` counts each old task's dialogues."""
    if sizes and not any(sizes.values()):
        raise InputError(
            "--max-forgetting needs a check set or a memory, and the --from model has none. "
            "Drop the flag, or train that model with check_size above 0."
        )
    for task, size in sizes.items():
        if size < FEWEST:
            logger.warning("'%s' has %d stored dialogues, too few to rule out chance.", task, size)


def enforce(
    tasks: Sequence[TaskComparison],
    functions: Sequence[FunctionComparison],
    max_forgetting: float | None,
    strict: bool = False,
) -> tuple[tuple[TaskComparison, ...], tuple[FunctionComparison, ...]]:
    """Return the comparisons with their verdicts, or raise `RegressionError`.

    With no limit, only a function's clear fall fails: a third of its turns, and beyond chance.
    """
    limit = max_forgetting
    tasks = tuple(evolve(each, verdict=_verdict(each, limit)) for each in tasks)
    functions = tuple(evolve(each, verdict=_function_verdict(each, limit)) for each in functions)
    judged: list[FunctionComparison | TaskComparison] = [*functions, *tasks]
    fallen = [each for each in judged if each.verdict in ("failed", "inconclusive")]
    report = " ".join(_fall(each, limit) for each in fallen)
    if any(strict or each.verdict == "failed" for each in fallen):
        advice = (
            " Add examples of both, or make their descriptions differ. To accept the fall, give "
            "--max-forgetting 100."
        )
        message = f"{report} No model was written.{advice if limit is None else ''}"
        raise RegressionError(message, tasks, functions)
    if fallen:
        logger.warning("%s That may be chance, so the model is kept. --strict refuses it.", report)
    return tasks, functions


def _fall(fallen: TaskComparison | FunctionComparison, limit: float | None) -> str:
    sizes = f"fell from {fallen.before:.1f} to {fallen.after:.1f}"
    sizes += "" if limit is None else f", by more than --max-forgetting {limit:g}"
    evidence = f"({fallen.verdict}: p = {fallen.p_value:.2g} on {fallen.dialogues} dialogues)"
    if isinstance(fallen, TaskComparison):
        return f"The JGA of '{fallen.task}' {sizes} {evidence}."
    rival = f"'{fallen.rival}'" if fallen.rival else "no function"
    return (
        f"Requests for '{fallen.function}' now go to {rival}: the percentage that reach it "
        f"{sizes} {evidence}."
    )


def _verdict(comparison: TaskComparison, limit: float | None) -> Verdict | None:
    if limit is None or not comparison.old or comparison.before is None or comparison.after is None:
        return None
    if comparison.is_regression(limit):
        return "failed"
    return "inconclusive" if round(comparison.before - comparison.after, 9) > limit else "passed"


def _function_verdict(comparison: FunctionComparison, limit: float | None) -> Verdict:
    allowed = _CLEAR_SHARE * comparison.before if limit is None else limit
    if round(comparison.before - comparison.after - allowed, 9) <= 0:
        return "passed"
    if comparison.p_value < _SIGNIFICANCE:
        return "failed"
    return "passed" if limit is None else "inconclusive"
