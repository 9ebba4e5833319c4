"""What slots mean: descriptions, types, allowed values and examples."""

from collections.abc import Collection, Mapping
from typing import Literal

from attrs import field, frozen

from dst_cl.data.dialogues import domain_of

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

    def merged(self, later: "Schema") -> "Schema":
        """Both schemas together. Where both describe a slot or a domain, `later` wins."""
        return Schema({**self.slots, **later.slots}, {**self.domains, **later.domains})

    def restricted(self, slots: Collection[str]) -> "Schema":
        """What it says of these slots and of their domains."""
        domains = {*map(domain_of, slots)}
        return Schema(
            {name: slot for name, slot in self.slots.items() if name in slots},
            {name: text for name, text in self.domains.items() if name in domains},
        )
