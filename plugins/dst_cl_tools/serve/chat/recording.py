"""The fallback's exchanges, as chat logs that `learn` reads."""

import json
import logging
import os
import re
import stat
from datetime import datetime
from pathlib import Path
from typing import Any

from dst_cl import InputError, reading
from dst_cl_plugins.formats.messages import read_message

logger = logging.getLogger(__name__)

_KEPT = ("tools", "tool_choice", "functions")
_PLACEHOLDER = re.compile(r".{0,5}|[A-Za-z]{0,15}")
"""A key such as `none` or `anything` is no secret, and would match users' own words."""


class Recording:
    """The file is opened for each line, so it may be moved away at any time."""

    def __init__(self, path: Path, key: str) -> None:
        self._path, self._key = path, key
        try:
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot record to {path}: {error.strerror}.") from error

    def add(self, body: bytes, reply: dict[str, Any], now: datetime, token: str) -> str:
        """Append a request and its reply, less the key and `token`. Return the metric's result."""
        request = json.loads(body)
        # Each request repeats the calls before it. They are the tracker's own, or already have a
        # line, and a weight of 0 keeps them from being learned.
        earlier = [
            {**each, "weight": 0} if each.get("tool_calls") or each.get("function_call") else each
            for each in request["messages"]
        ]
        record = {"now": now.isoformat(timespec="seconds"), "messages": [*earlier, reply]}
        try:
            with reading("The exchange", "a chat log"):  # One bad line would spoil the whole file.
                for message in (*earlier, reply):
                    read_message(message)
        except InputError:
            return "unreadable"
        line = json.dumps(record | {key: request[key] for key in _KEPT if key in request})
        for secret in (self._key, token):
            if not _PLACEHOLDER.fullmatch(secret):
                line = line.replace(json.dumps(secret)[1:-1], "[key]")
        try:
            self._append(f"{line}\n".encode())
        except OSError as error:
            logger.warning("An exchange was not recorded to %s: %s.", self._path, error.strerror)
            return "failed"
        return "done"

    def _append(self, line: bytes) -> None:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            before = os.fstat(descriptor)
            if stat.S_ISREG(before.st_mode) and stat.S_IMODE(before.st_mode) != 0o600:
                self._path.chmod(0o600)
            if os.write(descriptor, line) < len(line):
                os.ftruncate(descriptor, before.st_size)  # Half a line would spoil the next too.
                raise OSError(0, "there is no room for it")
        finally:
            os.close(descriptor)
