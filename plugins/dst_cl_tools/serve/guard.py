"""What every request passes first: who may send it, its size, and whether its client waits."""

import asyncio
import hmac
import ipaddress
import re
import time

from attrs import frozen
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dst_cl_tools.serve.metrics import Metrics
from dst_cl_tools.serve.refusals import CHAT_ROUTE, RefusalError

_ROUTES = ("/v1/track", CHAT_ROUTE, "/v1/schema", "/healthz", "/metrics")
_CLIENT_LEFT = 499
"""The status under which nginx counts such a request. It is never sent."""


@frozen
class Access:
    token: str = ""
    insecure: bool = False
    """Whether something else guards the server, so that it may go by any name."""

    def check(self, method: str, path: str, headers: Headers) -> None:
        """Raise `RefusalError` for a request without the token, or else from a foreign page."""
        if self.token:
            if path.startswith("/v1") and not self._has_token(headers):
                cause = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
                raise RefusalError(401, cause, {"WWW-Authenticate": "Bearer"})
        # A foreign page can point its own name at this machine, and is then of the same origin.
        elif not (self.insecure or is_loopback(_host_name(headers))):
            raise RefusalError(
                403,
                "Without a token, the server answers only as localhost or a loopback address. "
                "Set DST_CL_TOKEN, or pass --insecure if a proxy guards it.",
            )
        elif method not in ("GET", "HEAD") and _is_from_a_foreign_page(headers):
            raise RefusalError(403, "Without a token, no other site's page may post here.")

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(token.strip().encode("latin-1"), self.token.encode())
        return matches and scheme.lower() == "bearer"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_name(headers: Headers) -> str:
    return re.sub(r":\d*$", "", headers.get("host", "localhost")).strip("[]")


def _is_from_a_foreign_page(headers: Headers) -> bool:
    """A browser sends one of these headers with every post, and no page can change them."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


class Guard:
    def __init__(self, app: ASGIApp, access: Access, max_body: int, metrics: Metrics) -> None:
        self._app = app
        self._access = access
        self._max_body = max_body
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, path = time.perf_counter(), scope["path"].removeprefix(scope.get("root_path", ""))
        route = path if path in _ROUTES else "other"

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - began)
            await send(message)

        headers = MutableHeaders(scope=scope)
        try:
            self._access.check(scope["method"], path, headers)
            body = await self._body(headers, receive)
        except RefusalError as refusal:
            await refusal.response(path)(scope, receive, counted)
            return
        # Every body is JSON, although `curl -d` calls it a form. No foreign page has come this far.
        headers["content-type"] = "application/json"
        if body is None or not await self._answer(scope, body, receive, counted):
            self._metrics.requests.labels(route, _CLIENT_LEFT).inc()

    async def _body(self, headers: Headers, receive: Receive) -> bytes | None:
        """Return the body, or None if the client has left. A chunked body states no length."""
        stated, body, more = int(headers.get("content-length", 0)), bytearray(), True
        while max(stated, len(body)) <= self._max_body:
            if not more:
                return bytes(body)
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
        raise RefusalError(413, f"The body is over the limit of {self._max_body:,} bytes.")

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> bool:
        """Run the application, and cancel it if the client leaves. Return whether it ended."""
        unread: asyncio.Queue[Message] = asyncio.Queue()
        unread.put_nowait({"type": "http.request", "body": body})

        async def watch() -> None:
            await receive()  # After the body, the only message is that the client has left.
            deadline.reschedule(0)

        async def sent(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                watcher.cancel()  # The end of the response would read as a client that has left.
            await send(message)

        watcher = asyncio.create_task(watch())
        try:
            async with asyncio.timeout(None) as deadline:
                await self._app(scope, unread.get, sent)
        except TimeoutError:
            if not deadline.expired():
                raise
        finally:
            watcher.cancel()
        return not deadline.expired()
