"""A turn as words that remember their characters, so that a value comes back whole and as typed."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import torch
from attrs import frozen
from torch import Tensor

from dst_cl_contrib.pointer.english.lexicon import DIGITS, JOINTS
from dst_cl_contrib.pointer.english.marks import ENTITIES, LAYOUTS, marks_of
from dst_cl_contrib.pointer.english.spelling import loose_forms, loosely
from dst_cl_contrib.pointer.windows import Window

INITIALS = 256
"""An uncased encoder cannot see capitals or tell digits apart, so a word's first character and
its shape are features."""
SHAPES = 8
MARKER, SMALL, CAPITALIZED, CAPITALS, NUMBER, CODE, PUNCTUATION, CASELESS = range(SHAPES)
ROLES = 8
"""Three bits: the user said it, it is attached to the last word, the other speaker says it too."""
MARKS = (ENTITIES, LAYOUTS, SHAPES, ROLES)
"""How many values each of a token's marks has."""

# These scripts put no space between a word and its neighbour, so any character may end a value.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+|[^\s\p{{C}}]", regex.V1
)
_GLUED = regex.compile(rf"[{_UNSPACED}]")
_EMOJI = r"(?:[\p{Emoji_Presentation}\p{So}--[°©®™]][\ufe0f\u200d]*)"
_TOUCHING = regex.compile(
    rf"(?<=[\p{{L}}\p{{N}}]){_EMOJI}+|{_EMOJI}{{1,20}}(?=[\p{{L}}\p{{N}}])", regex.V1
)
_INVISIBLE = regex.compile("[\u200b\u2060\ufeff]")
_LONGEST_ENDING = 3
_NEARLY = 0.8
_SHORTEST_CLAUSE, _LONGEST_CLAUSE = 5, 40
"""In tokens."""

Piece = tuple[int, int, int]
"""A token's id, and where its characters start and end."""


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    """The words in lower case, each between spaces, so that a search finds whole words."""
    return f" {' '.join(_WORD.findall(text)).lower()} "


@frozen(eq=False)
class Utterance:
    """Place 0 is a marker, so that no utterance is empty. The words follow it."""

    text: str
    offsets: Sequence[tuple[int, int]]
    folded: str
    in_digits: str
    """Like `folded`, with `2` for "two"."""
    forgiving: bool = False
    """Whether a listed value counts as spelled despite a slip. Only a tuned starter expects it."""

    def __len__(self) -> int:
        return len(self.offsets) + 1

    def spelling(self, first: int, last: int) -> str:
        return self.text[self.offsets[first - 1][0] : self.offsets[last - 1][1]]

    def spells(self, values: tuple[str, ...], is_enum: bool) -> list[float]:
        """Return 1 for each value whose words it holds, less if it nearly does, and else 0."""
        exact = [float(folded(value) in self.folded) for value in values]
        if not (self.forgiving and is_enum):
            return exact
        said, forms = loosely(self.text), loose_forms(values)
        return [a or _NEARLY * bool(b and b in said) for a, b in zip(exact, forms, strict=True)]

    def mentions(self, value: str, inflected: bool = False) -> Iterator[tuple[int, int]]:
        """The first and the last place of each span that spells `value`.

        With `inflected`, the last word may have a short ending, as "moderately" has.
        """
        sought = folded(value)
        text = self.in_digits if value.isdecimal() else self.folded
        length, start = sought.count(" ") - 1, -1
        while (start := text.find(sought[:-1], start + 1)) >= 0 and value.strip():
            ending = text[start + len(sought) - 1 :].partition(" ")[0]
            if not ending or (inflected and is_inflection(value, ending)):
                first = text.count(" ", 0, start + 1)
                yield first, first + length - 1


def is_inflection(stem: str, ending: str) -> bool:
    return len(stem) > 2 and (stem[-1] + ending).isalpha() and len(ending) <= _LONGEST_ENDING


@frozen(eq=False)
class Words:
    """One turn. The encoder reads it as `[CLS] system [SEP] user [SEP]`."""

    system: Utterance
    user: Utterance
    window: Window
    """With a range for each place of both utterances."""
    features: Tensor
    """[places, 3]: each one's initial, shape and role."""

    @property
    def key(self) -> Hashable:
        return self.window.key

    @property
    def utterances(self) -> tuple[Utterance, Utterance]:
        return self.system, self.user


class WordSplitter:
    def __init__(self, tokenizer: Any, marked: bool = False) -> None:
        """`marked` is for a tuned encoder, which is told more of a token than its id."""
        self.tokenizer, self._marked = tokenizer, marked
        self._cls, self._sep = tokenizer.cls_token_id, tokenizer.sep_token_id
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # A user who types [SEP] has typed text.

    def __call__(self, system: str, user: str) -> Words:
        heard, said = self.pieces(_separated(system)), self.pieces(_separated(user))
        ids = [self._cls, *(each[0] for each in heard), self._sep, *(each[0] for each in said)]
        first, first_ranges = _utterance(system, heard, 0, self._marked)
        second, second_ranges = _utterance(user, said, len(heard) + 1, self._marked)
        ranges = (*first_ranges, *second_ranges)
        features = np.array([*_features(first, second, 0), *_features(second, first, 1)], np.uint8)
        marks = None
        if self._marked:
            marks = np.zeros((len(ids) + 1, len(MARKS)), np.uint8)
            for text, pieces, start in ((system, heard, 1), (user, said, len(heard) + 2)):
                marks[start : start + len(pieces), :2] = marks_of(text)[[p[1] for p in pieces]]
            marks[ranges[::2], 2:] = features[:, 1:]
        window = Window((*ids, self._sep), len(heard) + 2, ranges, marks)
        return Words(first, second, window, torch.from_numpy(features))

    def sentence(self, text: str) -> Window:
        """Return a text as a sentence encoder reads it: all of it, and then each of its clauses."""
        pieces = self.pieces(_separated(text))
        ids = (self._cls, *(each[0] for each in pieces), self._sep)
        cuts = [1]
        for place, (_, start, end) in enumerate(pieces, 1):
            fits = min(place - cuts[-1], len(ids) - 1 - place) >= _SHORTEST_CLAUSE
            if (fits and text[start:end].lower() in JOINTS) or place - cuts[-1] > _LONGEST_CLAUSE:
                cuts.append(place)
        clauses = [each for pair in pairwise([*cuts, len(ids)]) for each in pair]
        return Window(ids, len(ids), (0, len(ids), *clauses))

    def pieces(self, text: str) -> list[Piece]:
        encoding = self._backend.encode(text, add_special_tokens=False)
        pieces = [
            (token, *span) for token, span in zip(encoding.ids, encoding.offsets, strict=True)
        ]
        if text.isascii():
            return pieces
        return [part for piece in pieces for part in self._unglued(text, piece)]

    def _unglued(self, text: str, piece: Piece) -> list[Piece]:
        """A token of several Chinese characters may hold a value and its neighbour."""
        _, start, end = piece
        if end - start < 2 or not _GLUED.search(text, start, end):
            return [piece]
        places = [place for place in range(start, end) if not text[place].isspace()]
        parts = [(self._backend.token_to_id(text[place]), place, place + 1) for place in places]
        return [piece] if any(part[0] is None for part in parts) else parts


def _separated(text: str) -> str:
    """Return a text of the same length, in which no emoji or invisible sign glues words."""
    if text.isascii():
        return text
    return str(_TOUCHING.sub(lambda found: "!".ljust(len(found[0])), _INVISIBLE.sub(" ", text)))


def _utterance(
    text: str, pieces: Sequence[Piece], marker: int, forgiving: bool
) -> tuple[Utterance, list[int]]:
    """The words that the pieces cover, and their tokens. `marker` is the token before them."""
    starts, ends = [each[1] for each in pieces], [each[2] for each in pieces]
    offsets, tokens, plain = [], [marker, marker + 1], _separated(text)
    for word in _WORD.finditer(plain):
        start, end = word.span()
        if not pieces or start >= ends[-1]:
            break
        first, after = bisect_right(ends, start), bisect_left(starts, end)
        if first < after:
            offsets.append((start, end))
            tokens += (marker + 1 + first, marker + 1 + after)
    words = [plain[start:end].lower() for start, end in offsets]
    in_digits = " ".join(DIGITS.get(word, word) for word in words)
    return Utterance(text, offsets, f" {' '.join(words)} ", f" {in_digits} ", forgiving), tokens


def _features(own: Utterance, other: Utterance, speaker: int) -> Iterator[tuple[int, int, int]]:
    yield 0, MARKER, speaker
    echoes, previous_end = {*other.in_digits.split()}, -1
    for (start, end), key in zip(own.offsets, own.in_digits.split(" ")[1:], strict=False):
        word = own.text[start:end]
        code = ord(word[0])
        initial = code if code < 128 else 128 + code % 128
        role = speaker + 2 * (start == previous_end) + 4 * (key in echoes)
        yield initial, NUMBER if key.isdecimal() else _shape(word), role
        previous_end = end


def _shape(word: str) -> int:
    if not word[0].isalnum():
        return PUNCTUATION
    if not word.isalpha() and any(map(str.isdigit, word)):
        return CODE
    if word[0].isupper():
        return CAPITALS if len(word) > 1 and word.isupper() else CAPITALIZED
    return SMALL if word[0].islower() else CASELESS
