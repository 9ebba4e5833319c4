"""A server's settings. The command line reads the defaults, so this imports little."""

from pathlib import Path

from attrs import field, frozen

MAX_UTTERANCE = 10_000
"""In characters, as is `MAX_VALUE`, which is for slot names and their values."""
MAX_VALUE = 1000


@frozen(kw_only=True)
class Limits:
    max_body: int = 2**20
    """Bytes in a request. More get a 413."""
    max_turns: int = 500
    """Turns in a conversation. More get a 422."""
    max_queue: int = 2048
    """Turns that wait to be tracked, over all requests. More get a 503.

    One request counts for a 64th of it at most, since it takes only one turn in each round.
    """
    max_batch: int = 32
    """Turns in one pass of the model. A long turn counts as several."""
    cache_turns: int = 4096
    """Turns in the cache of prefixes."""


@frozen(kw_only=True)
class ChatSettings:
    """Who answers `/v1/chat/completions`."""

    min_confidence: float = 0.9
    fallback: str | None = None
    fallback_key: str = field(default="", repr=False)
    fallback_timeout: float = 120
    """In seconds of silence."""
    shadow: bool = False
    record: Path | None = None
