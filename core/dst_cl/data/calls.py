"""A request for a function, as a backend sees it."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import asdict, field, frozen


@frozen(kw_only=True)
class Call:
    """One request for a function. `Conversation.calls` has them all."""

    name: str
    """Spelled as in the definition, as are the keys of `arguments`."""
    arguments: Mapping[str, Any] = field(hash=False)
    """Typed, and nested as the definition nests them."""
    missing: list[str] = field(hash=False)
    """The required arguments that have no typed value. A nested one's path has dots."""
    status: Literal["open", "ready", "done", "dropped"]
    """`ready` if nothing is missing, `done` after `finish`, `dropped` if the user gave it up."""
    confidence: float
    """The chance that the name and all arguments are right."""

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON data."""
        return asdict(self)
