"""The errors that a user is meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage or input. The message names the cause."""


class PluginError(InputError):
    """A component broke its hook's contract."""


class TrainingError(Exception):
    """Training cannot go on. The last checkpoint is intact."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest one suggested."""
    choices = sorted(known)
    close = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return InputError(f"Unknown {kind} '{name}'.{hint} Known: {listed or 'none'}.")


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has a class for it only on a GPU. Elsewhere it raises a `RuntimeError`."""
    words = r"out of memory|can(no|')t allocate memory|not enough memory|bad_alloc"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error), re.IGNORECASE))


def printable(text: str) -> str:
    """Return `text` with its control characters spelled out, so that no terminal runs them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
