"""The set phrases with which a user gives a request up, such as a bare "never mind"."""

import re

_FILLER = r"(?:oh|ah|uh|um|ok|okay|no|nah|actually|sorry|well|just|please|then|thanks|thank you)"
# Whatever follows a phrase that names nothing, as in "never mind, just book it", may undo it.
_WITHDRAWAL = re.compile(
    rf"(?:{_FILLER}\W+)*(?:never ?mind|nvm|(?P<verb>never ?mind|forget(?: about)?|cancel|scrap) "
    r"(?:it|that|(?:the|my|that) (?P<thing>\w+(?: \w+)?)))"
    rf"(?:\W+{_FILLER})*(?(thing) ?(?:[,.;!]|$)|[ .!]*$)"
)
_CANCELLING = re.compile("cancel|delete|remove|release|stop|close|terminate|unsubscribe")


def withdraws(text: str, function: str, follows_aside: bool = False) -> bool:
    """Return whether a turn gives up a request for the function of this name.

    If the function itself cancels something, "cancel that" may just as well confirm it. After an
    aside, a phrase that names nothing may give up that.
    """
    if not (found := _WITHDRAWAL.match(text.strip().lower())) or (
        found["verb"] == "cancel" and _CANCELLING.search(function)
    ):
        return False
    thing = found["thing"]
    return bool(_singulars(thing) & _singulars(function)) if thing else not follows_aside


def _singulars(text: str) -> set[str]:
    return {word.removesuffix("s") for word in text.split()}
