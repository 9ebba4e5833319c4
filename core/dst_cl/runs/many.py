"""`dst_cl.run_many`: many runs at once, in local processes or on a Ray cluster."""

import logging
import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stderr
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch
from attrs import frozen

from dst_cl.errors import InputError, TrainingError
from dst_cl.learning.ranks import refuse_torchrun
from dst_cl.runs.folder import RunFolder
from dst_cl.runs.results import Results
from dst_cl.runs.run import run

logger = logging.getLogger(__name__)

_KILLED = "Its process ended without a result. It may have been killed for lack of memory."


@frozen
class Outcome:
    """What became of one run. It has either `results` or an `error`."""

    folder: Path
    results: Results | None = None
    error: str | None = None
    skipped: bool = False
    """Whether it had finished before."""


@frozen
class _Job:
    folder: Path
    arguments: Mapping[str, Any]
    threads: int
    working_folder: Path

    def attempt(self, skipped: bool = False) -> Outcome:
        try:
            results = run(**{**self.arguments, "out": self.folder, "resume": True})
        except Exception as error:  # Whatever stops one run must not stop the others.
            if not skipped:
                traceback.print_exc()
            return _failure(self, error)
        return Outcome(self.folder, results, skipped=skipped)


def run_many(
    runs: Sequence[Mapping[str, Any]],
    *,
    jobs: int = 1,
    threads: int | None = None,
    ray: str | None = None,
    on_end: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Do each run in a process of its own, and return their outcomes in the order of `runs`.

    A run is the arguments of `dst_cl.run`, with an `out`. Finished runs are skipped, and unfinished
    ones resumed. `jobs` work at once, each on `threads` threads: by default, an equal share. With
    `ray`, a cluster's address, the cluster decides how many. `on_end` hears of each as it ends.
    """
    refuse_torchrun("run_many")
    if min(jobs, 1 if threads is None else threads) < 1:
        raise InputError("jobs and threads must be 1 or more.")
    if ray is not None and jobs > 1:
        raise InputError("Give either jobs or ray: a cluster decides how many runs fit.")
    if ray is not None and not find_spec("ray"):
        raise InputError("Ray is not installed. Install dst-cl[ray].")
    threads = threads or (1 if ray else max(torch.get_num_threads() // jobs, 1))
    planned = [
        _Job(folder, arguments, threads, Path.cwd())
        for folder, arguments in zip(_folders(runs), runs, strict=True)
    ]
    finished = [job for job in planned if RunFolder(job.folder).results.exists()]
    waiting = [job for job in planned if job not in finished]

    def endings() -> Iterator[Outcome]:
        # Resuming a finished run trains nothing, and checks that its settings and data still hold.
        yield from (job.attempt(skipped=True) for job in finished)
        if waiting:
            yield from _locally(waiting, jobs) if ray is None else _on_ray(waiting, ray)

    outcomes = {}
    for outcome in endings():
        outcomes[outcome.folder] = outcome
        if outcome.error:
            logger.warning("The run %s failed: %s", outcome.folder, outcome.error)
        if on_end:
            on_end(outcome)
    return [outcomes[job.folder] for job in planned]


def _folders(runs: Sequence[Mapping[str, Any]]) -> list[Path]:
    folders: dict[Path, Path] = {}
    for number, arguments in enumerate(runs, 1):
        if not arguments.get("out"):
            raise InputError(f"Run {number} has no `out`. Each run needs a folder of its own.")
        folder = Path(arguments["out"]).expanduser()
        if folder.resolve() in folders:
            raise InputError(f"Two runs have the folder {folder}. Each needs its own.")
        folders[folder.resolve()] = folder
    return [*folders.values()]


def _failure(job: _Job, error: Exception) -> Outcome:
    for_users = isinstance(error, InputError | TrainingError)
    return Outcome(
        job.folder, error=str(error) if for_users else f"{type(error).__name__}: {error}"
    )


def _work(job: _Job, place: int = 0) -> Outcome:
    """Runs in the job's own process. Places take the GPUs in turn."""
    os.chdir(job.working_folder)
    torch.set_num_threads(job.threads)
    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(place % gpus)
    job.folder.mkdir(parents=True, exist_ok=True)
    with (job.folder / "log.txt").open("a", 1, "utf-8") as log, redirect_stderr(log):
        return job.attempt()


def _locally(waiting: Sequence[_Job], jobs: int) -> Iterator[Outcome]:
    places: SimpleQueue[int] = SimpleQueue()
    for place in range(jobs):
        places.put(place)

    def alone(job: _Job) -> Outcome:
        place = places.get()
        try:
            # A pool each, because one killed process breaks its whole pool.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                return process.submit(_work, job, place).result()
        except BrokenProcessPool:
            return Outcome(job.folder, error=_KILLED)
        except Exception as error:
            return _failure(job, error)
        finally:
            places.put(place)

    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(alone, job) for job in waiting]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_ray(waiting: Sequence[_Job], address: str) -> Iterator[Outcome]:
    import ray

    ours = not ray.is_initialized()
    if ours:
        try:
            ray.init(address, logging_level=logging.WARNING)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach a Ray cluster at '{address}': {error}") from error
    tasks: dict[Any, _Job] = {}
    try:
        threads, nodes = waiting[0].threads, [n["Resources"] for n in ray.nodes() if n["Alive"]]
        if threads > max(node.get("CPU", 0) for node in nodes) > 0:
            raise InputError(f"No machine of the Ray cluster has {threads} cores. Lower threads.")
        has_gpus = any(node.get("GPU") for node in nodes)
        task: Any = ray.remote(max_calls=1, max_retries=0, num_cpus=threads)(_work)
        for job in waiting:
            gpus = int(has_gpus and job.arguments.get("device") != "cpu")
            tasks[task.options(num_gpus=gpus).remote(job)] = job
        while tasks:
            (done,), _ = ray.wait([*tasks])
            job = tasks.pop(done)
            try:
                outcome = ray.get(done)
            except ray.exceptions.WorkerCrashedError:
                outcome = Outcome(job.folder, error=_KILLED)
            except Exception as error:
                outcome = _failure(job, error)
            yield outcome
    finally:
        for unfinished in tasks:
            ray.cancel(unfinished)
        if ours:
            ray.shutdown()
