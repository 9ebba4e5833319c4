"""From a function's resolved parameters to slots. A nested object's leaves are slots too."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from attrs import evolve

from dst_cl import SlotSchema, SlotType
from dst_cl_plugins.schemas.json_schema import NOTHING, RECURSIVE, Json, alternatives, types_of
from dst_cl_plugins.schemas.layouts import with_layout

Path = tuple[str, ...]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_TYPED_FORMATS = ("date", "time", "date-time", "duration")
_CHECKED_FORMATS = ("email", "ipv4", "ipv6", "uuid")
_FIELDS = {
    "minimum": "minimum",
    "maximum": "maximum",
    "exclusiveMinimum": "exclusive_minimum",
    "exclusiveMaximum": "exclusive_maximum",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "pattern": "pattern",
}
_OTHER_RULES = ("allOf", "not", "if", "then", "else")


class _NoSlotError(Exception):
    """A property is valid, but has no meaning as a slot. The message says what it is."""


def slots_in(
    node: Json, skip: Callable[[Path, str], None], above: Path = (), required: bool = True
) -> Iterator[SlotSchema]:
    """Yield a slot for each leaf of an object. Call `skip` with each other path, and what it is."""
    objects = [each for each in _ways(node) if each["type"] == "object"]
    for name in dict.fromkeys(name for each in objects for name in each.get("properties", ())):
        uses = [each["properties"][name] for each in objects if name in each.get("properties", ())]
        described = uses[0] if len(uses) == 1 else {"anyOf": uses}
        path = (*above, name)
        needed = required and all(name in each.get("required", ()) for each in objects)
        needed = needed and not any(map(_is_nullable, alternatives(described)))
        ways = _ways(described)
        if all(each["type"] == "object" for each in ways) and any(
            each.get("properties") for each in ways
        ):
            yield from slots_in(described, skip, path, needed)
            continue
        try:
            yield with_layout(evolve(_slot(described), path=path, required=needed))
        except _NoSlotError as reason:
            skip(path, str(reason))


def _is_nullable(node: Json) -> bool:
    named = "null" in types_of(node) if "type" in node else "enum" in node
    return named and None in node.get("enum", [None])


def _ways(node: Json) -> list[Json]:
    """Return the alternatives that some value besides null satisfies, each with a single type."""
    ways: list[Json] = []
    for each in alternatives(node):
        for kind in types_of(each) if "type" in each else _implied_types(each):
            way = {**each, "type": kind}
            if "enum" in each:
                way["enum"] = [value for value in each["enum"] if _has_type(value, kind)]
            if kind != "null" and _is_satisfiable(way):
                ways.append(way)
    return ways


def _implied_types(node: Json) -> list[str]:
    if "enum" in node:
        return [*dict.fromkeys(_SCALARS[type(v)] for v in node["enum"] if type(v) in _SCALARS)]
    if "properties" in node or RECURSIVE.items() <= node.items():
        return ["object"]
    if "items" in node or "prefixItems" in node:
        return ["array"]
    return ["number" if any("imum" in key for key in node) else "string"]


def _has_type(value: Any, kind: str) -> bool:
    return _SCALARS.get(type(value)) == kind or (kind == "number" and type(value) is int)


def _is_satisfiable(way: Json) -> bool:
    crossed = "minimum" in way and "maximum" in way and way["minimum"] > way["maximum"]
    return not crossed and way.get("enum") != [] and way.get("not") != NOTHING["not"]


def _slot(node: Json) -> SlotSchema:
    ways = _ways(node)
    if scalars := [each for each in ways if each["type"] in _SCALARS.values()]:
        # Among listed values, each one's description is of that value alone.
        values = len(scalars) > 1 and _has_enum(scalars)
        return _annotated(_scalar(scalars), [node] if values else [node, *scalars])
    if not ways:
        raise _NoSlotError("satisfied by no value")
    array = next((each for each in ways if each["type"] == "array"), None)
    if array is None:
        raise _NoSlotError("an object that lists no properties, or that holds itself")
    if "prefixItems" in array:
        raise _NoSlotError("a tuple")
    items = [each for each in _ways(array.get("items", {})) if each["type"] in _SCALARS.values()]
    if not items:
        raise _NoSlotError("an array whose items are no plain values")
    return evolve(
        _annotated(_scalar(items), [node, array, *items]),
        array=True,
        min_items=array.get("minItems"),
        max_items=array.get("maxItems"),
        unique_items=array.get("uniqueItems") is True,
    )


def _scalar(ways: Sequence[Json]) -> SlotSchema:
    kinds = {each["type"] for each in ways}
    listed = all("enum" in each for each in ways)
    kind = "string" if len(kinds) > 1 else min(kinds)
    # Pydantic writes a Decimal as a number or a string.
    if kinds == {"integer", "number"} or (kinds == {"number", "string"} and not _has_enum(ways)):
        kind, ways = "number", [each for each in ways if each["type"] != "string"]
    formats = [each.get("format") for each in ways]
    typed = kind == "string" and all(each in _TYPED_FORMATS for each in formats)
    values = [value for each in ways for value in each["enum"]] if listed else []
    slot = SlotSchema(
        type=cast(SlotType, formats[0] if typed else kind),
        allowed=tuple(dict.fromkeys(map(_text, values))),
    )
    rules = [_rules(each) for each in ways]
    if len(ways) == 1:
        fields = {_FIELDS[key]: rules[0].pop(key) for key in _FIELDS if key in rules[0]}
        fields |= {key: float(value) for key, value in fields.items() if "imum" in key}
        return evolve(slot, constraints=rules[0], **fields)
    same_kind = kind != "string" or len(kinds) == 1
    if same_kind and listed and not any(rules):
        return slot
    choices = [
        {key: each[key] for key in ("type", "enum") if key in each} | rule
        for rule, each in zip(rules, ways, strict=True)
    ]
    return slot if {"type": kind} in choices else evolve(slot, constraints={"anyOf": choices})


def _has_enum(ways: Sequence[Json]) -> bool:
    return any("enum" in each for each in ways)


def _rules(way: Json) -> dict[str, Any]:
    """Return the keywords that narrow a type, besides `enum`."""
    keys = (*_FIELDS, *_OTHER_RULES, *["format"] * (way.get("format") in _CHECKED_FORMATS))
    return {key: way[key] for key in keys if key in way}


def _annotated(slot: SlotSchema, nodes: Sequence[Json]) -> SlotSchema:
    """Return the slot with the first description and the first examples that `nodes` have."""
    described = (" ".join(each.get("description", "").split()) for each in nodes)
    examples = next(filter(None, map(_examples, nodes)), ())
    return evolve(slot, description=next(filter(None, described), ""), examples=examples)


def _examples(node: Json) -> tuple[str, ...]:
    given = node.get("examples", node.get("example"))
    listed = given if isinstance(given, list) else [given]
    flat = [item for each in listed for item in (each if isinstance(each, list) else [each])]
    return tuple(dict.fromkeys(_text(each) for each in flat if type(each) in _SCALARS))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
