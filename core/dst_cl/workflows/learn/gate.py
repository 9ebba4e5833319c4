"""Before and after on the same dialogues, and whether a task was forgotten."""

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
_FEWEST = math.ceil(-math.log2(_SIGNIFICANCE))
"""With fewer dialogues, even a loss on every one of them could be chance."""
Verdict = Literal["passed", "inconclusive", "failed"]


@frozen(kw_only=True)
class TaskComparison:
    """One task's JGA, on dialogues that were not trained on. Without any, it is None."""

    task: str
    old: bool
    """Whether the dialogues are the model's check set, and not the new data's dev set."""
    dialogues: int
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


class RegressionError(TrainingError):
    """An old task got worse by more than was allowed, so no model was written."""

    def __init__(self, message: str, comparisons: Sequence[TaskComparison] = ()) -> None:
        super().__init__(message)
        self.comparisons = tuple(comparisons)


def compare(
    task: str, old: bool, dialogues: Sequence[Dialogue], before: list[int] | None, after: list[int]
) -> TaskComparison:
    """`before` and `after` hold the number of correct turns in each of `dialogues`."""
    turns = sum(turn.labelled != () for dialogue in dialogues for turn in dialogue.turns)
    return TaskComparison(
        task=task,
        old=old,
        dialogues=len(dialogues),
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
    """Refuse a gate that could not fail. `sizes` holds the size of each old task's check set."""
    if sizes and max(sizes.values()) < _FEWEST:
        raise InputError(
            f"--max-forgetting needs a check set of {_FEWEST} dialogues or more, and the "
            "--from model has none. Drop the flag, or train that model with check_size above 0."
        )
    for task, size in sizes.items():
        if size < _FEWEST:
            logger.warning("'%s' has %d check dialogues, too few for the gate.", task, size)


def enforce(
    comparisons: Sequence[TaskComparison], max_forgetting: float, strict: bool = False
) -> tuple[TaskComparison, ...]:
    """Give each old task its verdict, and report every fall beyond the limit."""
    judged = tuple(evolve(each, verdict=_verdict(each, max_forgetting)) for each in comparisons)
    fallen = [each for each in judged if each.verdict in ("failed", "inconclusive")]
    report = " ".join(
        f"The JGA of '{each.task}' fell from {each.before:.1f} to {each.after:.1f}, by more than "
        f"--max-forgetting {max_forgetting:g} ({each.verdict}: p = {each.p_value:.2g} on "
        f"{each.dialogues} dialogues)."
        for each in fallen
    )
    if any(strict or each.verdict == "failed" for each in fallen):
        raise RegressionError(f"{report} No model was written.", judged)
    if fallen:
        logger.warning("%s That may be chance, so the model is kept. --strict refuses it.", report)
    return judged


def _verdict(comparison: TaskComparison, max_forgetting: float) -> Verdict | None:
    if not comparison.old or comparison.before is None or comparison.after is None:
        return None
    if comparison.is_regression(max_forgetting):
        return "failed"
    fall = round(comparison.before - comparison.after, 9)
    return "inconclusive" if fall > max_forgetting else "passed"
