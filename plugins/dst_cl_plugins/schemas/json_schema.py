"""JSON Schema in one checked form, with no references, whichever dialect it was written in."""

import sys
from collections.abc import Mapping
from itertools import count
from typing import Any

import regex
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

Json = Mapping[str, Any]

MAX_NODES = 10_000
"""The most subschemas in one function's parameters, counting each use of a reference."""
NOTHING: Json = {"not": {}}
RECURSIVE: Json = {"$comment": "It holds itself."}

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_SUBSCHEMAS = ("items", "contains", "not", "if", "then", "else")
_UNMERGEABLE = ("pattern", "multipleOf", "not", "contains")
_KEPT = (
    *("type", "enum", "required", "dependentRequired", "format", "pattern", "multipleOf"),
    *("uniqueItems", "title", "description", "default", "examples", "example", *_LOWER, *_UPPER),
)


class _FaultInPropertyError(ValueError):
    """Its message names the innermost property already."""


def resolved(root: Any) -> Json:
    """Return `root` with each `$ref` and `allOf` merged in, and its choices in one `anyOf`.

    An `allOf` remains only for keywords that cannot be merged, such as two patterns. Raise
    `ValueError` for a schema that is faulty or too large. Nothing outside `root` is fetched.
    """
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    return _Resolution().node(root, resolver, ())


class _Resolution:
    def __init__(self) -> None:
        self._nodes = count(1)

    def _count(self) -> None:
        if next(self._nodes) > MAX_NODES:
            raise ValueError(f"its references and choices expand to over {MAX_NODES:,} schemas")

    def node(self, node: Any, resolver: Any, above: tuple[int, ...]) -> Json:
        self._count()
        if isinstance(node, bool):
            return {} if node else NOTHING
        if not isinstance(node, dict):
            raise ValueError("a schema must be a JSON object")
        if id(node) in above:
            return RECURSIVE
        above = (*above, id(node))

        def inner(each: Any) -> Json:
            return self.node(each, resolver, above)

        own = _keywords(node)
        for key in _SUBSCHEMAS:
            if isinstance(node.get(key), dict | bool):
                own[key] = inner(node[key])
        if tupled := _list(node, "prefixItems") or _items(node.get("items")):
            own["prefixItems"] = [*map(inner, tupled)]
        if node.get("properties") is not None:
            own |= self._properties(node, own, resolver, above)
        if own.get("type") == "array" and "enum" in own and not any(map(_items, own["enum"])):
            # No array is one of these values, so they are meant for its items.
            own["items"] = self.both(own.get("items", {}), {"enum": own.pop("enum")})

        merged: Json = {}
        if (reference := node.get("$ref")) is not None:
            try:
                target = resolver.lookup(reference)
            except (Unresolvable, LookupError, TypeError, ValueError, AttributeError) as error:
                raise ValueError(f"its '$ref', '{reference}', names nothing here") from error
            merged = self.node(target.contents, target.resolver, above)
        for part in _list(node, "allOf"):
            merged = self.both(merged, inner(part))
        for key in ("anyOf", "oneOf"):
            if choices := [*map(inner, _list(node, key))]:
                flat = [each for choice in choices for each in self.choices(choice)]
                merged = self.both(merged, {"anyOf": flat})
        merged = self.both(merged, own)
        if node.get("nullable") is True:  # OpenAPI's and Gemini's way to allow null.
            notes = {key: merged[key] for key in ("description", "default") if key in merged}
            return {"anyOf": [*self.choices(merged), {"type": "null"}], **notes}
        return merged

    def _properties(self, node: Json, own: Json, resolver: Any, above: tuple[int, ...]) -> Json:
        if not isinstance(node["properties"], dict):
            raise ValueError("'properties' must be a JSON object")
        properties, required = {}, [*own.get("required", ())]
        for name, described in node["properties"].items():
            try:
                properties[name] = self.node(described, resolver, above)
            except _FaultInPropertyError:
                raise
            except ValueError as error:
                raise _FaultInPropertyError(f"the property '{name}': {error}") from error
            if isinstance(described, dict) and described.get("required") is True:  # Draft 3.
                required.append(name)
        return {"properties": properties} | ({"required": required} if required else {})

    def choices(self, node: Json) -> list[Json]:
        base = {key: value for key, value in node.items() if key != "anyOf"}
        return [self.both(each, base) for each in node["anyOf"]] if "anyOf" in node else [node]

    def both(self, first: Json, second: Json) -> Json:
        """Return a schema for the values that both allow. The annotations of `second` win."""
        merged = {**first, **second}
        left = [*first.get("allOf", ()), *second.get("allOf", ())]
        shared = [key for key in first if key in second and first[key] != second[key]]
        for key in shared:
            self._count()
            one, other = first[key], second[key]
            if key in _LOWER or key in _UPPER:
                merged[key] = (max if key in _LOWER else min)(one, other)
            elif key in _UNMERGEABLE:
                left.append({key: one})
            elif key == "required":
                merged[key] = [*dict.fromkeys((*one, *other))]
            elif key == "enum":
                allowed = {*map(repr, other)}
                merged[key] = [value for value in one if repr(value) in allowed]
            elif key == "type":
                kinds = {*types_of(first)} & _widened(second) | {*types_of(second)} & _widened(
                    first
                )
                merged[key] = sorted(kinds)
            elif key == "items":
                merged[key] = self.both(one, other)
            elif key == "properties":
                merged[key] = {n: self.both(one.get(n, {}), other.get(n, {})) for n in one | other}
            elif key == "anyOf":
                merged[key] = [self.choice(each, another) for each in one for another in other]
        return merged | ({"allOf": left} if left else {})

    def choice(self, first: Json, second: Json) -> Json:
        self._count()
        return self.both(first, second)


def alternatives(node: Json) -> list[Json]:
    """Return each way to satisfy a resolved schema, as a schema with no `anyOf` of its own."""
    resolution = _Resolution()
    found = resolution.choices(node)
    return [each for one in found for each in (alternatives(one) if "anyOf" in one else [one])]


def types_of(node: Json) -> list[str]:
    """Return the types that a resolved schema names."""
    kinds = node.get("type", [])
    return kinds if isinstance(kinds, list) else [kinds]


def _widened(node: Json) -> set[str]:
    return {*types_of(node), *["integer"] * ("number" in types_of(node))}


def _keywords(node: Json) -> dict[str, Any]:
    """Return the keywords that hold no schema, checked and spelled as in the latest draft."""
    own = {key: node[key] for key in _KEPT if node.get(key) is not None}
    if node.get("additionalProperties") is False:
        own["additionalProperties"] = False
    if "type" in own:
        kinds = [str(kind).lower() for kind in types_of(own)]  # Gemini writes capitals.
        for kind in sorted({*kinds} - {*_TYPES}):
            raise ValueError(
                f"'{kind}' is no type. Use string, integer, number, boolean, array or object; a "
                "date or a time is a string with a 'format'"
            )
        own["type"] = kinds if isinstance(own["type"], list) else kinds[0]
    if "const" in node or "enum" in own:
        listed = [node["const"]] if "const" in node else _list(own, "enum")
        own["enum"] = [_enum_value(value, types_of(own)) for value in listed]
    if isinstance(own.get("required"), bool):
        del own["required"]
    dependent = own.get("dependentRequired", {})
    for names in (_list(own, "required"), *(_list(dependent, key) for key in dependent)):
        if not all(isinstance(name, str) for name in names):
            raise ValueError("'required' must list names")
    for key in ("description", "pattern", "format"):
        if not isinstance(own.get(key, ""), str):
            raise ValueError(f"a '{key}' must be text")
    try:
        regex.compile(own.get("pattern", ""))
    except regex.error as error:
        raise ValueError(f"its 'pattern' is no regular expression: {error}") from error
    return _with_checked_bounds(own)


def _with_checked_bounds(own: dict[str, Any]) -> dict[str, Any]:
    for bound in ("minimum", "maximum"):
        # Before draft 6, the exclusive keyword was a flag beside the bound.
        flag = f"exclusive{bound.title()}"
        if isinstance(own.get(flag), bool) and own.pop(flag) and bound in own:
            own[flag] = own.pop(bound)
    for key in own.keys() & {*_LOWER, *_UPPER, "multipleOf"}:
        if key in _COUNTS and str(own[key]).isdecimal():  # Gemini writes counts as text.
            own[key] = int(own[key])
        if type(own[key]) not in (int, float) or not abs(own[key]) <= sys.float_info.max:
            raise ValueError(f"its '{key}' must be a number")
    if own.get("multipleOf", 1) <= 0:
        raise ValueError("its 'multipleOf' must be above 0")
    return own


def _enum_value(value: Any, kinds: list[str]) -> Any:
    """To JSON Schema, 2.0 is an integer, and Gemini lists the values of an integer as text."""
    if kinds == ["integer"] and isinstance(value, str) and regex.fullmatch(r"-?\d{1,18}", value):
        return int(value)
    whole = "integer" in kinds and isinstance(value, float) and value.is_integer()
    return int(value) if whole else value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _list(node: Json, key: str) -> list[Any]:
    if not isinstance(node.get(key) or [], list):
        raise ValueError(f"its '{key}' must be a list")
    return node.get(key) or []
