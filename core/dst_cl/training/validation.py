"""Predicting and scoring during a run, with the dialogues shared out among the processes."""

from collections.abc import Sequence
from itertools import cycle, islice

from attrs import evolve

from dst_cl.data.dialogues import Dialogue, numbered
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions, scored_part
from dst_cl.model.tracker import Tracker
from dst_cl.training.processes import ProcessGroup


def predictions(
    tracker: Tracker, dialogues: Sequence[Dialogue], ranks: ProcessGroup
) -> list[Prediction]:
    """The part of each turn's prediction that the protocol scores, in the dialogues' order."""
    shards = [*map(iter, ranks.all_gather([*tracker.predict(ranks.shard(dialogues))]))]
    return [
        evolve(prediction, state=scored_part(prediction.state, turn, tracker.protocol))
        for dialogue, shard in zip(dialogues, cycle(shards))
        for turn, prediction in zip(dialogue.turns, islice(shard, len(dialogue.turns)), strict=True)
    ]


def scores(tracker: Tracker, dialogues: Sequence[Dialogue], ranks: ProcessGroup) -> Scores:
    gold = numbered(dialogues)
    made = predictions(tracker, gold, ranks)
    return score_predictions(made, gold, tracker.protocol, tracker.slots)
