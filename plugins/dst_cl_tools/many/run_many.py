"""`dst_cl.run_many`: many runs at once, in local processes or on a Ray cluster."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from dst_cl import InputError, refuse_torchrun
from dst_cl.workflows import RunFolder
from dst_cl_tools.many.jobs import Job, Outcome
from dst_cl_tools.many.workers import locally, on_ray

logger = logging.getLogger(__name__)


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
    check_workers(jobs, threads, ray)
    threads = threads or (1 if ray else max(torch.get_num_threads() // jobs, 1))
    planned = [
        Job(folder, arguments, threads, Path.cwd())
        for folder, arguments in zip(_folders(runs), runs, strict=True)
    ]
    finished = [job for job in planned if RunFolder(job.folder).results.exists()]
    waiting = [job for job in planned if job not in finished]

    outcomes = {}
    with closing(on_ray(waiting, ray) if ray and waiting else locally(waiting, jobs)) as endings:
        for outcome in chain(map(Job.skip, finished), endings):
            outcomes[outcome.folder] = outcome
            if outcome.error:
                logger.warning("The run %s failed: %s", outcome.folder, outcome.error)
            if on_end:
                on_end(outcome)
    return [outcomes[job.folder] for job in planned]


def check_workers(jobs: int, threads: int | None, ray: str | None) -> None:
    if min(jobs, 1 if threads is None else threads) < 1:
        raise InputError("jobs and threads must be 1 or more.")
    if ray is not None and jobs > 1:
        raise InputError("Give either jobs or ray: a cluster decides how many runs fit.")
    if ray is not None and not find_spec("ray"):
        raise InputError("Ray is not installed. Install dst-cl[ray].")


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
