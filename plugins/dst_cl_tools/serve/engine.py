"""Continuous batching: each pass of the model takes some waiting conversations one turn on.

The queues and the cache belong to the event loop, so they need no lock. The model has a thread of
its own, so that requests are read and refused while it works.
"""

import asyncio
import logging
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from attrs import define

from dst_cl import Conversation, InputError
from dst_cl_tools.serve.cache import prefixes_of
from dst_cl_tools.serve.limits import Limits
from dst_cl_tools.serve.messages import Actions, Transcript
from dst_cl_tools.serve.metrics import Metrics
from dst_cl_tools.serve.models import Model, ModelFolder
from dst_cl_tools.serve.refusals import RefusalError
from dst_cl_tools.serve.replay import Replay

logger = logging.getLogger(__name__)

T = TypeVar("T")
_REQUESTS_TO_FILL_THE_QUEUE = 64


@define(eq=False)
class _Job:
    replay: Replay
    conclude: Callable[[Replay], Any]
    future: asyncio.Future[Any]
    outcome: Any = None

    @property
    def size(self) -> int:
        """What its next turn adds to a pass."""
        return self.replay.prefixes[self.replay.done].size if self.replay.remaining else 1


class Engine:
    def __init__(self, folder: ModelFolder, limits: Limits) -> None:
        self.folder = folder
        self.limits = limits
        self.model = folder.load(limits.cache_turns)
        self.metrics = Metrics()
        # The two take passes in turn, so that the usual request never waits behind long histories.
        self._short: deque[_Job] = deque()
        self._long: deque[_Job] = deque()
        self._queued = 0
        self._arrived = asyncio.Event()
        self.metrics.model.info({"digest": self.model.digest})
        self.metrics.queued.set_function(lambda: self._queued)
        self.metrics.cached.set_function(lambda: self.model.cache.size)

    async def track(
        self, model: Model, transcript: Transcript, conclude: Callable[[Replay], T]
    ) -> T:
        """Track a transcript, and return what `conclude` makes of it in the model's thread.

        Once this is cancelled, no further turn is read.
        """
        replay = await self._checked(model, transcript)
        limit = self.limits.max_queue
        cost = max(min(replay.remaining, limit // _REQUESTS_TO_FILL_THE_QUEUE), 1)
        if self._queued + cost > limit:
            cause = f"The queue of {limit} turns is full. Try again soon."
            raise RefusalError(503, cause, {"Retry-After": "1"})
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.metrics.reused.inc(replay.done)
        self._queued += cost
        self._enqueue(_Job(replay, conclude, future))
        try:
            return await future
        finally:
            self._queued -= cost

    async def _checked(self, model: Model, transcript: Transcript) -> Replay:
        """Bad input is refused before any turn is read."""
        if (turns := len(transcript.turns)) > self.limits.max_turns:
            cause = f"The conversation has {turns} turns, and the limit is {self.limits.max_turns}."
            raise InputError(cause)
        if not (turns or transcript.set):
            raise InputError("turns: there must be one turn or more.")
        prefixes = prefixes_of(transcript)
        known = model.cache.get(prefixes)
        unseen = [each for each in transcript.actions[len(known) :] if each.key()]
        if transcript.domains or unseen:
            empty = await asyncio.to_thread(_tried, model, transcript.domains or (), unseen)
        else:
            empty = model.empty(())
        return Replay(model, transcript, prefixes, transcript.times(), [empty, *known])

    def _enqueue(self, job: _Job) -> None:
        (self._long if job.replay.remaining > 1 else self._short).append(job)
        self._arrived.set()

    async def run(self) -> None:
        """Answer the queues until cancelled."""
        with ThreadPoolExecutor(1, thread_name_prefix="model") as thread:
            while True:
                await self._arrived.wait()
                self._arrived.clear()
                while self._short or self._long:
                    for queue in (self._short, self._long):
                        if batch := self._take(queue):
                            await self._pass(batch, thread)

    def _take(self, queue: deque[_Job]) -> list[_Job]:
        batch: list[_Job] = []
        room = self.limits.max_batch
        while queue and room > 0 and (not batch or queue[0].replay.model is batch[0].replay.model):
            if (job := queue.popleft()).future.cancelled():
                _keep(job.replay)  # A client that timed out gets further at its next try.
            else:
                batch.append(job)
                room -= job.size
        return batch

    async def _pass(self, batch: Sequence[_Job], thread: ThreadPoolExecutor) -> None:
        if turns := sum(job.replay.remaining > 0 for job in batch):
            self.metrics.tracked.inc(turns)
            self.metrics.batches.observe(turns)
        await asyncio.get_running_loop().run_in_executor(thread, _advance, batch)
        for job in batch:
            if job.outcome is None or job.future.cancelled():
                self._enqueue(job)
            elif isinstance(job.outcome, RefusalError):
                job.future.set_exception(job.outcome)
            else:
                _keep(job.replay)
                job.future.set_result(job.outcome)

    async def reload(self) -> None:
        """Take up the folder's model if it has changed. The old one ends what it has begun."""
        try:
            if not await asyncio.to_thread(self.folder.has_changed):
                return
            model = await asyncio.to_thread(self.folder.load, self.limits.cache_turns)
        except Exception as error:
            self.metrics.reloads.labels("failed").inc()
            logger.warning("Still serving the model %s. %s", self.model.digest, error)
            return
        if model.digest != self.model.digest:
            self.model = model
            self.metrics.reloads.labels("done").inc()
            self.metrics.model.info({"digest": model.digest})
            logger.info("Now serving the model %s.", model.digest)


def _keep(replay: Replay) -> None:
    replay.model.cache.put(replay.prefixes[: replay.done], replay.history[1:])


def _tried(model: Model, domains: Sequence[str], actions: Sequence[Actions]) -> Conversation:
    """Return an empty conversation, once the actions have worked on copies of it."""
    tracker = model.tracker
    empty = model.empty(tracker.names.current_domains(domains, tracker.slots))
    for each in actions:
        each.apply(tracker, empty.fork())
    return empty


def _advance(batch: Sequence[_Job]) -> None:
    """Take each job one turn on, and give those that are complete their outcome."""
    try:
        if behind := [job.replay for job in batch if job.replay.remaining]:
            conversations = [each.after(each.done) for each in behind]
            exchanges = [each.next_exchange for each in behind]
            behind[0].model.tracker.feed_many(conversations, exchanges)
            for replay, conversation in zip(behind, conversations, strict=True):
                replay.history.append(conversation)
        for job in batch:
            if not job.replay.remaining:
                job.outcome = job.conclude(job.replay)
    except Exception as error:
        if len(batch) > 1:
            for job in batch:  # One by one, so that only the culprit fails.
                _advance([job])
            return
        # The error's message is left out, since it may quote the user.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("The model raised %s at:\n%s", type(error).__name__, frames)
        batch[0].outcome = RefusalError(500, "The model failed. The server's log says where.")
