"""The checkpoint of a task in progress, from which training continues exactly."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, define, frozen
from torch import Tensor
from torch.optim import Optimizer

from dst_cl.config.recipe import Recipe
from dst_cl.errors import InputError
from dst_cl.model.storage.tensors import load_tree, save_tree
from dst_cl.model.tracker import Tracker
from dst_cl.training.processes import ProcessGroup
from dst_cl.training.schedule import Schedule

_FORMAT_1_KEYS = {"course": "schedule", "effort": "stats", "regularizers": "components"}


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


@frozen
class Checkpointer:
    """Writes and reads the file at `path`. With no path, it does nothing."""

    path: Path | None
    tracker: Tracker
    recipe: Recipe
    ranks: ProcessGroup
    stats: TrainingStats

    def save(self, state: PhaseState, optimizer: Optimizer) -> None:
        if self.path is None or not self.ranks.is_rank_zero:
            return
        moments = optimizer.state_dict()["state"]
        tree = {
            "phase": state.phase,
            "schedule": asdict(state.schedule),
            "stats": asdict(self.stats),
            "weights": self.tracker.backbone.state_dict(),
            "best": state.best,
            "optimizer": {str(place): each for place, each in moments.items()},
            "components": {key: each.state for key, each in self.recipe.stateful().items()},
        }
        save_tree(self.path, tree)

    def load(self) -> PhaseState | None:
        """Restore the weights, the components' states and `stats`, if there is a checkpoint."""
        if self.path is None:
            return None
        found = self.ranks.all_gather(self.path.exists())
        if not any(found):
            return None
        if not all(found):
            raise InputError(f"To resume, every machine must be able to read {self.path}.")
        tree = load_tree(self.path, self.tracker.device)
        saved = {_FORMAT_1_KEYS.get(key, key): value for key, value in tree.items()}
        self.tracker.backbone.load_state_dict(saved["weights"])
        for name, value in saved["stats"].items():
            setattr(self.stats, name, value)
        for key, component in self.recipe.stateful().items():
            component.state = saved["components"].get(key, component.state)
        schedule = Schedule(**saved["schedule"])
        return PhaseState(saved["phase"], schedule, saved["best"], saved["optimizer"])
