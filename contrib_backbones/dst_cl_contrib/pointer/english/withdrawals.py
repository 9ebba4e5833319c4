"""The set phrases with which a user gives a request up, such as a bare "never mind"."""

import re

_FILLER = r"(?:oh|ah|uh|um|ok|okay|no|nah|actually|sorry|well|just|please|then|you know what)"
_WITHDRAWAL = re.compile(
    rf"(?:{_FILLER}\W+)*(?:never ?mind|nvm|(?P<verb>never ?mind|forget(?: about)?|cancel|scrap) "
    r"(?:it|that|(?:the|my|that) (?P<thing>\w+(?: \w+)?)))"
    rf"(?: {_FILLER})* ?(?:[,.;!]|$)"
)
_CANCELLING = re.compile("cancel|delete|remove|release|stop|close|terminate|unsubscribe")


def withdraws(text: str, function: str) -> bool:
    """Return whether a turn's first clause gives up a request for the function of this name.

    If the function itself cancels something, "cancel that" may just as well confirm it.
    """
    if not (found := _WITHDRAWAL.match(text.strip().lower())) or (
        found["verb"] == "cancel" and _CANCELLING.search(function)
    ):
        return False
    return not found["thing"] or not _singulars(found["thing"]).isdisjoint(_singulars(function))


def _singulars(text: str) -> set[str]:
    return {word.removesuffix("s") for word in text.split()}
