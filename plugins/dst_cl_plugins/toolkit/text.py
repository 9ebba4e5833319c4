"""Tokens that remember their characters, so that a value comes back as the user typed it."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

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

    def followed_by(self, other: "Text") -> "Text":
        shift = len(self.string)
        offsets = (*self.offsets, *((start + shift, end + shift) for start, end in other.offsets))
        return Text(self.string + other.string, self.ids + other.ids, offsets)

    def without(self, ids: Container[int]) -> "Text":
        kept = [place for place, token in enumerate(self.ids) if token not in ids]
        return Text(
            self.string, tuple(self.ids[at] for at in kept), tuple(self.offsets[at] for at in kept)
        )

    def spelling(self, first: int, last: int) -> str:
        """Return the characters of the tokens from `first` to `last`, both included."""
        return self.string[self.offsets[first][0] : self.offsets[last][1]].strip()

    def spans_of(self, value: str) -> Iterator[tuple[int, int]]:
        """Return the first and last token of each span that spells `value`, in any case."""
        wanted = value.lower()
        if wanted not in self.string.lower():
            return
        for first in range(len(self)):
            for last in range(first, len(self)):
                spelled = self.spelling(first, last).lower()
                if spelled == wanted:
                    yield first, last
                if spelled == wanted or not wanted.startswith(spelled):
                    break

    def tokens_of(self, value: str) -> tuple[int, ...] | None:
        """Return the tokens with which this text first spells `value`, if it does."""
        return next((self.ids[first : last + 1] for first, last in self.spans_of(value)), None)

    def places_of(self, tokens: tuple[int, ...]) -> list[int]:
        """Return where each run of `tokens` starts."""
        starts = range(len(self) - len(tokens) + 1) if tokens else ()
        return [first for first in starts if self.ids[first : first + len(tokens)] == tokens]


def tokenize(tokenizer: Any, string: str, *, parse_special: bool = False) -> Text:
    """Return a Hugging Face tokenizer's tokens, whole, and with no special token added.

    A user who types [SEP] has typed text, unless `parse_special`. No token's characters begin with
    white space, though SentencePiece and some byte-level tokenizers count it in.
    """
    backend = tokenizer.backend_tokenizer
    if backend.truncation or backend.padding or backend.encode_special_tokens == parse_special:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = not parse_special
    encoding = backend.encode(string, add_special_tokens=False)
    offsets = ((end - len(string[start:end].lstrip()), end) for start, end in encoding.offsets)
    return Text(string, tuple(encoding.ids), tuple(offsets))


def tokens_in(value: str, texts: Iterable[Text]) -> tuple[int, ...] | None:
    """Return how the first text that holds `value` spells it, which may be in another case."""
    return next(filter(None, (text.tokens_of(value) for text in texts)), None)


def spelling_in(tokens: tuple[int, ...], texts: Iterable[Text]) -> str | None:
    """Return how the first text that holds `tokens` spells them."""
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
