"""Tool definitions for a language model: a function is a domain, and a property is a slot."""

import json
import logging
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl import Schema, SchemaFormat, SlotSchema, SlotType, read_json, reading
from dst_cl_plugins.formats.names import domain_name

logger = logging.getLogger(__name__)

_LISTS = ("tools", "functions", "function_declarations", "functionDeclarations")
_PARAMETERS = ("parameters", "input_schema", "inputSchema")
_SCALARS: dict[type, SlotType] = {str: "string", int: "integer", float: "number", bool: "boolean"}
_MAX_DEPTH = 20

Json = Mapping[str, Any]


class _NoSlotError(Exception):
    """A property is valid, but has no meaning as a slot. The message says what it is."""


class ToolDefinitions(SchemaFormat):
    """JSON tool definitions, as OpenAI, Anthropic, MCP and Pydantic write them."""

    name = "tools"
    generic = True

    def read(self, path: Path) -> Schema | None:
        document = read_json(path)
        slots: dict[str, SlotSchema] = {}
        domains: dict[str, str] = {}
        with reading(path, "a list of tool definitions"):
            for function in _functions(document):
                domain = domain_name(function["name"])
                if domain in domains:
                    raise ValueError(f"two functions are called '{domain}'")
                domains[domain] = _description(function)
                slots |= _slots(function, domain, path)
        return Schema(slots, domains)


def _functions(document: Any) -> Iterator[Json]:
    for tool in document if isinstance(document, list) else [document]:
        tool = _object(tool, "each tool")
        if key := next((key for key in _LISTS if key in tool), None):
            yield from _functions(tool[key])
            continue
        function = _object(tool.get("function", tool), "'function'")
        if "properties" in function:  # Pydantic writes the parameters alone, under a title.
            name = function.get("name", function.get("title"))
            function = {**function, "name": name, "parameters": function}
        if isinstance(function.get("name"), str) and function["name"].strip():
            yield function
        elif tool.get("type", "function") in ("function", "object"):
            raise ValueError("a function has no 'name'")
        else:
            logger.warning("The tool of type '%s' is no function, and is skipped.", tool["type"])


def _slots(function: Json, domain: str, path: Path) -> dict[str, SlotSchema]:
    owner = f"the parameters of '{function['name']}'"
    root = _object(next((function[key] for key in _PARAMETERS if function.get(key)), {}), owner)
    try:
        properties = _object(_resolved(root, root).get("properties", {}), "'properties'")
    except (ValueError, _NoSlotError) as error:
        raise ValueError(f"{owner}: {error}") from error
    if not properties:
        logger.warning("%s: '%s' has no 'properties', so it has no slots.", path, function["name"])
    slots = {}
    for name, described in properties.items():
        where = f"the property '{name}' of '{function['name']}'"
        try:
            if not name.strip() or f"{domain}-{name.strip()}" in slots:
                raise ValueError("it has no name of its own")
            slots[f"{domain}-{name.strip()}"] = _slot(_resolved(described, root), root)
        except _NoSlotError as reason:
            logger.warning("%s: %s is %s, and is skipped.", path, where, reason)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{where}: {error}") from error
    return slots


def _resolved(node: Any, root: Json, depth: int = 0) -> Json:
    """One flat description: references are followed, and `null` is no alternative."""
    if depth > _MAX_DEPTH:
        raise ValueError("its '$ref' leads back to itself")
    own = {} if node is True else dict(_object(node, "it"))
    if "const" in own:
        own["enum"] = [own.pop("const")]
    parts = [_target(own.pop("$ref"), root)] if "$ref" in own else []
    merged: dict[str, Any] = {}
    for part in (*parts, *_list(own, "allOf")):
        merged |= _resolved(part, root, depth + 1)
    choices = [_resolved(each, root, depth + 1) for each in _list(own, "anyOf", "oneOf")]
    choices = [each for each in choices if each.get("type") != "null"]
    if len(choices) == 1:
        merged |= choices[0]
    elif choices and all("enum" in each for each in choices):
        merged["enum"] = [value for each in choices for value in _list(each, "enum")]
    elif choices:
        merged["type"] = [kind for each in choices for kind in sorted(_types(each)) or ["string"]]
    return merged | {k: v for k, v in own.items() if k not in ("allOf", "anyOf", "oneOf")}


def _target(reference: Any, root: Json) -> Any:
    node: Any = root
    start, *steps = str(reference).split("/")
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        node = node.get(key) if isinstance(node, dict) else None
    if start != "#" or node is None:
        raise ValueError(f"its '$ref', '{reference}', names nothing in these parameters")
    return node


def _types(node: Json) -> set[str]:
    given = node.get("type", ["object"] if "properties" in node else [])
    kinds = {str(kind).lower() for kind in (given if isinstance(given, list) else [given])}
    for kind in sorted(kinds - {*_SCALARS.values(), "array", "object", "null"}):
        raise ValueError(
            f"'{kind}' is no type. Use string, integer, number, boolean or array; a date or a "
            "time is a string with a 'format'"
        )
    if kinds == {"null"}:
        raise _NoSlotError("always null")
    return kinds - {"null"}


def _slot(node: Json, root: Json) -> SlotSchema:
    if _types(node) != {"array"}:
        return _scalar(node)
    if "prefixItems" in node or isinstance(node.get("items"), list):
        raise _NoSlotError("a tuple")
    items = _resolved(node.get("items", {}), root)
    if _types(items) & {"array", "object"}:
        raise _NoSlotError("an array of objects or of arrays")
    item = _scalar(items)
    return evolve(
        item,
        array=True,
        description=_description(node) or item.description,
        examples=_examples(node) or item.examples,
    )


def _scalar(node: Json) -> SlotSchema:
    kinds = _types(node)
    allowed = [value for value in _list(node, "enum") if value is not None]
    if "enum" in node and not allowed:
        raise ValueError("its 'enum' allows no value")
    if "object" in kinds or any(isinstance(value, list | dict) for value in allowed):
        raise _NoSlotError("a nested object")
    if "integer" in kinds:  # To JSON Schema, 2.0 is an integer.
        allowed = [int(v) if isinstance(v, float) and v.is_integer() else v for v in allowed]
    found = {_SCALARS[type(value)] for value in allowed}
    if kinds and (stray := found - kinds - ({"integer"} if "number" in kinds else set())):
        raise ValueError(f"its 'enum' holds a value of type {min(stray)}, which 'type' forbids")
    kinds = kinds or {*found}
    kind: SlotType = "number" if kinds == {"integer", "number"} else "string"
    kind = next((each for each in _SCALARS.values() if kinds == {each}), kind)
    if kind == "string" and node.get("format") in ("date", "time"):
        kind = node["format"]
    minimum, maximum = _bound(node, "minimum", math.inf), _bound(node, "maximum", -math.inf)
    if minimum is not None and maximum is not None and minimum > maximum:
        raise ValueError("its 'minimum' is above its 'maximum'")
    return SlotSchema(
        description=_description(node),
        type=kind,
        allowed=tuple(dict.fromkeys(map(_text, allowed))),
        examples=_examples(node),
        minimum=minimum,
        maximum=maximum,
    )


def _bound(node: Json, key: str, inwards: float) -> float | None:
    exclusive = node.get(f"exclusive{key.title()}", False)
    # Before draft 6, the exclusive keyword was a flag beside the bound.
    bound = node.get(key) if isinstance(exclusive, bool) else exclusive
    if bound is None:
        return None
    if type(bound) not in (int, float) or not abs(bound) < 1e300:
        raise ValueError(f"its '{key}' must be a number")
    return float(bound) if exclusive is False else math.nextafter(bound, inwards)


def _examples(node: Json) -> tuple[str, ...]:
    given = node.get("examples", node.get("example"))
    listed = given if isinstance(given, list) else [given]
    flat = [item for each in listed for item in (each if isinstance(each, list) else [each])]
    return tuple(dict.fromkeys(_text(each) for each in flat if type(each) in _SCALARS))


def _description(node: Json) -> str:
    described = node.get("description") or ""
    if not isinstance(described, str):
        raise ValueError("a 'description' must be text")
    return " ".join(described.split())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _object(value: Any, what: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return value


def _list(node: Json, *keys: str) -> list[Any]:
    for key in keys:
        if not isinstance(node.get(key, []), list):
            raise ValueError(f"its '{key}' must be a list")
    return [item for key in keys for item in node.get(key, [])]
