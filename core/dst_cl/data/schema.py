"""What slots mean: descriptions, types, allowed values and examples."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Literal

from attrs import field, frozen

from dst_cl.data.dialogues import DONTCARE, domain_of, normalized

SlotType = Literal["string", "integer", "number", "boolean", "date", "time"]
Scalar = str | int | float | bool
"""A date or a time is its ISO text."""
Value = Scalar | list[Scalar]
Parse = Callable[[str, SlotType], Scalar | None]


def items_of(text: str) -> list[str]:
    """Return the items in an array slot's text."""
    return [item.strip() for item in text.split(", ") if item.strip()]


def _loose(text: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\D)", "", text.strip().casefold())


@frozen(kw_only=True)
class SlotSchema:
    """One slot. The default is free text that is known by its name alone."""

    description: str = ""
    type: SlotType = "string"
    allowed: tuple[str, ...] = ()
    """If not empty, the slot is an enum, and these are its only values."""
    examples: tuple[str, ...] = ()
    array: bool = False
    """Whether it holds several values of its type. Its text is then the items joined by ", "."""
    minimum: float | None = None
    maximum: float | None = None

    def listed(self, text: str) -> str | None:
        """Return the allowed value that differs from `text` at most in case and separators."""
        if text in self.allowed:
            return text
        alike = [each for each in self.allowed if _loose(each) == _loose(text)]
        return alike[0] if len(alike) == 1 else None

    def typed(self, text: str, parse: Parse) -> Value | None:
        """Return `text` as a typed value, or None if it or an item does not fit the type."""
        if not self.array:
            return self._scalar(text, parse)
        items = [self._scalar(item, parse) for item in items_of(text)]
        fitting = [item for item in items if item is not None]
        return fitting if fitting == items and normalized(text) != DONTCARE else None

    def _scalar(self, text: str, parse: Parse) -> Scalar | None:
        if self.type == "string":
            return self.listed(text) if self.allowed else text
        value = parse(text, self.type)
        if self.allowed and value not in (parse(each, self.type) for each in self.allowed):
            return None
        if isinstance(value, int | float):
            low = self.minimum is not None and value < self.minimum
            return None if low or (self.maximum is not None and value > self.maximum) else value
        return value


@frozen
class Schema:
    """The slots by `domain-slot`, and a description of each domain. Either may be incomplete."""

    slots: Mapping[str, SlotSchema] = field(factory=dict)
    domains: Mapping[str, str] = field(factory=dict)

    def slot(self, name: str) -> SlotSchema:
        """Return the slot's description, or that of free text if the schema lacks it."""
        return self.slots.get(name, SlotSchema())

    def typed(self, state: Mapping[str, str], parse: Parse) -> dict[str, Value]:
        """Return the values of `state` that fit their slots' types."""
        values = {slot: self.slot(slot).typed(text, parse) for slot, text in state.items()}
        return {slot: value for slot, value in values.items() if value is not None}

    def merged(self, later: "Schema") -> "Schema":
        """Return both schemas together. Where both describe a slot or a domain, `later` wins."""
        return Schema({**self.slots, **later.slots}, {**self.domains, **later.domains})

    def restricted(self, slots: Collection[str]) -> "Schema":
        """Return the part that describes these slots and their domains."""
        domains = {*map(domain_of, slots)}
        return Schema(
            {name: slot for name, slot in self.slots.items() if name in slots},
            {name: text for name, text in self.domains.items() if name in domains},
        )
