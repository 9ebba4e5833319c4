"""Who answers a chat request: the tracker or the fallback."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from starlette.responses import Response

from dst_cl_tools.serve.chat.fallback import Fallback
from dst_cl_tools.serve.chat.history import ChatTurn, History
from dst_cl_tools.serve.chat.protocol import ChatRequest, Message, completion, events_of
from dst_cl_tools.serve.chat.recording import Recording
from dst_cl_tools.serve.chat.times import Present, TurnTimes, present_of
from dst_cl_tools.serve.chat.verdicts import Judge, Verdict
from dst_cl_tools.serve.engine import Engine
from dst_cl_tools.serve.limits import ChatSettings
from dst_cl_tools.serve.messages import Transcript
from dst_cl_tools.serve.models import Model
from dst_cl_tools.serve.refusals import CHAT_ROUTE, RefusalError


class Proxy:
    def __init__(self, engine: Engine, settings: ChatSettings) -> None:
        self._engine, self._settings, self._metrics = engine, settings, engine.metrics
        self._times = TurnTimes()
        self._fallback = self._recording = None
        if settings.fallback is not None:
            self._fallback = Fallback(
                settings.fallback, settings.fallback_key, settings.fallback_timeout, engine.metrics
            )
        if settings.record is not None:
            self._recording = Recording(settings.record, settings.fallback_key)

    async def close(self) -> None:
        if self._fallback:
            await self._fallback.close()

    async def answer(self, chat: ChatRequest, body: bytes, headers: Mapping[str, str]) -> Response:
        """Return the response to `chat`, which came as `body`."""
        model, history = self._engine.model, History(chat.messages)
        turns = self._readable_turns(model, history)
        present = present_of(headers, history.instructions)
        try:
            verdict = await self._judge(model, chat, history, turns, present)
        except RefusalError:
            if not self._fallback:
                raise
            verdict = Verdict("unavailable")

        def on_reply(reply: dict[str, Any]) -> None:
            if self._settings.shadow:
                self._metrics.shadow.labels(_agreement(verdict, Message(**reply))).inc()
            if self._recording:
                token = headers.get("authorization", "").partition(" ")[2].strip()
                result = self._recording.add(body, reply, present.at, token) if turns else None
                self._metrics.recorded.labels(result or "unreadable").inc()

        fallback = None if verdict.calls and not self._settings.shadow else self._fallback
        by = "fallback" if fallback else "tracker"
        self._metrics.chats.labels(by, verdict.name).inc()
        try:
            if fallback:
                response = await fallback.answer(body, bool(chat.stream), on_reply)
            else:
                response = _own_response(chat, model, verdict)
        except RefusalError as refusal:
            response = refusal.response(CHAT_ROUTE)
        response.headers.update({"X-DST-CL-Answered-By": by, "X-DST-CL-Verdict": verdict.name})
        return response

    def _readable_turns(self, model: Model, history: History) -> list[ChatTurn]:
        """Return none if the tracker cannot read them all."""
        try:
            turns = history.turns({*model.functions.values()})
        except ValidationError:
            return []
        return [] if history.has_media or len(turns) > self._engine.limits.max_turns else turns

    async def _judge(
        self,
        model: Model,
        chat: ChatRequest,
        history: History,
        turns: list[ChatTurn],
        present: Present,
    ) -> Verdict:
        if not (turns and chat.is_plain) or history.last_role == "assistant":
            return Verdict("unreadable")
        known, offered = {*model.functions.values()}, chat.offered
        tools = {each.name: each for each in offered if each and each.name in known}
        if not tools:
            return Verdict("unknown_tool" if offered else "not_offered")
        times, earliest = self._times.of(turns, present, is_new=history.last_role == "user")
        for turn, at in zip(turns, times, strict=True):
            turn.at = at
        judge = Judge(
            history=history,
            tools=tools,
            has_unknown_tool=any(not each or each.name not in known for each in offered),
            earliest=None if earliest == times else earliest,
            min_confidence=self._settings.min_confidence,
            is_parallel=chat.parallel_tool_calls is not False,
        )
        # All functions compete, so that a request for one that is not offered is not taken for
        # its nearest neighbour. A model that never learned to choose must be told.
        domains = [*tools] if model.needs_domains else []
        transcript = Transcript(turns=[*turns], domains=domains, now=present.at)
        return await self._engine.track(model, transcript, judge)


def _own_response(chat: ChatRequest, model: Model, verdict: Verdict) -> Response:
    whole = completion(f"dst-cl-{model.digest}", verdict.text, verdict.calls)
    if not chat.stream:
        return Response(json.dumps(whole), media_type="application/json")
    with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
    return Response(b"".join(events_of(whole, with_usage)), media_type="text/event-stream")


def _agreement(verdict: Verdict, reply: Message) -> str:
    if not verdict.calls:
        return "handed_over"
    made = reply.calls
    is_same = len(made) == len(verdict.calls) and all(
        any(map(own.same_as, made)) for own in verdict.calls
    )
    return "agreed" if is_same else "disagreed"
