"""One of many runs: doing it in a process of its own, and what became of it."""

import os
import traceback
from collections.abc import Mapping
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import torch
from attrs import frozen

from dst_cl import InputError, Results, TrainingError, run
from dst_cl.model import keep_freed_memory


@frozen
class Outcome:
    """What became of one run. It has either `results` or an `error`."""

    folder: Path
    results: Results | None = None
    error: str | None = None
    skipped: bool = False
    """Whether it had finished before."""


@frozen(eq=False)
class Job:
    folder: Path
    arguments: Mapping[str, Any]
    threads: int
    working_folder: Path

    def work(self, place: int = 0) -> Outcome:
        """Call it in the job's own process. Places take the GPUs in turn."""
        os.chdir(self.working_folder)
        keep_freed_memory()
        torch.set_num_threads(self.threads)
        if gpus := torch.cuda.device_count():
            torch.cuda.set_device(place % gpus)
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log.txt").open("a", 1, "utf-8") as log, redirect_stderr(log):
            try:
                return Outcome(self.folder, self._resume())
            except Exception as error:  # Whatever stops one run must not stop the others.
                traceback.print_exc()
                return self.failed(error)

    def skip(self) -> Outcome:
        """Resuming a finished run trains nothing, and checks that its settings and data hold."""
        try:
            return Outcome(self.folder, self._resume(device="cpu", progress=False), skipped=True)
        except Exception as error:
            return self.failed(error)

    def failed(self, error: Exception) -> Outcome:
        kind = "" if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: "
        return Outcome(self.folder, error=f"{kind}{error}")

    def killed(self) -> Outcome:
        cause = "Its process ended without a result. It may have been killed for lack of memory."
        return Outcome(self.folder, error=cause)

    def _resume(self, **changes: Any) -> Results:
        return run(**{**self.arguments, "out": self.folder, "resume": True, **changes})
