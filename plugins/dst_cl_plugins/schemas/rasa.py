"""Rasa's domain and flows: a form or a flow is a domain, and the slots that it asks for are its."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl import FunctionSchema, Schema, SchemaFormat, SlotSchema, SlotType, reading
from dst_cl_plugins.formats.names import domain_name
from dst_cl_plugins.formats.yaml_files import SUFFIXES, read_yaml

logger = logging.getLogger(__name__)

_FORMLESS = "general"
_TYPES: dict[str, SlotType] = {"bool": "boolean", "float": "number"}
_KINDS = ("text", "bool", "categorical", "float", "list", "any", "unfeaturized")
_SET_BY_CODE = ("custom", "controlled")


class RasaDomain(SchemaFormat):
    """Rasa's domain.yml or flows.yml: a form or a flow is a domain."""

    name = "rasa"

    def read(self, path: Path) -> Schema | None:
        if path.suffix.lower() not in SUFFIXES:
            return None
        document = read_yaml(path)
        with reading(path, "a Rasa domain"):
            return _schema(_mapping(document, "the file"), path)


def _schema(document: Mapping[str, Any], path: Path) -> Schema:
    flows = {
        name: _mapping(flow, f"the flow '{name}'")
        for name, flow in _mapping(document.get("flows"), "'flows'").items()
        if not name.startswith("pattern_")  # These are Rasa's own repairs of a conversation.
    }
    declared = {
        name: _mapping(slot, f"the slot '{name}'")
        for name, slot in _mapping(document.get("slots"), "'slots'").items()
    }
    responses = _mapping(document.get("responses"), "'responses'")

    def described(owner: str, name: str) -> SlotSchema:
        asked = responses.get(f"utter_ask_{owner}_{name}") or responses.get(f"utter_ask_{name}")
        return _slot(name, declared.get(name, {}), asked or [])

    forms = _forms(document)
    slots = {}
    for form, names in forms.items():
        for name in names:
            if name not in declared:
                raise ValueError(f"the form '{form}' requires '{name}', which 'slots' lacks")
            slots[f"{domain_name(form)}-{name}"] = evolve(described(form, name), required=True)
    for owner, flow in flows.items():
        for step, required in _collecting(flow.get("steps"), set()):
            slot = described(owner, name := step["collect"])
            slot = evolve(slot, description=_description(step) or slot.description)
            slots.setdefault(f"{domain_name(owner)}-{name}", evolve(slot, required=required))
    asked_for = {slot.partition("-")[2] for slot in slots}
    loose = [name for name in declared if name not in asked_for]
    if skipped := [name for name in loose if _set_by_code(name, declared[name])]:
        logger.warning("%s: only actions set %s, so they are skipped.", path, ", ".join(skipped))
    slots |= {f"{_FORMLESS}-{n}": described(_FORMLESS, n) for n in loose if n not in skipped}
    domains = {domain_name(form): "" for form, names in forms.items() if not names}
    domains |= {domain_name(name): _description(flow) for name, flow in flows.items()}
    return Schema(slots, domains, {domain_name(n): FunctionSchema(n) for n in (*forms, *flows)})


def _collecting(steps: Any, seen: set[int]) -> Iterator[tuple[Mapping[str, Any], bool]]:
    """Yield each step of a flow that asks for a slot, and whether it stands before any branch."""
    if not isinstance(steps, list) or id(steps) in seen:
        return
    seen.add(id(steps))
    certain = True
    for step in (_mapping(each, "a step") for each in steps):
        if step.get("collect"):
            yield step, certain
        for key in ("next", "then", "else"):
            yield from ((inner, False) for inner, _ in _collecting(step.get(key), seen))
        certain = certain and not isinstance(step.get("next"), list)


def _description(node: Mapping[str, Any]) -> str:
    return " ".join((node.get("description") or "").split())


def _forms(document: Mapping[str, Any]) -> dict[str, list[str]]:
    forms = document.get("forms")
    if isinstance(forms, list):  # Rasa 1 kept a form's slots in its code.
        return {}
    required = {}
    for name, form in _mapping(forms, "'forms'").items():
        form = _mapping(form, f"the form '{name}'")
        # Rasa 2.0 put the slots directly under the form.
        listed = form.get("required_slots", [key for key in form if key != "ignored_intents"])
        required[name] = [*(listed or ())]
    return required


def _set_by_code(name: str, slot: Mapping[str, Any]) -> bool:
    if name == "requested_slot":
        return True
    return "mappings" in slot and all(
        _mapping(each, f"a mapping of '{name}'").get("type") in _SET_BY_CODE
        for each in slot["mappings"] or ()
    )


def _slot(name: str, slot: Mapping[str, Any], questions: list[Any]) -> SlotSchema:
    """Rasa has no descriptions, so the question that asks for a slot stands in for one."""
    kind, values = _kind(name, slot), slot.get("values")
    values = [each for each in values if each is not None] if isinstance(values, list) else []
    if kind == "categorical" and not (values and all(isinstance(each, str) for each in values)):
        raise ValueError(f"the categorical slot '{name}' needs a list of 'values'")
    texts = [each["text"] for each in questions if isinstance(each, dict) and each.get("text")]
    return SlotSchema(
        description=" ".join(texts[0].split()) if texts else "",
        type=_TYPES.get(kind, "string"),
        allowed=tuple(v for v in values if v != "__other__") if kind == "categorical" else (),
        array=kind == "list",
    )


def _kind(name: str, slot: Mapping[str, Any]) -> str:
    """A type is one of Rasa's names, or the path of a class, which may be one of Rasa's too."""
    given = str(slot.get("type") or "").strip()
    own = re.fullmatch(r"rasa\.[\w.]+\.(\w+?)(ean)?Slot", given)
    if (kind := (own[1] if own else given).lower()) in _KINDS:
        return kind
    if given and not re.fullmatch(r"\w+(\.\w+)+", given):
        raise ValueError(f"the slot '{name}' has the type '{given}'. Use {', '.join(_KINDS[:-1])}")
    return "categorical" if slot.get("values") else "text"


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if value and not isinstance(value, dict):
        raise ValueError(f"{what} must be a mapping")
    return value or {}
