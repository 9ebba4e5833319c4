"""What a model's earlier tasks and functions are checked on, before and after it learns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from attrs import evolve

from dst_cl.data.dialogues import ByTask, Dialogue, numbered, text_digest
from dst_cl.data.streams import Task
from dst_cl.data.user_tasks import mark_unlabelled
from dst_cl.evaluation.functions import right_functions
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import correct_turns
from dst_cl.model.inspector import Inspector
from dst_cl.model.tracker import Tracker
from dst_cl.training.pipeline import Pipeline
from dst_cl.workflows.learn.gate import (
    FEWEST,
    FunctionComparison,
    TaskComparison,
    chance_of_loss,
    compare,
)

_Predictions = dict[str, list[Prediction]]
"""For each turn of each dialogue, by its id."""


class Checks:
    """Make it before `tasks` are learned, which takes the scores before, and `compare` after."""

    def __init__(
        self, pipeline: Pipeline, tasks: Sequence[Task], inspectors: Sequence[Inspector]
    ) -> None:
        self._pipeline, tracker = pipeline, pipeline.tracker
        self._functions = tracker.functions
        # What the new data repeats may have been relabelled on purpose.
        repeated = {text_digest(each) for task in tasks for each in task.train}
        stored = {
            name: [each for each in _stored(tracker, name) if text_digest(each) not in repeated]
            for name in dict.fromkeys(task.name for task in tracker.tasks)
        }
        made = [
            evolve(request, domains=(function,))
            for function in self._functions
            for inspector in inspectors
            for request in inspector.requests(tracker, function)
        ]
        self._dialogues = numbered(chain(*stored.values(), made))
        remaining = iter(self._dialogues)
        parts = {name: [*islice(remaining, len(held))] for name, held in stored.items()}
        self._by_task: ByTask = {
            task.name: _for_jga(parts[task.name]) for task in tracker.tasks if task.slots
        }
        self._before = self._predict()
        # The old tasks are judged by their old labels, even where the new data repeats them.
        self._correct = {name: self._count(name, self._before) for name in self._by_task}

    @property
    def sizes(self) -> dict[str, int]:
        """How many dialogues the JGA of each task that was trained on values is taken on."""
        trained = {task.name for task in self._pipeline.tracker.tasks if task.has_values}
        return {name: len(held) for name, held in self._by_task.items() if name in trained}

    def mark_unlabelled(self, added: Sequence[str], task: str) -> None:
        self._by_task = mark_unlabelled(self._by_task, added, task)

    def compare(self) -> tuple[list[TaskComparison], list[FunctionComparison]]:
        after = self._predict()
        tasks = [
            compare(name, True, held, self._correct[name], self._count(name, after))
            for name, held in self._by_task.items()
        ]
        return tasks, [*self._compare_functions(after)]

    def _predict(self) -> _Predictions:
        made: _Predictions = defaultdict(list)
        domains = {name: domain for domain, name in self._pipeline.tracker.functions.items()}
        for each in self._pipeline.predict(self._dialogues):
            made[each.id].append(evolve(each, function=domains.get(each.function or "")))
        return made

    def _count(self, task: str, made: _Predictions) -> list[int]:
        held = self._by_task[task]
        own = [prediction for each in held for prediction in made[each.id]]
        return correct_turns(own, held, self._pipeline.tracker.protocol)

    def _compare_functions(self, after: _Predictions) -> Iterator[FunctionComparison]:
        tracker = self._pipeline.tracker
        turns = defaultdict(list)
        for each in self._dialogues:
            answers = zip(self._before[each.id], after[each.id], strict=True)
            for right, (old, new) in zip(
                right_functions(each, tracker.tasks), answers, strict=True
            ):
                if right and right[0] in self._functions:
                    outcome = (each.id, old.function in right, new.function in right, new.function)
                    turns[right[0]].append(outcome)
        for function, outcomes in turns.items():
            losses = Counter[str]()
            for dialogue, was_right, is_right, _ in outcomes:
                losses[dialogue] += was_right - is_right
            takers = Counter(taker for _, was, still, taker in outcomes if was and not still)
            rival = max(takers, key=takers.__getitem__, default=None)
            yield FunctionComparison(
                function=tracker.schema.function_name(function),
                dialogues=len(losses),
                before=100 * sum(each[1] for each in outcomes) / len(outcomes),
                after=100 * sum(each[2] for each in outcomes) / len(outcomes),
                p_value=chance_of_loss(losses.values()),
                rival=rival and tracker.schema.function_name(rival),
            )


def _stored(tracker: Tracker, task: str) -> list[Dialogue]:
    """Return a task's check set, and its memory too if too few of those were held out."""
    checks = tracker.checks.get(task, ())
    is_small = sum(each.split != "train" for each in checks) < FEWEST
    memory = [evolve(each, split="train") for each in tracker.memory.get(task, ()) if is_small]
    known = {*map(text_digest, checks)}
    return [*checks, *(each for each in memory if text_digest(each) not in known)]


def _for_jga(stored: Sequence[Dialogue]) -> tuple[Dialogue, ...]:
    labelled = tuple(each for each in stored if each.labels_states)
    unseen = tuple(each for each in labelled if each.split != "train")
    return unseen if len(unseen) >= FEWEST else labelled
