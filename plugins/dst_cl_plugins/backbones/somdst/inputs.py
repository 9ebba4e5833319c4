"""Turns and states as the token ids that SOM-DST reads."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

from attrs import frozen

from dst_cl import DONTCARE
from dst_cl_plugins.toolkit import Text, tokenize

EXTRA_TOKENS = 3
"""[SLOT], [NULL] and [EOS]. They follow the vocabulary, so no text can ever spell them."""


Utterances = tuple[Text, Text]
"""The system's and then the user's."""


class Operation(IntEnum):
    CARRY = 0
    UPDATE = 1
    DELETE = 2
    DONTCARE = 3


def operation_between(old: str | None, new: str | None) -> Operation:
    if new is None:
        return Operation.CARRY if old is None else Operation.DELETE
    if old is not None and old.lower() == new.lower():
        return Operation.CARRY
    return Operation.DONTCARE if new.lower() == DONTCARE else Operation.UPDATE


class Role(IntEnum):
    MARKUP = 0
    PREVIOUS_SYSTEM = 1
    PREVIOUS_USER = 2
    SYSTEM = 3
    USER = 4
    VALUE = 5


@frozen
class EncoderInput:
    """One sequence: both turns, and as many slots as fit beside them."""

    ids: list[int]
    previous_length: int
    """How many tokens belong to the first segment."""
    slots: list[str]
    slot_positions: list[int]
    slot_words: list[tuple[int, ...]]
    """The tokens of each slot's name."""
    texts: list[tuple[int, Text]]
    """Where each utterance and each value starts."""

    def roles(self) -> list[int]:
        """Return the `Role` of each token."""
        roles = [0] * len(self.ids)
        first = Role.VALUE - (len(self.texts) - len(self.slots))
        for role, (start, text) in enumerate(self.texts, first):
            roles[start : start + len(text)] = [min(role, Role.VALUE.value)] * len(text)
        return roles


class Inputs:
    """Lays out `[CLS] previous turn [SEP] this turn [SEP]`, then `[SLOT] domain slot - value`."""

    def __init__(
        self,
        tokenizer: Any,
        vocabulary: int,
        max_length: int,
        max_value_tokens: int,
        names: bool = True,
    ) -> None:
        self.tokenizer = tokenizer
        self.slot_id, self.null_id, self.end_id = range(vocabulary, vocabulary + EXTRA_TOKENS)
        self.pad_id: int = tokenizer.pad_token_id
        self._cls: int = tokenizer.cls_token_id
        self._sep: int = tokenizer.sep_token_id
        self._max_length = max_length
        self._max_value_tokens = max_value_tokens
        self._names = names
        self._semicolon = self.text(";").ids
        self._dash = self.text("-").ids
        self._dontcare = self.text("dont care").ids
        self._slot_words: dict[str, tuple[int, ...]] = {}

    def markup(self, slots: Sequence[str]) -> list[int]:
        """Return the tokens that an input for these slots may hold besides its texts."""
        names = (token for slot in slots for token in self._words_of(slot))
        specials = (self.slot_id, self.null_id, self.end_id, self.pad_id, self._cls, self._sep)
        return [*specials, *self._semicolon, *self._dash, *self._dontcare, *names]

    def text(self, string: str) -> Text:
        if not string.strip():
            return Text("")
        # Byte-level tokenizers spell a word in another way when no space comes before it.
        return tokenize(self.tokenizer, f" {string.strip()}")

    def decode(self, tokens: Sequence[int]) -> str:
        words = [token for token in tokens if token < self.slot_id]
        return str(self.tokenizer.decode(words, skip_special_tokens=True)).strip()

    def lay_out(
        self,
        previous: Utterances | None,
        current: Utterances,
        slots: Sequence[str],
        values: Mapping[str, Text],
    ) -> tuple[list[EncoderInput], bool]:
        """The inputs that hold all of `slots`, and whether any words had to be cut.

        The turns may fill three quarters of an input however many slots there are, and more if
        the slots leave room. The user's words are the last to be cut.
        """
        entries = [self._entry(slot, values.get(slot)) for slot in slots]
        reserved = min(sum(len(ids) for ids, _ in entries), self._max_length // 4)
        room = self._max_length - reserved - 3 - 2 * len(self._semicolon)
        utterances = [*(previous or ()), *current]
        kept = [current[1].head(room)]
        for utterance in reversed(utterances[:-1]):
            kept.insert(0, utterance.tail(room - sum(map(len, kept))))

        ids, texts, previous_length = [self._cls], [], 0
        for turn in (kept[:-2], kept[-2:]):
            previous_length = len(ids)
            for speaker, utterance in enumerate(turn):
                ids += self._semicolon if speaker else ()
                texts.append((len(ids), utterance))
                ids += utterance.ids
            ids.append(self._sep)

        inputs = [EncoderInput([*ids], previous_length, [], [], [], [*texts])]
        for slot, (entry, value) in zip(slots, entries, strict=True):
            if len(inputs[-1].ids) + len(entry) > self._max_length:
                inputs.append(EncoderInput([*ids], previous_length, [], [], [], [*texts]))
            last = inputs[-1]
            last.slots.append(slot)
            last.slot_positions.append(len(last.ids))
            last.slot_words.append(self._words_of(slot))
            last.ids.extend(entry)
            last.texts.append((len(last.ids) - len(value), value))
        return inputs, sum(map(len, kept)) < sum(map(len, utterances))

    def _words_of(self, slot: str) -> tuple[int, ...]:
        if slot not in self._slot_words:
            self._slot_words[slot] = self.text(slot.replace("-", " ").replace("_", " ")).ids
        return self._slot_words[slot]

    def _entry(self, slot: str, value: Text | None) -> tuple[list[int], Text]:
        """A slot's tokens, at most a quarter of an input, and the copyable value that ends them."""
        if value is None and not self._names:
            return [self.null_id], Text("")  # Most slots are empty, so this halves their tokens.
        name = (*self._words_of(slot), *self._dash) if self._names else ()
        limit = self._max_length // 4 - 1
        shown: tuple[int, ...]
        if value is None:
            shown, value = (self.null_id,), Text("")
        elif value.string.strip().lower() == DONTCARE:
            shown, value = self._dontcare, Text("")
        else:
            value = value.head(min(self._max_value_tokens, limit // 2))
            shown = value.ids
        return [self.slot_id, *name[: limit - len(shown)], *shown], value
