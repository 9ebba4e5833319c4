"""The checkpoint of a task in progress, from which training continues exactly."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, define, field
from safetensors.torch import save
from torch import Tensor
from torch.optim import Optimizer

from dst_cl.config.recipe import Recipe
from dst_cl.config.upgrade import upgrade
from dst_cl.errors import InputError
from dst_cl.model.storage.tensors import host_copy, load_tree, save_tree
from dst_cl.model.tracker import Tracker
from dst_cl.registry import Registry
from dst_cl.training.processes import ProcessGroup
from dst_cl.training.schedule import Schedule

logger = logging.getLogger(__name__)


@define
class TrainingStats:
    """What learning one task took, without evaluation."""

    turns: int = 0
    seconds: float = 0.0
    truncated_turns: int = 0
    selected_epochs: list[int] = Factory(list)
    """The best epoch of each phase that selected one on dev."""

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began


@define
class PhaseState:
    """How far one phase has come. `phase` is its place among the task's phases."""

    phase: int = 0
    schedule: Schedule = Factory(Schedule)
    best: dict[str, Tensor] = Factory(dict)
    """The weights of the best epoch so far."""
    moments: dict[str, Any] = Factory(dict)
    """The optimiser's state in the checkpoint that this was loaded from."""

    def restore_optimizer(self, optimizer: Optimizer) -> None:
        if self.moments:
            moments = {int(place): state for place, state in self.moments.items()}
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})


@define
class Checkpointer:
    """Writes the file at `path` at most every `seconds`, and reads it. With no path, it is idle.

    Make it before the task's first update. A resumed run rebuilds the model as it was then, so
    frozen weights that are still the same are left out.
    """

    path: Path | None
    tracker: Tracker
    recipe: Recipe
    ranks: ProcessGroup
    stats: TrainingStats
    seconds: float
    _saved_at: float = field(init=False, factory=time.monotonic)
    _frozen: dict[str, str] = field(init=False)
    """The digest of each tensor that the optimiser cannot change, though a component may."""

    @_frozen.default
    def _frozen_digests(self) -> dict[str, str]:
        backbone = self.tracker.backbone
        named = backbone.named_parameters(remove_duplicate=False)
        trained = {name for name, each in named if each.requires_grad}
        weights = backbone.state_dict() if self.path else {}
        return {name: _digest(each) for name, each in weights.items() if name not in trained}

    def save(self, state: PhaseState, optimizer: Optimizer) -> None:
        is_due = time.monotonic() - self._saved_at >= self.seconds
        if self.path is None or not (is_due and self.ranks.is_rank_zero):
            return
        moments = optimizer.state_dict()["state"]
        tree = {
            "phase": state.phase,
            "schedule": asdict(state.schedule),
            "stats": asdict(self.stats),
            "frozen": self._frozen,
            "weights": self._changed(self.tracker.backbone.state_dict()),
            "best": {} if state.schedule.is_at_best else self._changed(state.best),
            "optimizer": {str(place): each for place, each in moments.items()},
            "components": {key: each.state for key, each in self.recipe.stateful().items()},
        }
        save_tree(self.path, tree)
        self._saved_at = time.monotonic()

    def load(self) -> PhaseState | None:
        """Restore the weights, the components' states and `stats`, if there is a checkpoint."""
        if self.path is None:
            return None
        found = self.ranks.all_gather(self.path.exists())
        if not any(found):
            return None
        if not all(found):
            raise InputError(f"To resume, every machine must be able to read {self.path}.")
        saved = upgrade(load_tree(self.path, self.tracker.device), Registry())
        if not all(self.ranks.all_gather(saved.get("frozen", self._frozen) == self._frozen)):
            logger.warning("The frozen weights are not the checkpoint's, so its task begins again.")
            return None
        backbone, schedule = self.tracker.backbone, Schedule(**saved["schedule"])
        initial = backbone.state_dict()
        best = saved["weights"] if schedule.is_at_best else saved["best"]
        best = host_copy(initial | best) if schedule.best_epoch else {}
        backbone.load_state_dict(initial | saved["weights"])
        for name, value in saved["stats"].items():
            setattr(self.stats, name, value)
        for key, component in self.recipe.stateful().items():
            component.state = saved["components"].get(key, component.state)
        return PhaseState(saved["phase"], schedule, best, saved["optimizer"])

    def _changed(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: each
            for name, each in weights.items()
            if name not in self._frozen or _digest(each) != self._frozen[name]
        }


def _digest(tensor: Tensor) -> str:
    return hashlib.sha256(save(host_copy({"tensor": tensor}))).hexdigest()[:16]
