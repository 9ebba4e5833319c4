"""`analysis.json`: what a report shows of a run, so that it needs neither data nor weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from attrs import Factory, asdict, frozen
from torch.nn.functional import normalize

from dst_cl import Inspector, Tracker
from dst_cl.data.documents import read_document
from dst_cl.data.slot_names import Renaming
from dst_cl.data.streams import Task
from dst_cl.evaluation.predictions import Prediction
from dst_cl_tools.inspecting.mistakes import Mistake, mistakes


@frozen(kw_only=True)
class Analysis:
    mistakes: dict[str, list[Mistake]] = Factory(dict)
    """For each task."""
    slot_similarity: dict[str, list[float]] = Factory(dict)
    """The cosine of each slot's vector with every slot's, in this same order."""

    @classmethod
    def load(cls, path: Path) -> "Analysis":
        return read_document(path, cls, "a run's analysis")


class ErrorInspector(Inspector):
    """Records a run's mistakes and the similarity of its slots, for reports."""

    name = "errors"

    def analyse(
        self, tracker: Tracker, predictions: Sequence[Prediction], tasks: Sequence[Task], split: str
    ) -> dict[str, Any]:
        vectors = Renaming(tracker.names.shown).by_slot(tracker.backbone.slot_vectors())
        wrong = {
            task.name: [*mistakes(predictions, task.split(split), tracker.protocol)]
            for task in tasks
        }
        return asdict(Analysis(mistakes=wrong, slot_similarity=_cosines(vectors)))


def _cosines(vectors: Mapping[str, torch.Tensor]) -> dict[str, list[float]]:
    if not vectors:
        return {}
    units = normalize(torch.stack([*vectors.values()]).detach().cpu().double(), dim=1)
    return dict(zip(vectors, (units @ units.T).round(decimals=3).tolist(), strict=True))
