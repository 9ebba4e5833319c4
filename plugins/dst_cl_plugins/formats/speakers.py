"""Who speaks in a data set's turn, and what they say."""


def is_user(speaker: object) -> bool:
    """A stranger is refused, because taking one for the system would drop the user's turns."""
    name = str(speaker).strip().lower()
    if name not in ("user", "system"):
        raise ValueError(f"a speaker must be USER or SYSTEM, not '{speaker}'")
    return name == "user"


def utterance(text: object) -> str:
    """`null` is silence."""
    if not isinstance(text, str | None):
        raise ValueError(f"an utterance must be text, not {text!r:.40}")
    return text or ""
