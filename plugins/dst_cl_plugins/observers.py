"""Loggers."""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from textwrap import indent
from typing import Any

from dst_cl import InputError, Observer

_FINAL = ("whole_jga", "average_jga", "mean_task_jga", "forgetting", "backward_transfer")


class TensorBoard(Observer):
    """Log losses and accuracies to the folder `tensorboard` in the run's own."""

    name = "tensorboard"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not find_spec("tensorboard"):
            raise InputError("TensorBoard is not installed. Install dst-cl[tensorboard].")

    def run_started(self, folder: Path, config: Mapping[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder / "tensorboard"))
        self._writer.add_text("config", indent(json.dumps(config, indent=2), "    "))

    def task_started(self, task: str, number: int, tasks: int) -> None:
        self._task, self._number = task, number

    def phase_started(self, phase: str, epochs: int, updates_done: int, updates: int) -> None:
        # Each phase has its own curve, so a resumed run goes on at the right place.
        self._curve, self._updates = f"{self._number:02} {self._task}/{phase}", updates_done

    def updated(self, loss: float) -> None:
        self._updates += 1
        self._writer.add_scalar(f"loss/{self._curve}", loss, self._updates)

    def epoch_ended(self, epoch: int, dev_jga: float | None) -> None:
        if dev_jga is not None:
            self._writer.add_scalar(f"dev_jga/{self._curve}", dev_jga, epoch)

    def task_ended(self, step: Mapping[str, Any]) -> None:
        for name in ("jga", "train_seconds"):
            self._writer.add_scalar(f"steps/{name}", step[name], self._number)
        for task, jga in step["per_task"].items():
            self._writer.add_scalar(f"task_jga/{task}", jga, self._number)

    def run_ended(self, results: Mapping[str, Any]) -> None:
        for name in _FINAL:
            if results[name] is not None:
                self._writer.add_scalar(f"results/{name}", results[name], len(results["steps"]))

    def close(self) -> None:
        self._writer.close()
