"""Telling the values that a tracker was trained on from new ones, by their digests alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from dst_cl import DONTCARE, Inspector, Task, Tracker
from dst_cl.data import value_digest
from dst_cl.evaluation import JudgedTurn

_FEW_NEW = 0.1


def _novelty(tracker: Tracker) -> Callable[[str, tuple[str, ...]], bool]:
    """Whether a slot's label is new. It is not, if a task of that slot recorded no digests."""
    tasks = [(task, {*(task.value_digests or ())}) for task in tracker.tasks]

    @cache
    def is_new(slot: str, ways: tuple[str, ...]) -> bool:
        return DONTCARE not in ways and not any(
            task.value_digests is None or value_digest(way, task.fingerprint) in digests
            for task, digests in tasks
            if slot in task.slots
            for way in ways
        )

    return is_new


def new_value_outcomes(tracker: Tracker, turns: Iterable[JudgedTurn]) -> Sequence[bool]:
    """Whether the tracker found each gold value that its training never had."""
    is_new, known = _novelty(tracker), {*tracker.slots}
    return [
        turn.outcomes[slot] == "correct"
        for turn in turns
        for slot, ways in turn.gold.items()
        if slot in known and is_new(slot, tuple(ways))
    ]


class NoveltyInspector(Inspector):
    """Warns of a dev set that repeats the training values, and so cannot test new ones."""

    name = "novelty"

    def task_warnings(self, tracker: Tracker, task: Task) -> Iterator[str]:
        is_new, described = _novelty(tracker), tracker.schema.slot
        labels = [label for each in task.dev for label in each.labels]
        new = [
            is_new(slot, ways)
            for slot, ways in labels
            if not described(slot).allowed and described(slot).type != "boolean"
        ]
        if sum(new) < _FEW_NEW * len(new):
            yield (
                f"Only {sum(new)} of the {len(new)} dev values of '{task.name}' are new to the "
                "model, so its dev JGA says little about values that training lacks. Evaluate it "
                "on dialogues that hold some."
            )
