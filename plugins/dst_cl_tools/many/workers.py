"""Where jobs are done: in local processes, or on a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Generator, Sequence
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from threading import Thread
from typing import Any

from dst_cl.errors import InputError
from dst_cl_tools.many.jobs import Job, Outcome


def locally(jobs: Sequence[Job], at_once: int) -> Generator[Outcome, None, None]:
    """A process each, and no pool, which one killed process would break."""
    context, waiting, free = get_context("spawn"), [*jobs], [*range(at_once)]
    working: dict[Any, tuple[Job, int, Any]] = {}
    try:
        while waiting or working:
            while waiting and free:
                job = waiting.pop(0)
                try:
                    order = pickle.dumps(job)
                except Exception as error:  # Such as a component whose class is local.
                    yield job.failed(error)
                    continue
                answers, sender = context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(order, free[0], sender))
                process.start()
                sender.close()
                working[answers] = (job, free.pop(0), process)
            for ready in wait([*working]) if working else ():
                yield _ended(ready, working, free)
    finally:
        for _, _, process in working.values():
            process.kill()  # Its run resumes from the last checkpoint.
            process.join()


def _ended(answers: Any, working: dict[Any, tuple[Job, int, Any]], free: list[int]) -> Outcome:
    job, place, process = working[answers]
    try:
        with answers:
            answer = answers.recv()
    except EOFError:
        answer = job.killed()
    process.join()
    del working[answers]
    free.append(place)
    return answer if isinstance(answer, Outcome) else job.failed(answer)


def _serve(order: bytes, place: int, sender: Connection) -> None:
    Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        sender.send(pickle.loads(order).work(place))
    except Exception as error:  # Such as a class that this process cannot import.
        sender.send(error)
    except KeyboardInterrupt:
        pass  # The parent hears it too, and speaks for all.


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
            job = tasks.pop(done)
            try:
                outcome = ray.get(done)
            except ray.exceptions.WorkerCrashedError:
                outcome = job.killed()
            except Exception as error:
                outcome = job.failed(error)
            yield outcome
    finally:
        for unfinished in tasks:
            ray.cancel(unfinished)
        if ours:
            ray.shutdown()


def _work(job: Job) -> Outcome:
    return job.work()
