"""What every request passes first: the token, the size of its body, and the metrics."""

import hmac
import json
import time
from collections.abc import Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dst_cl_tools.serve.metrics import Metrics

_ROUTES = ("/v1/track", "/v1/schema", "/healthz", "/metrics")


def problem(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"detail": cause}), status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, token: str, max_body: int, metrics: Metrics) -> None:
        self._app = app
        self._token = token.encode()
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

        if self._token and path.startswith("/v1") and not self._is_authorized(scope):
            cause = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
            await problem(401, cause, {"WWW-Authenticate": "Bearer"})(scope, receive, counted)
        elif (body := await self._body(scope, receive)) is None:
            cause = f"The body is over the limit of {self._max_body:,} bytes."
            await problem(413, cause)(scope, receive, counted)
        else:
            unread = [{"type": "http.request", "body": body}]

            async def replayed() -> Message:
                return unread.pop() if unread else await receive()

            # Every body is JSON, although `curl -d` calls it a form.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
            await self._app(scope, replayed, counted)

    def _is_authorized(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        return matches and scheme.lower() == "bearer"

    async def _body(self, scope: Scope, receive: Receive) -> bytes | None:
        """None as soon as it is known to be too long. A chunked body states no length."""
        if int(Headers(scope=scope).get("content-length", 0)) > self._max_body:
            return None
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            if len(body) > self._max_body:
                return None
            more = message.get("more_body", False)
        return bytes(body)
