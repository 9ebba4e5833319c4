"""Predicting and scoring during a run, with the dialogues shared out among the processes."""

from collections.abc import Sequence
from itertools import cycle, islice

from attrs import evolve

from dst_cl.data.dialogues import Dialogue, domain_of, domains_of, numbered, text_digest
from dst_cl.data.streams import Task
from dst_cl.evaluation.calibration import fit_scaling
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, judged_turns, score_predictions, scored_part
from dst_cl.model.tracker import Tracker
from dst_cl.training.processes import ProcessGroup

_MOST_TO_CALIBRATE_ON = 50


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


def calibrate(tracker: Tracker, task: Task, ranks: ProcessGroup) -> None:
    """Fit the confidences of each of the task's domains on its dev dialogues."""
    dev = numbered(sorted(task.dev, key=text_digest)[:_MOST_TO_CALIBRATE_ON])
    raw = predictions(evolve(tracker, calibration={}), dev, ranks)
    values = [
        (slot, outcome, (turn.dialogue.id, slot, turn.predicted[slot]))
        for turn in judged_turns(raw, dev, tracker.protocol)
        for slot, outcome in turn.confidences().items()
    ]
    for domain in domains_of(task.slots):
        if own := [(outcome, key) for slot, outcome, key in values if domain_of(slot) == domain]:
            outcomes, keys = zip(*own, strict=True)
            tracker.calibration = {
                **tracker.calibration,
                domain: fit_scaling(outcomes, len({*keys})),
            }
