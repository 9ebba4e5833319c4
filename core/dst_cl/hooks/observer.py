"""The hook for loggers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dst_cl.hooks.component import Component


class Observer(Component):
    """Receives a run's events, and changes nothing. Override any of its methods.

    It is no part of a run's configuration, so a run may resume with other observers. A resumed run
    reports only what is left. Under torchrun, only rank 0 calls its observers.
    """

    kind = "observer"

    def run_started(self, folder: Path, config: Mapping[str, Any]) -> None:
        """Called first, with the run's folder, which it may write to, and its settings."""

    def note(self, message: str) -> None:
        """Called with a line of progress, meant for people."""

    def task_started(self, task: str, number: int, tasks: int) -> None:
        """Called before a task. `number` counts from 1, up to `tasks`."""

    def phase_started(self, phase: str, epochs: int, updates_done: int, updates: int) -> None:
        """Called before a phase. `updates_done` of its `updates` came before a resume."""

    def updated(self, loss: float) -> None:
        """Called with each update's loss. On a GPU, the calls for several come together."""

    def epoch_ended(self, epoch: int, dev_jga: float | None) -> None:
        """Called with the epoch, from 1 in each phase, and its dev JGA if it has one."""

    def task_ended(self, step: Mapping[str, Any]) -> None:
        """Called with the new entry of `steps` in `results.json`."""

    def run_ended(self, results: Mapping[str, Any]) -> None:
        """Called with what `results.json` holds."""

    def close(self) -> None:
        """Follows `run_started` however the run ends, also after an error or Ctrl-C."""
