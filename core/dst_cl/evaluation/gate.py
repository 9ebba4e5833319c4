"""Before and after on the same dialogues, and whether a task was forgotten."""

import logging
from collections.abc import Mapping, Sequence

from attrs import frozen

from dst_cl.data.dialogues import Dialogue
from dst_cl.data.splits import FEWEST_CHECKS
from dst_cl.errors import InputError, TrainingError
from dst_cl.evaluation.significance import chance_of_loss

logger = logging.getLogger(__name__)

_SIGNIFICANCE = 0.05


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


def check_gate(sizes: Mapping[str, int]) -> None:
    """Refuse a gate that could not fail. `sizes` holds the size of each old task's check set."""
    if sizes and max(sizes.values()) < FEWEST_CHECKS:
        raise InputError(
            f"--max-forgetting needs a check set of {FEWEST_CHECKS} dialogues or more, and the "
            "--from model has none. Drop the flag, or train that model with check_size above 0."
        )
    for task, size in sizes.items():
        if size < FEWEST_CHECKS:
            logger.warning("'%s' has %d check dialogues, too few for the gate.", task, size)


def enforce(comparisons: Sequence[TaskComparison], max_forgetting: float) -> None:
    fallen = [
        f"'{each.task}' fell from {each.before:.1f} to {each.after:.1f} (p = {each.p_value:.2g})"
        for each in comparisons
        if each.is_regression(max_forgetting)
    ]
    if fallen:
        raise RegressionError(
            f"The JGA of {', and of '.join(fallen)}, by more than --max-forgetting "
            f"{max_forgetting:g}. No model was written.",
            comparisons,
        )
