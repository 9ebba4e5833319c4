"""Progress on standard error: bars in a terminal, and a line an epoch anywhere else."""

import json
import shlex
import time
from contextlib import AbstractContextManager, closing
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from dst_cl.config.plan import Plan
from dst_cl.errors import printable
from dst_cl.hooks.observer import Observer


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=self._console,
            disable=not self._console.is_terminal,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
        )
        self._run_bar = self._bars.add_task("all tasks", total=None, status="")
        self._phase_bar = self._bars.add_task("", total=None, visible=False, status="")
        self._label = self._task = self._dev = ""
        self._tasks_done = self._epochs = self._first = self._done = self._updates = 0
        self._began = 0.0
        self._losses: list[float] = []

    def close(self) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def note(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def task_started(self, task: str, number: int, tasks: int) -> None:
        self._bars.start()
        self._task, self._tasks_done = f"[{number}/{tasks}] {printable(task)}", number - 1
        self._bars.update(self._run_bar, total=tasks, completed=number - 1)

    def phase_started(self, phase: str, epochs: int, updates_done: int, updates: int) -> None:
        self._label = self._task if phase == "train" else f"{self._task}, {printable(phase)}"
        self._epochs, self._updates, self._dev = epochs, updates, ""
        self._first = self._done = updates_done
        self._began = time.monotonic()
        self._bars.reset(
            self._phase_bar,
            total=updates,
            completed=updates_done,
            description=self._label,
            visible=True,
            status="",
        )

    def updated(self, loss: float) -> None:
        self._done += 1
        self._losses.append(loss)
        self._bars.update(self._phase_bar, advance=1, status=f"loss {loss:.3f}{self._dev}")
        self._bars.update(self._run_bar, completed=self._tasks_done + self._done / self._updates)

    def epoch_ended(self, epoch: int, dev_jga: float | None) -> None:
        self._dev = "" if dev_jga is None else f", dev JGA {dev_jga:.1f}"
        if self._losses and not self._console.is_terminal:
            pace = (time.monotonic() - self._began) / (self._done - self._first)
            left = timedelta(seconds=round(pace * (self._updates - self._done)))
            loss = sum(self._losses) / len(self._losses)
            self.note(
                f"{self._label}: epoch {epoch}/{self._epochs}, "
                f"loss {loss:.3f}{self._dev}, {left} left"
            )
        self._losses.clear()


def progress_display(shown: bool) -> AbstractContextManager[Observer]:
    """The display, or an observer that does nothing."""
    return closing(ProgressDisplay() if shown else Observer())


def description(plan: Plan) -> str:
    recipe, settings = plan.recipe, plan.settings
    parts = [f"Backbone {plan.backbone.name}"]
    if recipe.method.name != "none":
        parts.append(f"method {recipe.method.name}{' (recommended)' * plan.recommended}")
    if recipe.policy:
        use = "replayed" if settings.replay else "not replayed"
        parts.append(f"memory {recipe.policy.name} ({settings.memory_size} dialogues, {use})")
    for kind, chosen in (
        ("distill", recipe.distillers),
        ("regularizer", recipe.regularizers),
        ("transform", recipe.transforms),
    ):
        if chosen:
            parts.append(f"{kind} {','.join(component.name for component in chosen)}")
    return "; ".join(parts)


def recommended_flags(plan: Plan) -> str:
    """The flags that name all of the recommendation, which may be more than a method."""
    flags = []
    for key, value in ({"backbone.name": plan.backbone.name} | plan.recommendation).items():
        if key in ("backbone.name", "method.name", "memory.name"):
            flags += [f"--{key.removesuffix('.name')}", value]
        else:
            flags += [
                "--set",
                f"{key}={value if isinstance(value, str) else json.dumps(value)}",
            ]
    return shlex.join(flags)
