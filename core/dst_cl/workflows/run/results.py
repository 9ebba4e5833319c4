"""What a run measured, as `results.json` holds it. Accuracies are percentages."""

from functools import partial
from pathlib import Path
from typing import Any

import cattrs
from attrs import evolve, field, frozen
from attrs.validators import min_len

from dst_cl.config.upgrade import upgrade
from dst_cl.data.documents import FORMAT, read_document
from dst_cl.data.files import PathLike
from dst_cl.data.streams import Protocol
from dst_cl.evaluation.calibration import calibration_error
from dst_cl.evaluation.scorer import Scores
from dst_cl.registry import Registry


@frozen(kw_only=True)
class StepResult:
    """What a run measured after learning one task."""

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
    selected_epochs: list[int] | None = None
    """The epoch that each phase kept, if it chose one on dev. Format 1 did not record them."""


@frozen(kw_only=True)
class Results:
    """What a run measured, as `results.json` holds it. Accuracies are percentages."""

    format: int = FORMAT
    first_format: int = FORMAT
    """The format of the release that began the run."""
    config: dict[str, Any]
    protocol: Protocol
    """As it was applied: its selection is `none` if no step selected an epoch."""
    versions: dict[str, str]
    compute: str
    processes: int = 1
    fingerprint: str
    unordered_fingerprint: str
    """The same for every order of the same tasks."""
    from_fingerprint: str = ""
    """Of the weights of the `--from` model."""
    synthetic: bool
    independent: bool = False
    """Whether each task had a tracker of its own. The headline is then `mean_task_jga`."""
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
    held_out_ece: float | None = field()
    """The expected calibration error, pooled over their values. The tasks' own is `scores.ece`."""
    folder: Path = field(default=Path(), eq=False)
    """Where the run is. It is not part of the file."""

    @held_out_jga.default
    def _pooled_held_out_jga(self) -> float | None:
        turns = sum(each.turns for each in self.held_out.values())
        correct = sum(each.jga * each.turns for each in self.held_out.values())
        return correct / turns if turns else None

    @held_out_ece.default
    def _pooled_held_out_ece(self) -> float | None:
        return calibration_error(*(each.confidence_bins for each in self.held_out.values()))

    @classmethod
    def load(cls, folder: PathLike, registry: Registry | None = None) -> "Results":
        """Read the finished run in `folder`. The components of `registry` upgrade its `config`."""
        door = partial(upgrade, registry=registry or Registry.installed())
        results = read_document(Path(folder) / "results.json", cls, "a run's results", door)
        return evolve(results, folder=Path(folder))

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of `results.json`."""
        document: dict[str, Any] = cattrs.unstructure(self)
        del document["folder"]
        return document
