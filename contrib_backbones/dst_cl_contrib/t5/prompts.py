"""A conversation and its slots as a fill-in-the-blanks text, and the answers to it.

The input is `system: ... user: ... hotel area: <0> hotel stars: <1>`, and the answer is
`<0> north <1> <2>`: each value stands between its blank and the next. Where a schema describes
a slot, it reads `(part of town; one of north, south) hotel area: <0>`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from dst_cl import SlotSchema
from dst_cl_plugins.toolkit import Text, tokenize

SLOTS_PER_PROMPT = 32
BLANKS = tuple(f"<extra_id_{number}>" for number in range(SLOTS_PER_PROMPT + 1))
"""T5 was pretrained to fill these in. Other models get them as new tokens."""
_NAME_TOKENS = 12
_DESCRIPTION_TOKENS = 32
_VALUES_TOKENS = 48
_HINT_TOKENS = 96
LONGEST_QUERY = SLOTS_PER_PROMPT * (_NAME_TOKENS + 1) + 1
_NOTHING = Text("")


@frozen
class History:
    """The last tokens of a conversation."""

    text: Text = _NOTHING
    truncated: bool = False


@frozen
class Prompt:
    history: History
    slots: tuple[str, ...]
    ids: tuple[int, ...]


class Prompter:
    def __init__(self, tokenizer: Any, max_length: int, max_value_tokens: int) -> None:
        self.tokenizer = tokenizer
        self.blanks: list[int] = tokenizer.convert_tokens_to_ids([*BLANKS])
        self.reserved = frozenset({*tokenizer.all_special_ids, *self.blanks}) - {
            tokenizer.unk_token_id
        }
        """The tokens that no value holds."""
        self.hints: dict[str, list[int]] = {}
        """The tokens that stand before the name of each slot that a schema has described."""
        self._max_length, self._max_value_tokens = max_length, max_value_tokens

    def describe(self, slot: str, schema: SlotSchema) -> None:
        """Have the slot's description and values stand before its name from now on."""
        described = self._text(schema.description).head(_DESCRIPTION_TOKENS)
        parts = [described.spelling(0, len(described) - 1)] if described else []
        if schema.allowed:
            parts.append(self._listed("one of", schema.allowed))
        elif schema.examples:
            parts.append(self._listed("such as", schema.examples))
        if parts:
            self.hints[slot] = self._ids(f" ({'; '.join(parts)})")[:_HINT_TOKENS]

    def extended(self, history: History, system: str, user: str) -> History:
        said = (f" system: {system}" if system else "") + f" user: {user}"
        text = history.text.followed_by(self._text(said))
        return History(
            text.tail(self._max_length), history.truncated or len(text) > self._max_length
        )

    def prompts(self, history: History, slots: Sequence[str]) -> list[Prompt]:
        """At least one, so that a turn has a summary even where no slot is in scope."""
        groups: list[dict[str, list[int]]] = [{}]
        for slot in slots:
            query = self._query(slot)
            length = sum(len(each) + 1 for each in (*groups[-1].values(), query))
            if len(groups[-1]) == SLOTS_PER_PROMPT or length >= LONGEST_QUERY:
                groups.append({})
            groups[-1][slot] = query
        prompts = []
        for group in groups:
            ids = [*history.text.ids]
            for query, blank in zip(group.values(), self.blanks, strict=False):
                ids += [*query, blank]
            prompts.append(Prompt(history, tuple(group), (*ids, self.tokenizer.eos_token_id)))
        return prompts

    def answers(self, prompt: Prompt, state: Mapping[str, str]) -> tuple[list[list[int]], bool]:
        """Each slot's tokens with the blank that ends them, and whether a value was cut."""
        values = [self._ids(f" {state[slot]}") if slot in state else [] for slot in prompt.slots]
        answers = [
            [*value[: self._max_value_tokens], blank]
            for value, blank in zip(values, self.blanks[1:], strict=False)
        ]
        return answers, any(len(value) > self._max_value_tokens for value in values)

    def spelling(self, history: History, ids: Sequence[int]) -> str:
        """As the history last spells the tokens, since it may hold characters that they lack."""
        places = history.text.places_of(tuple(ids))
        typed = places and history.text.spelling(places[-1], places[-1] + len(ids) - 1)
        return str(typed or self.tokenizer.decode(ids, skip_special_tokens=True)).strip()

    def _query(self, slot: str) -> list[int]:
        words = slot.replace("_", " ").replace("-", " ")
        return [*self.hints.get(slot, ()), *self._ids(f" {words}:")[-_NAME_TOKENS:]]

    def _listed(self, opening: str, values: Sequence[str]) -> str:
        """As many whole values as fit."""
        text = f"{opening} {values[0]}"
        for value in values[1:]:
            if len(self._ids(f"{text}, {value}")) > _VALUES_TOKENS:
                return f"{text}, ..."
            text = f"{text}, {value}"
        return text

    def _ids(self, text: str) -> list[int]:
        return [*self._text(text).ids]

    def _text(self, string: str) -> Text:
        """Without reserved tokens, or a user who typed one could end a value."""
        return tokenize(self.tokenizer, string, parse_special=True).without(self.reserved)
