"""`analysis.json`: what a report shows of a run, so that it needs neither data nor weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from attrs import frozen
from torch.nn.functional import normalize

from dst_cl.data.documents import FORMAT, read_document
from dst_cl.data.streams import Protocol, Task
from dst_cl.evaluation.mistakes import Mistake, mistakes
from dst_cl.evaluation.predictions import Prediction


@frozen(kw_only=True)
class Analysis:
    format: int = FORMAT
    mistakes: dict[str, list[Mistake]]
    """For each task."""
    slot_similarity: dict[str, list[float]]
    """The cosine of each slot's vector with every slot's, in this same order."""

    @classmethod
    def load(cls, path: Path) -> "Analysis":
        return read_document(path, cls, "a run's analysis")


def analyse(
    slot_vectors: Mapping[str, torch.Tensor],
    protocol: Protocol,
    predictions: Sequence[Prediction],
    tasks: Sequence[Task],
    split: str,
) -> Analysis:
    return Analysis(
        mistakes={
            task.name: [*mistakes(predictions, task.split(split), protocol)] for task in tasks
        },
        slot_similarity=_cosines(slot_vectors),
    )


def _cosines(vectors: Mapping[str, torch.Tensor]) -> dict[str, list[float]]:
    if not vectors:
        return {}
    units = normalize(torch.stack([*vectors.values()]).detach().cpu().double(), dim=1)
    return dict(zip(vectors, (units @ units.T).round(decimals=3).tolist(), strict=True))
