"""Errors as clients get them."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

CHAT_ROUTE = "/v1/chat/completions"
_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class RefusalError(Exception):
    """`details` replace members of an error in OpenAI's form, such as its `code`."""

    def __init__(
        self, status: int, cause: str, headers: Mapping[str, str] | None = None, **details: Any
    ) -> None:
        super().__init__(cause)
        self.status, self.headers, self._details = status, dict(headers or {}), details

    def chat_error(self) -> dict[str, Any]:
        """Return it in the form of OpenAI's protocol."""
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = _KINDS.get(self.status, usual)
        error = {"message": str(self), "type": kind, "param": None, "code": None}
        return {"error": error | self._details}

    def response(self, path: str) -> Response:
        """Return it in the form that the clients of a route expect."""
        body = self.chat_error() if path == CHAT_ROUTE else {"detail": str(self)}
        return Response(json.dumps(body), self.status, self.headers, "application/json")
