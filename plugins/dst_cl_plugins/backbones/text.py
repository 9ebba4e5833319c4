"""Tokens that remember their characters, so that a value comes back as the user typed it."""

from collections.abc import Iterable, Sequence

from attrs import frozen
from torch import Tensor


@frozen
class Text:
    """A string, its token ids, and each token's characters in it."""

    string: str
    ids: tuple[int, ...] = ()
    offsets: tuple[tuple[int, int], ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, count: int) -> "Text":
        return Text(self.string, self.ids[:count], self.offsets[:count])

    def tail(self, count: int) -> "Text":
        start = max(len(self) - count, 0)
        return Text(self.string, self.ids[start:], self.offsets[start:])

    def spelling(self, first: int, last: int) -> str:
        return self.string[self.offsets[first][0] : self.offsets[last][1]].strip()

    def tokens_of(self, value: str) -> tuple[int, ...] | None:
        """The tokens with which this text spells `value`, in any case, if it does."""
        wanted = value.lower()
        if wanted not in self.string.lower():
            return None
        for first in range(len(self)):
            for last in range(first, len(self)):
                spelled = self.spelling(first, last).lower()
                if spelled == wanted:
                    return self.ids[first : last + 1]
                if not wanted.startswith(spelled):
                    break
        return None

    def places_of(self, tokens: tuple[int, ...]) -> list[int]:
        """Where each run of `tokens` starts."""
        starts = range(len(self) - len(tokens) + 1) if tokens else ()
        return [first for first in starts if self.ids[first : first + len(tokens)] == tokens]


def tokens_in(value: str, texts: Iterable[Text]) -> tuple[int, ...] | None:
    """How the first text that holds `value` spells it, which may be in another case."""
    return next(filter(None, (text.tokens_of(value) for text in texts)), None)


def spelling_in(tokens: tuple[int, ...], texts: Iterable[Text]) -> str | None:
    """How the first text that holds `tokens` spells them."""
    for text in texts:
        for first in text.places_of(tokens):
            return text.spelling(first, first + len(tokens) - 1)
    return None


def copied_spelling(
    tokens: tuple[int, ...], texts: Sequence[tuple[int, Text]], log_attention: Tensor
) -> str | None:
    """Of the places where `texts` hold `tokens`, the one that the decoder looked at most.

    Each text comes with its start in the source, and `log_attention` is [steps, source].
    """
    steps = log_attention[: len(tokens)].detach()
    places = [
        (float(steps.diagonal(start + first).sum()), text.spelling(first, first + len(tokens) - 1))
        for start, text in texts
        for first in text.places_of(tokens)
    ]
    return max(places)[1] if places else None
