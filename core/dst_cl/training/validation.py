"""Scoring a tracker on several tasks at once."""

from collections.abc import Sequence

from attrs import evolve, frozen

from dst_cl.data.streams import Task
from dst_cl.training.processes import ProcessGroup
from dst_cl.model.tracker import Tracker, predictions
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions, scored_part


@frozen
class Evaluation:
    predictions: list[Prediction]
    pooled: Scores
    by_task: dict[str, Scores]

    @property
    def per_task(self) -> dict[str, float]:
        return {task: scores.jga for task, scores in self.by_task.items()}


def evaluate(tracker: Tracker, tasks: Sequence[Task], split: str, ranks: ProcessGroup) -> Evaluation:
    protocol, slots = tracker.protocol, tracker.slots
    pooled, by_task = [], {}
    for task in tasks:
        dialogues = task.split(split)
        turns = (turn for dialogue in dialogues for turn in dialogue.turns)
        made = [
            evolve(prediction, state=scored_part(prediction.state, turn, protocol))
            for prediction, turn in zip(predictions(tracker, dialogues, ranks), turns, strict=True)
        ]
        by_task[task.name] = score_predictions(made, dialogues, protocol, slots)
        pooled += made
    gold = [dialogue for task in tasks for dialogue in task.split(split)]
    return Evaluation(pooled, score_predictions(pooled, gold, protocol, slots), by_task)
