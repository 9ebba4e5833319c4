"""Fitting the tracker's call to a request's own definition, which may differ from the model's."""

import json
import re
from functools import lru_cache, reduce
from typing import Any

from attrs import evolve, frozen

from dst_cl import Call, InputError, Schema, SlotSchema, Tracker, domain_of, load_schema
from dst_cl.data import validator
from dst_cl_tools.serve.chat.protocol import Definition, Invocation

_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")


@frozen
class Fitted:
    call: Invocation
    missing: list[str]
    is_covered: bool
    """Whether the model could have heard every argument that the request's definition allows."""


def fit(tracker: Tracker, call: Call, definition: Definition) -> Fitted | None:
    """Return a call as `definition` has it, or None if it breaks it or would lose an argument."""
    if (given := _schema(json.dumps(definition.model_dump()))) is None:
        return None
    (domain,) = given.functions
    # The call's dates are written already, so they only need to suit the request's layouts.
    slots = {name: evolve(slot, layout="") for name, slot in given.slots.items()}
    written, given = given, evolve(given, slots=slots)
    found = {name: _at(slot.path, call.arguments) for name, slot in given.slots.items()}
    values = {name: value for name, value in found.items() if value is not None}
    fitted = Invocation(call.name, given.arguments(domain, values))
    missing = given.missing(domain, values)
    if not fitted.same_as(Invocation(call.name, dict(call.arguments))):
        return None
    if not (missing or _is_valid(fitted.arguments, definition.parameters or {})):
        return None
    if not all(_is_typed(written.slots[name], value) for name, value in values.items()):
        return None
    own = _slots_by_path(tracker, tracker.domain_named(call.name))
    is_covered = all(_covers(own.get(slot.path), slot) for slot in written.slots.values())
    return Fitted(fitted, missing, is_covered)


@lru_cache(maxsize=512)
def _schema(definition: str) -> Schema | None:
    try:
        return load_schema([json.loads(definition)])
    except InputError:
        return None


def _at(path: tuple[str, ...], arguments: Any) -> Any:
    return reduce(
        lambda node, key: node.get(key) if isinstance(node, dict) else None, path, arguments
    )


def _is_valid(arguments: Any, parameters: dict[str, Any]) -> bool:
    try:
        return validator(parameters)(arguments)
    except Exception:  # jsonschema raises all kinds of error for a faulty schema.
        return False


def _is_typed(slot: SlotSchema, value: Any) -> bool:
    """JSON Schema's validators pass any text for a date, as from a model that knows no better."""
    texts = value if isinstance(value, list) else [value]
    fits = slot.in_iso if slot.layout else _ISO.match
    return slot.type not in ("date", "time", "date-time") or all(map(fits, map(str, texts)))


def _slots_by_path(tracker: Tracker, domain: str) -> dict[tuple[str, ...], SlotSchema]:
    slots = {name: tracker.schema.slot(name) for name in tracker.slots if domain_of(name) == domain}
    return {slot.path or (name.removeprefix(f"{domain}-"),): slot for name, slot in slots.items()}


def _covers(own: SlotSchema | None, given: SlotSchema) -> bool:
    if own is None or given.type not in (own.type, "string"):
        return False
    if given.type != "string" and _layout(own) != _layout(given):
        return False
    return not own.allowed or bool(given.allowed and {*given.allowed} <= {*own.allowed})


def _layout(slot: SlotSchema) -> str:
    return slot.layout or {"date": "%Y-%m-%d", "time": "%H:%M:%S"}.get(slot.type, "")
