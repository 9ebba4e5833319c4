"""Predicting and scoring during a run, with the dialogues shared out among the processes."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import cycle, islice

from attrs import evolve, frozen

from dst_cl.data.dialogues import Dialogue, domain_of, domains_of, numbered, text_digest
from dst_cl.data.streams import Task
from dst_cl.evaluation.calibration import fit_scaling
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, judged_turns, score_predictions, scored_part
from dst_cl.model.devices import Compute
from dst_cl.model.tracker import Tracker
from dst_cl.training.processes import ProcessGroup

_MOST_TO_CALIBRATE_ON = 50


@frozen
class Evaluator:
    compute: Compute
    ranks: ProcessGroup

    def predict(self, tracker: Tracker, dialogues: Sequence[Dialogue]) -> list[Prediction]:
        """The part of each turn's prediction that the protocol scores, in the dialogues' order."""
        # In bf16 a prediction depends on what shares its batch, so a CPU keeps to fp32.
        with self.compute.autocast() if self.compute.on_gpu else nullcontext():
            own = [*tracker.predict(self.ranks.shard(dialogues))]
        shards = [*map(iter, self.ranks.all_gather(own))]
        return [
            evolve(made, state=scored_part(made.state, turn, tracker.protocol))
            for dialogue, shard in zip(dialogues, cycle(shards))
            for turn, made in zip(dialogue.turns, islice(shard, len(dialogue.turns)), strict=True)
        ]

    def score(self, tracker: Tracker, dialogues: Sequence[Dialogue]) -> Scores:
        gold = numbered(dialogues)
        return score_predictions(self.predict(tracker, gold), gold, tracker.protocol, tracker.slots)

    def calibrate(self, tracker: Tracker, task: Task) -> None:
        """Fit the confidences of each of the task's domains on its dev dialogues."""
        dev = numbered(sorted(task.dev, key=text_digest)[:_MOST_TO_CALIBRATE_ON])
        raw = self.predict(evolve(tracker, calibration={}), dev)
        values = [
            (slot, outcome, (turn.dialogue.id, slot, turn.predicted[slot]))
            for turn in judged_turns(raw, dev, tracker.protocol)
            for slot, outcome in turn.confidences().items()
        ]
        for domain in domains_of(task.slots):
            if own := [(each, key) for slot, each, key in values if domain_of(slot) == domain]:
                outcomes, keys = zip(*own, strict=True)
                scaling = fit_scaling(outcomes, len({*keys}))
                tracker.calibration = {**tracker.calibration, domain: scaling}
