"""What a run measured, as `results.json` holds it. Accuracies are percentages."""

import os
from pathlib import Path
from typing import Any, TypeVar

import cattrs
from attrs import evolve, field, frozen
from attrs.validators import min_len

from dst_cl.data.files import read_json, reading
from dst_cl.data.streams import Protocol
from dst_cl.evaluation.scorer import Scores
from dst_cl.model.storage.models import check_format

RESULTS_FORMAT = 1
converter = cattrs.Converter(detailed_validation=False)
T = TypeVar("T")


def read_document(path: Path, kind: type[T], newest_format: int, what: str) -> T:
    document = read_json(path)
    check_format(document, newest_format, path)
    with reading(path, what):
        return converter.structure(document, kind)


@frozen(kw_only=True)
class StepResult:
    task: str
    jga: float
    """Pooled over the turns of all tasks so far."""
    per_task: dict[str, float]
    memory: dict[str, int]
    train_turns: int
    train_seconds: float
    truncated_turns: dict[str, int]
    """How many turns a length limit cut, in `train` and in `eval`."""
    jga_before: float | None = None
    """The task's zero-shot JGA just before this step, if the run measures forward transfer."""


@frozen(kw_only=True)
class Results:
    format: int = RESULTS_FORMAT
    config: dict[str, Any]
    protocol: Protocol
    versions: dict[str, str]
    compute: str
    processes: int = 1
    fingerprint: str
    unordered_fingerprint: str
    """The same for every order of the same tasks."""
    from_fingerprint: str = ""
    """Of the weights of the `--from` model."""
    synthetic: bool
    average_jga: float
    whole_jga: float
    mean_task_jga: float
    forgetting: float | None
    backward_transfer: float | None
    forward_transfer: float | None
    start: dict[str, float]
    """The JGA, before any training, of the tasks that the `--from` model had learned."""
    steps: list[StepResult] = field(validator=min_len(1))
    scores: Scores
    """The last step in detail, pooled over all tasks."""
    task_scores: dict[str, Scores]
    held_out: dict[str, Scores]
    """The tasks that the benchmark scores and never teaches."""
    held_out_jga: float | None = field()
    """Pooled over the turns of those tasks."""
    folder: Path = field(default=Path(), eq=False)
    """Where the run is. It is not part of the file."""

    @held_out_jga.default
    def _pooled_held_out_jga(self) -> float | None:
        turns = sum(each.turns for each in self.held_out.values())
        correct = sum(each.jga * each.turns for each in self.held_out.values())
        return correct / turns if turns else None

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Results":
        """The results of the finished run in `folder`."""
        path = Path(folder) / "results.json"
        results = read_document(path, cls, RESULTS_FORMAT, "a run's results")
        return evolve(results, folder=Path(folder))

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = converter.unstructure(self)
        del document["folder"]
        return document
