"""What slots mean: descriptions, types, allowed values and examples."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

SlotType = Literal["string", "integer", "number", "boolean", "date", "time"]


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


@frozen
class Schema:
    """The slots by `domain-slot`, and a description of each domain. Either may be incomplete."""

    slots: Mapping[str, SlotSchema] = field(factory=dict)
    domains: Mapping[str, str] = field(factory=dict)

    def slot(self, name: str) -> SlotSchema:
        return self.slots.get(name, SlotSchema())
