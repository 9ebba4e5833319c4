"""Continuous batching: each pass of the model takes the waiting conversations one turn on.

The queue and the cache belong to the event loop, so they need no lock. The model has a thread of
its own, so that requests are read and refused while it works.
"""

import asyncio
import logging
import traceback
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from attrs import define

from dst_cl import Conversation, Exchange, InputError
from dst_cl.model import zoned
from dst_cl_tools.serve.cache import Prefix, prefixes_of
from dst_cl_tools.serve.limits import Limits
from dst_cl_tools.serve.messages import Answer, Edits, Transcript
from dst_cl_tools.serve.metrics import Metrics
from dst_cl_tools.serve.models import Model, ModelFolder

logger = logging.getLogger(__name__)


class BusyError(Exception):
    """The queue is full."""


class ModelError(Exception):
    """The model failed on a conversation."""


@define(eq=False)
class _Job:
    model: Model
    transcript: Transcript
    times: list[datetime]
    prefixes: list[Prefix]
    history: list[Conversation]
    """The empty conversation, and then the one after each turn that is done, without its edits."""
    future: asyncio.Future[Answer]
    outcome: Answer | ModelError | None = None

    @property
    def done(self) -> int:
        return len(self.history) - 1

    @property
    def remaining(self) -> int:
        return len(self.transcript.turns) - self.done

    def after(self, turns: int) -> Conversation:
        """A copy of the conversation after so many turns, with the edits that follow them."""
        conversation = self.history[turns].fork()
        edits = self.transcript.turns[turns - 1].set if turns else self.transcript.set
        _edit(self.model, conversation, edits)
        return conversation

    def answer(self) -> Answer:
        conversation = self.after(self.done).retimed(self.times)
        state, before = conversation.state, self.after(self.done - 1).state if self.done else {}
        return Answer(
            state=state,
            values=conversation.values,
            confidence=conversation.confidence,
            changed=sorted(slot for slot in state | before if state.get(slot) != before.get(slot)),
            truncated=conversation.truncated,
            model=self.model.digest,
        )


class Engine:
    def __init__(self, folder: ModelFolder, limits: Limits) -> None:
        self.folder = folder
        self.limits = limits
        self.model = folder.load(limits.cache_turns)
        self.metrics = Metrics()
        self._waiting: deque[_Job] = deque()
        self._queued = 0
        self._arrived = asyncio.Event()
        self.metrics.model.info({"digest": self.model.digest})
        self.metrics.queued.set_function(lambda: self._queued)
        self.metrics.cached.set_function(lambda: self.model.cache.size)

    async def track(self, transcript: Transcript) -> Answer:
        model, turns = self.model, transcript.turns
        if len(turns) > self.limits.max_turns:
            raise InputError(
                f"turns: {len(turns)} turns, and the limit is {self.limits.max_turns}."
            )
        if not (turns or transcript.set):
            raise InputError("turns: there must be one turn or more.")
        now = zoned(transcript.now, transcript.zone)
        stamps = [(transcript.at, transcript.zone), *((turn.at, turn.zone) for turn in turns)]
        times = [zoned(at, zone) if at else now for at, zone in stamps]
        domains = model.tracker.names.current_domains(transcript.domains or (), model.tracker.slots)
        empty = model.empty(domains)
        prefixes = prefixes_of(transcript)
        known = model.cache.get(prefixes)
        trial = empty.fork()
        for edits in [transcript.set, *(turn.set for turn in turns)][len(known) :]:
            _edit(model, trial, edits)  # Bad input is refused before any work is done.

        future = asyncio.get_running_loop().create_future()
        job = _Job(model, transcript, times, prefixes, [empty, *known], future)
        cost = max(job.remaining, 1)
        if self._queued and self._queued + cost > self.limits.max_queue:
            raise BusyError(f"The queue of {self.limits.max_queue} turns is full. Try again soon.")
        self.metrics.reused.inc(len(known))
        self._queued += cost
        self._waiting.append(job)
        self._arrived.set()
        try:
            return await job.future
        finally:
            self._queued -= cost

    async def run(self) -> None:
        """Answer the queue until cancelled."""
        with ThreadPoolExecutor(1, thread_name_prefix="model") as thread:
            while True:
                await self._arrived.wait()
                self._arrived.clear()
                while self._waiting:
                    await self._pass(thread)

    async def _pass(self, thread: ThreadPoolExecutor) -> None:
        batch = [self._waiting.popleft()]
        while self._waiting and len(batch) < self.limits.max_batch:
            if self._waiting[0].model is not batch[0].model:
                break
            batch.append(self._waiting.popleft())
        if turns := sum(job.remaining > 0 for job in batch):
            self.metrics.tracked.inc(turns)
            self.metrics.batches.observe(turns)
        await asyncio.get_running_loop().run_in_executor(thread, _advance, batch)
        for job in batch:
            if job.future.cancelled():
                continue
            if job.outcome is None:
                self._waiting.append(job)  # At the back, so that a long history delays nobody.
            elif isinstance(job.outcome, ModelError):
                job.future.set_exception(job.outcome)
            else:
                job.model.cache.put(job.prefixes, job.history[1:])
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


def _edit(model: Model, conversation: Conversation, edits: Edits | None) -> None:
    """Conversations outlive models, so a slot may go by a name that it no longer has."""
    tracker = model.tracker
    for name, value in (edits or {}).items():
        if (slot := tracker.names.current(name, tracker.slots)) is not None:
            conversation.set(slot, value)


def _advance(batch: Sequence[_Job]) -> None:
    """Take each job one turn on, and give those that are complete their outcome."""
    try:
        if behind := [job for job in batch if job.remaining]:
            conversations = [job.after(job.done) for job in behind]
            turns = [job.transcript.turns[job.done] for job in behind]
            exchanges = [Exchange(system=turn.system or "", user=turn.user) for turn in turns]
            batch[0].model.tracker.feed_many(conversations, exchanges)
            for job, conversation in zip(behind, conversations, strict=True):
                job.history.append(conversation)
        for job in batch:
            if not job.remaining:
                job.outcome = job.answer()
    except Exception as error:
        if len(batch) > 1:
            for job in batch:  # One by one, so that only the culprit fails.
                _advance([job])
            return
        # The error's message is left out, since it may quote the user.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("The model raised %s at:\n%s", type(error).__name__, frames)
        batch[0].outcome = ModelError("The model failed. The server's log says where.")
