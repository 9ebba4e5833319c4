"""Whether one tracker is worse than another on the same dialogues, by more than chance."""

from collections import defaultdict
from collections.abc import Iterable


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
