"""Where jobs are done: in local processes, or on a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from multiprocessing import active_children, get_context, parent_process
from threading import Thread
from typing import Any

from pebble import ProcessExpired, concurrent

from dst_cl import InputError
from dst_cl_tools.many.jobs import Job, Outcome


def locally(jobs: Sequence[Job], at_once: int) -> Generator[Outcome, None, None]:
    """Do each job in a new process, and yield its outcome as it ends. Closing kills the rest."""
    waiting, free = [*jobs], [*range(at_once)]
    working: dict[Any, tuple[Job, int]] = {}
    name = f"dst-cl-{id(working)}"
    process: Any = concurrent.process  # Its annotations misname `context`.
    start = process(name=name, daemon=False, context=get_context("spawn"))(_work_here)
    try:
        while waiting or working:
            while waiting and free:
                job = waiting.pop(0)
                try:
                    working[start(pickle.dumps(job), free[0])] = (job, free[0])
                    del free[0]
                except Exception as error:  # Such as a component whose class is local.
                    yield job.failed(error)
            for done in wait(working, return_when=FIRST_COMPLETED).done:
                job, place = working.pop(done)
                free.append(place)
                yield _outcome(job, done.result, ProcessExpired)
    finally:
        for unfinished in working:
            unfinished.cancel()  # Its run resumes from the last checkpoint.
        for child in active_children():
            if child.name == name:
                child.join()


def _work_here(job: bytes, place: int) -> Outcome:
    """The job comes as bytes, so that a class that this process cannot import is a plain error."""
    Thread(target=_end_with_the_parent, daemon=True).start()
    outcome: Outcome = pickle.loads(job).work(place)
    return outcome


def _outcome(job: Job, result: Callable[[], Any], crash: type[Exception]) -> Outcome:
    try:
        outcome: Outcome = result()
    except Exception as error:
        return job.killed() if isinstance(error, crash) else job.failed(error)
    return outcome


def _end_with_the_parent() -> None:
    """An orphan would go on holding its folder's lock."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def on_ray(jobs: Sequence[Job], address: str) -> Generator[Outcome, None, None]:
    import ray

    ours = not ray.is_initialized()
    if ours:
        try:
            ray.init(address, logging_level=logging.WARNING)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach a Ray cluster at '{address}': {error}") from error
    tasks: dict[Any, Job] = {}
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        with_gpus = [node for node in nodes if node.get("GPU")]
        task: Any = ray.remote(max_calls=1, max_retries=0)(_work)
        for job in jobs:
            gpus = int(bool(with_gpus) and job.arguments.get("device") != "cpu")
            # With no cores at all, the cluster may be about to add machines.
            if job.threads > max(node.get("CPU", 0) for node in (with_gpus if gpus else nodes)) > 0:
                raise InputError(f"No Ray machine has {job.threads} cores to give. Lower threads.")
            tasks[task.options(num_cpus=job.threads, num_gpus=gpus).remote(job)] = job
        while tasks:
            (done,), _ = ray.wait([*tasks])
            crash = ray.exceptions.WorkerCrashedError
            yield _outcome(tasks.pop(done), partial(ray.get, done), crash)
    finally:
        for unfinished in tasks:
            ray.cancel(unfinished)
        if ours:
            ray.shutdown()


def _work(job: Job) -> Outcome:
    return job.work()
