"""Compose a run from objects: a policy defined here, and bundled components with own options."""

from collections.abc import Sequence

import dst_cl
from dst_cl_plugins.backbones.trade.backbone import Trade
from dst_cl_plugins.benchmarks.demo.benchmark import Demo
from dst_cl_plugins.distillers import ClassifierPredictions


class Fullest(dst_cl.MemoryPolicy):
    """Keep the dialogues that show the most different values."""

    name = "fullest"

    def rank(self, candidates: dst_cl.Candidates, quota: int) -> Sequence[int]:
        counts = [
            len({value for turn in dialogue.turns for value in turn.values.values()})
            for dialogue in candidates.dialogues
        ]
        return sorted(range(len(counts)), key=lambda place: -counts[place])


results = dst_cl.run(
    benchmark=Demo(dialogues=40),
    tasks=["restaurant", "taxi"],
    backbone=Trade(width=48),
    memory=Fullest(),
    distill=["efd", ClassifierPredictions(weight=0.3)],
    batch_size=8,
)
print(f"Whole JGA on synthetic data: {results.whole_jga:.1f}")

tracker = dst_cl.Tracker.load(results.folder)
dialogue = dst_cl.Dialogue("mine", [dst_cl.Turn(user="Book a taxi to the zoo.")])
for prediction in tracker.predict([dialogue]):
    print(prediction.state)
