"""What slots mean: descriptions, types, allowed values and examples."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, Literal, Protocol

from attrs import field, frozen

from dst_cl.data.dialogues import DONTCARE, domain_of, normalized
from dst_cl.data.functions import FunctionSchema, fitted
from dst_cl.data.layouts import laid_out, read_layout
from dst_cl.data.validation import Json, validator

SlotType = Literal[
    "string", "integer", "number", "boolean", "date", "time", "date-time", "duration"
]
Scalar = str | int | float | bool
"""A date, a time or a duration is its ISO text."""
Value = Scalar | list[Scalar]

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Parse(Protocol):
    """A function that types a text, as `parse_with` makes one."""

    def __call__(self, text: str, kind: SlotType, /, about: str = "") -> Scalar | None:
        """Return the value of `text`, or None. `about` is the slot's "name: description"."""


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
    exclusive_minimum: float | None = None
    exclusive_maximum: float | None = None
    multiple_of: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    constraints: Json = field(factory=dict, hash=False)
    """JSON Schema for what the fields above cannot say, such as one of two ranges."""
    min_items: int | None = None
    """This and the next two are of a whole array. The limits above are of each item."""
    max_items: int | None = None
    unique_items: bool = False
    path: tuple[str, ...] = ()
    """The argument's keys, as the definition spells and nests them. By default, the slot's name."""
    required: bool = False
    """Whether every call needs it. A required leaf of an optional object is not."""
    layout: str = ""
    """How a call writes a date or a time, as `strftime` takes it. By default, as ISO does."""

    def listed(self, text: str) -> str | None:
        """Return the one allowed value that differs from `text` at most in case and separators."""
        alike = self._allowed_by_spelling.get(_loose(text), [])
        return text if text in alike else alike[0] if len(alike) == 1 else None

    def typed(self, text: str, parse: Parse, name: str = "") -> Value | None:
        """Return what a backend can use, or None if `text` breaks the type or a limit."""
        key = " ".join(self.path) or name.removeprefix(f"{domain_of(name)}-")
        parse = partial(parse, about=f"{key}: {self.description}")
        if not self.array:
            return self._scalar(text, parse)
        items = [self._scalar(item, parse) for item in items_of(text)]
        fitting = [item for item in items if item is not None]
        if len(fitting) < len(items) or normalized(text) == DONTCARE:
            return None
        fitting = [*dict.fromkeys(fitting)] if self.unique_items else fitting
        most = math.inf if self.max_items is None else self.max_items
        return fitting if (self.min_items or 0) <= len(fitting) <= most else None

    def written(self, value: Value) -> Value:
        """Return a typed value as a call's argument."""
        if isinstance(value, list):
            return [laid_out(str(each), self.layout) for each in value] if self.layout else value
        return laid_out(str(value), self.layout) if self.layout else value

    def in_iso(self, text: str) -> str | None:
        """Return the date or time of a text that is written exactly in the slot's `layout`."""
        return read_layout(text, self.layout) if self.layout else None

    def _scalar(self, text: str, parse: Parse) -> Scalar | None:
        if self.type == "string":
            value = self.listed(text) if self.allowed else text
            return None if value is None else self._valid_form(value, parse)
        parsed = self.in_iso(text) or parse(text, self.type)
        if self.layout:
            written = parsed and laid_out(str(parsed), self.layout)
            return parsed if written and (self._is_valid or bool)(written) else None
        if parsed is not None and self.allowed:
            parsed = self._allowed_value(parsed, parse)
        return None if parsed is None else self._valid_form(parsed, parse)

    def _allowed_value(self, value: Scalar, parse: Parse) -> Scalar | None:
        numbers, others = self._allowed_by_kind
        if value in numbers:
            return value
        same = next((each for each in others if parse(each, self.type) == value), None)
        return same if same is None or isinstance(value, str) else value

    def _valid_form(self, value: Scalar, parse: Parse) -> Scalar | None:
        if (is_valid := self._is_valid) is None:
            return value
        forms = (form for form in self._forms(value, parse) if form is not None)
        return next(filter(is_valid, forms), None)

    def _forms(self, value: Scalar, parse: Parse) -> Iterator[Scalar | None]:
        """Yield the value, and then other ways to write it that its limits may ask for."""
        yield value
        if not isinstance(value, str):
            return
        if self.type == "time" and re.fullmatch(r"\d\d:\d\d:00", value):
            yield value[:5]
        if self.type == "date-time" and re.search(r"T.*[+-]\d\d:\d\d$", value):
            yield datetime.fromisoformat(value).astimezone(UTC).isoformat().replace("+00:00", "Z")
        kinds = {each.get("type") for each in self.constraints.get("anyOf", ())}
        others: tuple[SlotType, ...] = ("integer", "number", "boolean")
        yield from (parse(value, kind) for kind in others if kind in kinds)

    @cached_property
    def _allowed_by_spelling(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for each in self.allowed:
            alike[_loose(each)].append(each)
        return dict(alike)

    @cached_property
    def _allowed_by_kind(self) -> tuple[set[Scalar], list[str]]:
        """The allowed values that are plain numbers, and those that need a parser."""
        plain = {each for each in self.allowed if _NUMBER.fullmatch(each)}
        numbers: set[Scalar] = {float(each) if "." in each else int(each) for each in plain}
        return numbers, [each for each in self.allowed if each not in plain]

    @cached_property
    def _is_valid(self) -> Callable[[Any], bool] | None:
        limits = {
            "minimum": self.minimum,
            "maximum": self.maximum,
            "exclusiveMinimum": self.exclusive_minimum,
            "exclusiveMaximum": self.exclusive_maximum,
            "multipleOf": self.multiple_of,
            "minLength": self.min_length,
            "maxLength": self.max_length,
            "pattern": self.pattern,
        }
        rules = {key: limit for key, limit in limits.items() if limit is not None}
        return validator({**rules, **self.constraints}) if rules or self.constraints else None

    def identity(self) -> dict[str, Any]:
        """Return what fingerprints hash of it. This is fixed, since stored runs hold them."""
        low, high = self.exclusive_minimum, self.exclusive_maximum
        is_text = self.layout or self.type in ("date-time", "duration")
        return {
            "description": self.description,
            "type": "string" if is_text else self.type,
            "allowed": self.allowed,
            "examples": self.examples,
            "array": self.array,
            "minimum": self.minimum if low is None else math.nextafter(low, math.inf),
            "maximum": self.maximum if high is None else math.nextafter(high, -math.inf),
        }


@frozen
class Schema:
    """The slots by `domain-slot`, and a description of each domain. Either may be incomplete."""

    slots: Mapping[str, SlotSchema] = field(factory=dict)
    domains: Mapping[str, str] = field(factory=dict)
    functions: Mapping[str, FunctionSchema] = field(factory=dict)
    """By domain, where a definition is known. A function with no parameters has no slots."""

    def slot(self, name: str) -> SlotSchema:
        """Return the slot's description, or that of free text if the schema lacks it."""
        return self.slots.get(name, SlotSchema())

    def typed(self, state: Mapping[str, str], parse: Parse) -> dict[str, Value]:
        """Return the values of `state` that fit their slots' types."""
        values = {slot: self.slot(slot).typed(text, parse, slot) for slot, text in state.items()}
        return {slot: value for slot, value in values.items() if value is not None}

    def function_name(self, domain: str) -> str:
        """Return the name of a domain's function, as its definition spells it."""
        return self.functions[domain].name if domain in self.functions else domain

    def arguments(self, domain: str, values: Mapping[str, Value]) -> dict[str, Any]:
        """Return a call's arguments, spelled and nested as its definition has them.

        `values` are typed, and by slot. Those of other domains, and `dontcare`, are left out.
        """
        return self._call(domain, values)[0]

    def missing(self, domain: str, values: Mapping[str, Value]) -> list[str]:
        """Return the required arguments that `values` lack. A nested one's path has dots."""
        return self._call(domain, values)[1]

    def _call(self, domain: str, values: Mapping[str, Value]) -> tuple[dict[str, Any], list[str]]:
        given = {
            slot: value
            for slot, value in values.items()
            if domain_of(slot) == domain and normalized(str(value)) != DONTCARE
        }
        arguments: dict[str, Any] = {}
        for slot, value in given.items():
            *parents, key = self._path(slot)
            members = arguments
            for parent in parents:
                # A slot of an earlier definition may have had the name of what is now an object.
                if not isinstance(members.get(parent), dict):
                    members[parent] = {}
                members = members[parent]
            members.setdefault(key, self.slot(slot).written(value))
        if domain in self.functions and self.functions[domain].parameters:
            return fitted(self.functions[domain].parameters, arguments)
        required = (s for s, each in self.slots.items() if each.required and domain_of(s) == domain)
        return arguments, [".".join(self._path(slot)) for slot in required if slot not in given]

    def _path(self, slot: str) -> tuple[str, ...]:
        return self.slot(slot).path or (slot.removeprefix(f"{domain_of(slot)}-"),)

    def merged(self, later: "Schema") -> "Schema":
        """Return both schemas together. Where both describe a slot or a domain, `later` wins."""
        return Schema(
            {**self.slots, **later.slots},
            {**self.domains, **later.domains},
            {**self.functions, **later.functions},
        )

    def restricted(self, slots: Collection[str], domains: Collection[str] = ()) -> "Schema":
        """Return what it says of these slots, of their domains, and of the other `domains`."""
        kept = {*map(domain_of, slots), *domains}
        return Schema(
            {name: slot for name, slot in self.slots.items() if name in slots},
            {name: text for name, text in self.domains.items() if name in kept},
            {name: function for name, function in self.functions.items() if name in kept},
        )

    def identity(self) -> dict[str, Any]:
        """Return what fingerprints hash of it."""
        slots = {name: slot.identity() for name, slot in self.slots.items()}
        return {"slots": slots, "domains": dict(self.domains)}
