"""The endpoint that answers what the tracker does not. Whatever goes wrong there is an error."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from dst_cl import InputError, __version__
from dst_cl_tools.serve.chat.protocol import DONE, Message, event, joined
from dst_cl_tools.serve.metrics import Metrics
from dst_cl_tools.serve.refusals import RefusalError

OnReply = Callable[[dict[str, Any]], None]
"""It is given the message of a completion's first choice, if that was not cut off."""

_RELAYED = ("retry-after", "retry-after-ms", "x-request-id", "x-should-retry", "x-ratelimit-")
_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)
_CUT_OFF = ("length", "content_filter")
_SECONDS_TO_END = 0.05


def endpoint_of(address: str) -> httpx.URL:
    """Return the endpoint at a base URL, as OpenAI's clients take one, or at its full URL."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("--fallback needs a URL, such as https://api.openai.com/v1.")
    base = url.path.rstrip("/").removesuffix("/chat/completions") if url.path != "/" else "/v1"
    return url.copy_with(path=f"{base}/chat/completions")


class Fallback:
    """No header of a client reaches it, and neither its URL nor its key reaches a client."""

    def __init__(self, address: str, key: str, seconds: float, metrics: Metrics) -> None:
        if not (key.isascii() and key.isprintable()):
            raise InputError("DST_CL_FALLBACK_KEY holds a character that no header can carry.")
        self._url, self._key, self._seconds = endpoint_of(address), key, seconds
        self._failures = metrics.fallback_failures
        self._headers = {"Content-Type": "application/json", "User-Agent": f"dst-cl/{__version__}"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        # Each waiting client has one connection, so there is no pool to wait for.
        self._client = httpx.AsyncClient(timeout=seconds, limits=httpx.Limits())

    async def close(self) -> None:
        await self._client.aclose()

    async def answer(self, body: bytes, stream: bool, on_reply: OnReply) -> Response:
        """Send a request on, and return the response to relay, or raise `RefusalError`."""
        # The client did not build this request, so it carries no cookie from an earlier answer.
        request = httpx.Request("POST", self._url, content=body, headers=self._headers)
        with self._failing():
            answer = await self._client.send(request, stream=True)
            headers = {k: v for k, v in answer.headers.items() if k.startswith(_RELAYED)}
            if stream and answer.is_success:
                return _Relay(answer, self._events(answer, on_reply), headers)
            try:
                content = await answer.aread()
            finally:
                await answer.aclose()
            if not answer.is_success:
                raise self._refusal(answer.status_code, content, headers)
            choice = self._choices(content)[0]
            Message.model_validate(choice["message"])
        if choice.get("finish_reason") not in _CUT_OFF:
            on_reply(choice["message"])
        return Response(content, 200, headers, "application/json")

    async def _events(self, answer: httpx.Response, on_reply: OnReply) -> AsyncIterator[bytes]:
        """Yield whole events, so that an error can follow wherever the stream breaks."""
        events, deltas, reason, ended = _whole_events(answer), [], None, False
        try:
            with self._failing():
                async for whole in events:
                    data = b"\n".join(_DATA.findall(whole))
                    if ended := data.strip() == DONE:
                        break
                    for choice in self._choices(data) if data else ():
                        if not choice.get("index"):
                            deltas.append(choice.get("delta") or {})
                            reason = choice.get("finish_reason") or reason
                    yield whole + b"\n\n"
                if not (reason or (ended and deltas)):
                    raise EOFError
                Message.model_validate(reply := joined(deltas))
        except RefusalError as refusal:
            yield event(refusal.chat_error())
            return
        if reason not in _CUT_OFF:
            on_reply(reply)  # A client may leave as soon as it has the last event.
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(_SECONDS_TO_END):  # Only then is its connection used again.
                await anext(events, None)
        yield b"data: " + DONE + b"\n\n"

    def _choices(self, data: bytes) -> list[dict[str, Any]]:
        document = json.loads(data)
        if document.get("error"):
            raise self._refusal(502, data, {})
        return [*(document.get("choices") or ())]

    def _refusal(self, status: int, content: bytes, headers: dict[str, str]) -> RefusalError:
        self._failures.labels("refused").inc()
        if status in (401, 403):  # Its message may quote the key, and the client is not at fault.
            cause = f"The fallback refused this server with status {status}."
            return RefusalError(502, f"{cause} Check DST_CL_FALLBACK_KEY.")
        text = content.decode(errors="replace")
        try:
            error = json.loads(text.replace(self._key, "[key]") if self._key else text)["error"]
            details = {key: error[key] for key in ("type", "param", "code") if key in error}
            cause = str(error["message"])
        except (ValueError, LookupError, TypeError):
            cause, details = f"The fallback answered with status {status}.", {}
        return RefusalError(status if status >= 400 else 502, cause, headers, **details)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        """The causes' own messages are left out, since they may hold the URL."""
        try:
            yield
        except httpx.TimeoutException as error:
            self._failures.labels("timeout").inc()
            raise RefusalError(504, f"The fallback was silent for {self._seconds:g} s.") from error
        except httpx.ConnectError as error:
            self._failures.labels("unreachable").inc()
            raise RefusalError(502, "The fallback could not be reached.") from error
        except (httpx.HTTPError, EOFError) as error:
            self._failures.labels("broken").inc()
            raise RefusalError(502, "The fallback's answer broke off.") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._failures.labels("broken").inc()
            raise RefusalError(502, "The fallback's answer is no chat completion.") from error


async def _whole_events(answer: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's own lines would also end at a U+2028 inside a JSON string."""
    rest = b""
    async for piece in answer.aiter_bytes():
        *events, rest = _END_OF_EVENT.split(rest + piece)
        for each in events:
            yield each


class _Relay(StreamingResponse):
    """It hangs up on the fallback when its own client leaves, so that no more tokens are paid."""

    def __init__(
        self, answer: httpx.Response, events: AsyncIterator[bytes], headers: dict[str, str]
    ) -> None:
        super().__init__(events, 200, {**headers, "Cache-Control": "no-cache"}, "text/event-stream")
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            await self._answer.aclose()
