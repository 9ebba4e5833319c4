"""How much a server takes on. The command line reads the defaults, so this imports little."""

from attrs import frozen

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
    """Turns that wait to be tracked, over all requests. More get a 503."""
    max_batch: int = 32
    """Conversations in one pass of the model."""
    cache_turns: int = 4096
    """Turns in the cache of prefixes."""
