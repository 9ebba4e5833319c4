"""A turn as tokens that remember their characters, so that a value comes back as typed."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from attrs import frozen
from torch import Tensor

INITIALS = 128
"""An uncased encoder cannot see capitals, so each token's first character is a feature."""
KINDS = 6
"""For each speaker: a special token, a token after a space, and one attached to the last."""
SPECIAL, SPACED, ATTACHED = range(3)
CASES = 4
"""How a token's word begins: with a capital, a small letter, a digit, or otherwise."""
OTHER, CAPITAL, SMALL, DIGIT = range(CASES)

_NO_CHARACTERS = (-1, -1)


@frozen(eq=False)
class Utterance:
    text: str
    offsets: Sequence[tuple[int, int]]
    """Each token's characters, the special tokens included."""

    def spelling(self, first: int, tokens: int) -> str:
        return self.text[self.offsets[first][0] : self.offsets[first + tokens - 1][1]].strip()

    def mentions(self, value: str, longest: int) -> Iterator[tuple[int, int]]:
        """The first token and the length of each span that spells `value`, in any case."""
        if value.lower() not in self.text.lower():
            return
        starts = {start: place for place, (start, _) in reversed([*enumerate(self.offsets)])}
        ends = {end: place for place, (_, end) in enumerate(self.offsets)}
        for found in re.finditer(re.escape(value), self.text, re.IGNORECASE):
            first, last = starts.get(found.start()), ends.get(found.end())
            if first is not None and last is not None and last - first < longest:
                yield first, last - first + 1


@frozen(eq=False)
class Tokens:
    """`[CLS] system [SEP]` and `user [SEP]`. Neither part is ever empty."""

    system: Utterance
    user: Utterance
    table: Tensor
    """[tokens, 4]: each one's id, initial, kind and case."""
    truncated: bool

    @property
    def key(self) -> tuple[str, str]:
        return self.system.text, self.user.text

    @property
    def utterances(self) -> tuple[Utterance, Utterance]:
        return self.system, self.user


class Tokenizer:
    def __init__(self, pretrained: Any, max_length: int) -> None:
        self.pretrained = pretrained
        self._cls, self._sep = pretrained.cls_token_id, pretrained.sep_token_id
        self._room = max_length - 3
        self._backend = pretrained.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # A user who types [SEP] has typed text.

    def __call__(self, system: str, user: str) -> Tokens:
        """Of a turn that is too long, the system's first words go, and then the user's last."""
        said, heard = self._pieces(user), self._pieces(system)
        truncated = len(said) + len(heard) > self._room
        said = said[: self._room]
        heard = heard[max(len(heard) + len(said) - self._room, 0) :]
        heard = [(self._cls, _NO_CHARACTERS), *heard, (self._sep, _NO_CHARACTERS)]
        said.append((self._sep, _NO_CHARACTERS))
        rows = [*_rows(system, heard, 0), *_rows(user, said, KINDS // 2)]
        return Tokens(
            Utterance(system, [offsets for _, offsets in heard]),
            Utterance(user, [offsets for _, offsets in said]),
            torch.tensor(rows),
            truncated,
        )

    def _pieces(self, text: str) -> list[tuple[int, tuple[int, int]]]:
        encoding = self._backend.encode(text, add_special_tokens=False)
        return [*zip(encoding.ids, encoding.offsets, strict=True)]


def _rows(
    text: str, pieces: Sequence[tuple[int, tuple[int, int]]], speaker: int
) -> Iterator[tuple[int, int, int, int]]:
    previous_end, case = -1, OTHER
    for token, (start, end) in pieces:
        if start < 0:
            yield token, 0, speaker + SPECIAL, OTHER
        else:
            first, attached = text[start : start + 1] or " ", start == previous_end
            if not (attached and first.islower()):
                case = _case(first)
            kind = speaker + (ATTACHED if attached else SPACED)
            yield token, min(ord(first), INITIALS - 1), kind, case
        previous_end = end


def _case(character: str) -> int:
    if character.isdigit():
        return DIGIT
    return CAPITAL if character.isupper() else SMALL if character.islower() else OTHER
