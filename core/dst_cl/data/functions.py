"""A function's definition, and fitting a call's arguments to it."""

from typing import Any

from attrs import field, frozen

from dst_cl.data.validation import Json, validator

_Fitted = tuple[dict[str, Any], list[str]]
"""An object's members, and the dotted paths of those that it lacks."""


@frozen
class FunctionSchema:
    """A function that a domain stands for."""

    name: str
    """As the definition spells it."""
    parameters: Json = field(factory=dict, hash=False)
    """Its JSON Schema, with each `$ref` and `allOf` merged in, and each `oneOf` as an `anyOf`.

    It is empty if the function was defined in another way, and its slots then say all.
    """


def fitted(node: Json, given: Json) -> _Fitted:
    """Return the members of `given` that the object `node` defines, and those that it lacks.

    A required member that may be null is null until it is given, since OpenAI's strict mode spells
    an optional parameter that way. Of alternatives, the one that takes the most members counts.
    """
    if choices := [each for each in node.get("anyOf", ()) if not _is_null(each)]:
        base = {key: value for key, value in node.items() if key != "anyOf"}
        fits = [fitted(_joined(base, each), given) for each in choices]
        return min(fits, key=lambda fit: (-len(fit[0].keys() & given.keys()), len(fit[1])))
    if "if" in node:
        node = _joined(node, node.get("then" if validator(node["if"])(given) else "else", {}))
    properties = node.get("properties", {})
    dependent = (node.get("dependentRequired", {}).get(key, ()) for key in given)
    required = [*node.get("required", ()), *(key for keys in dependent for key in keys)]
    members: dict[str, Any] = {}
    missing: list[str] = []
    for key in dict.fromkeys([*properties, *required]):
        described, value = properties.get(key, {}), given.get(key)
        if isinstance(value, dict):
            members[key], lacking = fitted(described, value)
            missing += [f"{key}.{each}" for each in lacking]
        elif value is not None and _is_listed(value, described):
            members[key] = value
        elif key in required and _may_be_null(described):
            members[key] = None
        elif key in required:
            missing += [f"{key}.{each}" for each in fitted(described, {})[1]] or [key]
    return members, missing


def _may_be_null(node: Json) -> bool:
    """Return whether a resolved JSON Schema names null among its types or values."""
    if "type" in node:
        return "null" in node["type"] and None in node.get("enum", [None])
    return None in node.get("enum", ()) or any(map(_may_be_null, node.get("anyOf", ())))


def _is_null(node: Json) -> bool:
    return node.get("type") == "null" or node.get("not") == {}


def _is_listed(value: Any, node: Json) -> bool:
    """A slot takes the values of all alternatives, so this tells them apart."""
    return "enum" not in node or value in node["enum"]


def _joined(node: Json, more: Json) -> Json:
    return {
        **node,
        **more,
        "properties": {**node.get("properties", {}), **more.get("properties", {})},
        "required": [*node.get("required", ()), *more.get("required", ())],
    }
