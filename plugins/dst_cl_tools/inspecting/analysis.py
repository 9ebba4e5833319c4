"""`analysis.json`: what a report shows of a run, so that it needs neither data nor weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from attrs import Factory, asdict, frozen
from torch.nn.functional import normalize

from dst_cl import Dialogue, Inspector, Prediction, Protocol, Task, Tracker, read_document
from dst_cl.data import Renaming
from dst_cl.evaluation import correct_turns
from dst_cl_tools.inspecting.mistakes import Mistake, mistakes

Tallies = dict[str, tuple[int, int]]
"""By a dialogue's id: its correct turns, and its scored turns."""


@frozen(kw_only=True)
class Analysis:
    mistakes: dict[str, list[Mistake]] = Factory(dict)
    """For each task."""
    slot_similarity: dict[str, list[float]] = Factory(dict)
    """The cosine of each slot's vector with every slot's, in this same order."""
    dialogues: dict[str, Tallies] = Factory(dict)
    """For each task. Format 1 recorded neither these nor `parameters`."""
    parameters: int | None = None
    """Of the backbone's modules, with tied weights counted once."""

    @classmethod
    def load(cls, path: Path) -> "Analysis":
        return read_document(path, cls, "a run's analysis")


class ErrorInspector(Inspector):
    """Records a run's mistakes, its size and the similarity of its slots, for reports."""

    name = "errors"

    def analyse(
        self, tracker: Tracker, predictions: Sequence[Prediction], tasks: Sequence[Task], split: str
    ) -> dict[str, Any]:
        vectors = Renaming(tracker.names.shown).by_slot(tracker.backbone.slot_vectors())
        wrong = {
            task.name: [*mistakes(predictions, task.split(split), tracker.protocol)]
            for task in tasks
        }
        analysis = Analysis(
            mistakes=wrong,
            slot_similarity=_cosines(vectors),
            dialogues={
                task.name: _tallies(predictions, task.split(split), tracker.protocol)
                for task in tasks
            },
            parameters=sum(each.numel() for each in tracker.backbone.parameters()),
        )
        return asdict(analysis)


def _tallies(
    predictions: Sequence[Prediction], dialogues: Sequence[Dialogue], protocol: Protocol
) -> Tallies:
    scored = {each.id: sum(turn.labelled != () for turn in each.turns) for each in dialogues}
    correct = correct_turns((p for p in predictions if p.id in scored), dialogues, protocol)
    return dict(zip(scored, zip(correct, scored.values(), strict=True), strict=True))


def _cosines(vectors: Mapping[str, torch.Tensor]) -> dict[str, list[float]]:
    if not vectors:
        return {}
    units = normalize(torch.stack([*vectors.values()]).detach().cpu().double(), dim=1)
    return dict(zip(vectors, (units @ units.T).round(decimals=3).tolist(), strict=True))
