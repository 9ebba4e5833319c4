"""Tool definitions for a language model: a function is a domain, and a property is a slot."""

import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dst_cl import FunctionSchema, InputError, Schema, SchemaFormat, SlotSchema, read_json, reading
from dst_cl_plugins.formats.names import domain_name, slot_name
from dst_cl_plugins.schemas.json_schema import Json, resolved
from dst_cl_plugins.schemas.properties import slots_in

logger = logging.getLogger(__name__)

_WRAPPERS = (
    *("tools", "functions", "function", "json_schema"),  # OpenAI
    *("function_declarations", "functionDeclarations"),  # Gemini
    *("toolConfig", "toolSpec", "functionSchema"),  # Bedrock
    "result",  # MCP
)
_PARAMETERS = (
    *("parameters", "input_schema", "inputSchema", "schema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)
_OF_A_SCHEMA = {"properties", "$ref", "allOf", "anyOf", "oneOf"}


class ToolDefinitions(SchemaFormat):
    """JSON tool definitions, as OpenAI, Anthropic, Gemini, Bedrock, MCP and Pydantic write them."""

    name = "tools"
    generic = True

    def read(self, path: Path) -> Schema | None:
        return _schema(read_json(path), str(path))

    def parse(self, document: Any) -> Schema | None:
        return _schema(document, "tools")


def _schema(document: Any, where: str) -> Schema:
    """A faulty definition is skipped with a warning, unless no other is left."""
    slots: dict[str, SlotSchema] = {}
    domains: dict[str, str] = {}
    functions: dict[str, FunctionSchema] = {}
    faults = []
    with reading(where, "a list of tool definitions"):
        tools = [*_unwrapped(document)]
    for number, tool in enumerate(tools, 1):
        name = _name(tool)
        try:
            with reading(f"{where}, " + (f"'{name}'" if name else f"tool {number}"), "usable"):
                if (domain := domain_name(name)) in functions:
                    raise ValueError(f"two functions are called '{domain}'")
                function, description = _function(name, tool)
                slots |= _slots(function, where)
                domains[domain], functions[domain] = description, function
        except InputError as fault:
            faults.append(fault)
    if faults and not functions:
        raise faults[0]
    for each in faults:
        logger.warning("%s It is skipped.", each)
    return Schema(slots, domains, functions)


def _plain(value: Any) -> Any:
    """Return a Pydantic model's schema, an SDK object's fields, or else `value`."""
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dict(value) if isinstance(value, Mapping) else value


def _unwrapped(document: Any) -> Iterator[Any]:
    document = _plain(document)
    if isinstance(document, list | tuple):
        for each in document:
            yield from _unwrapped(each)
    elif isinstance(document, dict) and (key := _first_key(document, _WRAPPERS)):
        yield from _unwrapped(document[key])
    else:
        yield document


def _first_key(node: Json, keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if node.get(key) is not None), None)


def _name(tool: Any) -> str:
    """Pydantic and zod write the parameters alone, under a title or behind a reference."""
    if not isinstance(tool, dict):
        return ""
    name = tool.get("name") or tool.get("title") or str(tool.get("$ref", "")).rpartition("/")[2]
    return name if isinstance(name, str) and name.strip() else ""


def _function(name: str, tool: Any) -> tuple[FunctionSchema, str]:
    """Return the function that a tool defines, and its description."""
    if not isinstance(tool, dict):
        raise ValueError("a tool must be a JSON object")
    key, bare = _first_key(tool, _PARAMETERS), bool(tool.keys() & _OF_A_SCHEMA)
    if not (key or bare) and tool.get("type", "function") not in ("function", "object"):
        raise ValueError(f"a tool of type '{tool['type']}' is no function")
    if not name:
        raise ValueError("it has no 'name'")
    given = _plain(tool[key]) if key else tool if bare else {}
    # The copy holds nothing but JSON, so a model can store it.
    root = json.loads(given) if isinstance(given, str) else given
    root = json.loads(_encodable(json.dumps(root, ensure_ascii=False, default=_as_json)))
    if not isinstance(root := root or {}, dict):
        raise ValueError("its parameters must be a JSON object")
    root = root["json"] if root.keys() == {"json"} else root  # Bedrock wraps them once more.
    if _lists_properties(root):
        root = {"properties": root}
    parameters = {"type": "object", "properties": {}, **resolved(root)}
    if "object" not in parameters["type"]:
        raise ValueError("its parameters must have the type 'object'")
    description = tool.get("description") or (parameters.get("description") if bare else "") or ""
    if not isinstance(description, str):
        raise ValueError("a 'description' must be text")
    return FunctionSchema(name, parameters), _encodable(" ".join(description.split()))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no tokenizer takes."""
    return text.encode(errors="replace").decode()


def _as_json(value: Any) -> Any:
    if (plain := _plain(value)) is value:
        raise ValueError(f"it holds a {type(value).__name__}, which is no JSON")
    return plain


def _lists_properties(root: Json) -> bool:
    """Bedrock's agents list the properties in place of an object that has them."""
    return all(
        isinstance(each, dict) and isinstance(each.get("type"), str) for each in root.values()
    )


def _slots(function: FunctionSchema, where: str) -> dict[str, SlotSchema]:
    def skip(path: tuple[str, ...], reason: str) -> None:
        message = "%s: the property '%s' of '%s' is %s, and is not tracked."
        logger.warning(message, where, ".".join(path), function.name, reason)

    slots: dict[str, SlotSchema] = {}
    for slot in slots_in(function.parameters, skip):
        name = slot_name(domain_name(function.name), slot.path)
        if not slot.path[-1].strip() or slots.setdefault(name, slot) is not slot:
            skip(slot.path, "without a name of its own")
    return slots
