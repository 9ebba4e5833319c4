"""Rasa's `domain.yml`: a form is a domain, and its required slots are that domain's slots."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dst_cl import InputError, Schema, SchemaFormat, SlotSchema, SlotType, read_lines, reading
from dst_cl_plugins.formats.names import domain_name

logger = logging.getLogger(__name__)

_FORMLESS = "general"
_TYPES: dict[str, SlotType] = {"bool": "boolean", "float": "number"}
_KINDS = ("text", "bool", "categorical", "float", "list", "any", "unfeaturized")
_SET_BY_CODE = ("custom", "controlled")


class RasaDomain(SchemaFormat):
    """Rasa's domain.yml: a form is a domain."""

    name = "rasa"

    def read(self, path: Path) -> Schema | None:
        if path.suffix.lower() not in (".yml", ".yaml"):
            return None
        text = "".join(read_lines(path)).replace("\N{NO-BREAK SPACE}", " ")
        try:
            # This loader builds only text, lists and maps, so a value `no` or `007` stays as typed.
            document = yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
        with reading(path, "a Rasa domain"):
            return _schema(_mapping(document, "the file"), path)


def _schema(document: Mapping[str, Any], path: Path) -> Schema:
    declared = {
        name: _mapping(slot, f"the slot '{name}'")
        for name, slot in _mapping(document["slots"], "'slots'").items()
    }
    forms = _forms(document)
    loose = [name for name in declared if not any(name in names for names in forms.values())]
    if skipped := [name for name in loose if _set_by_code(name, declared[name])]:
        logger.warning("%s: only actions set %s, so they are skipped.", path, ", ".join(skipped))
    forms.setdefault(_FORMLESS, []).extend(name for name in loose if name not in skipped)
    responses = _mapping(document.get("responses"), "'responses'")
    slots = {}
    for form, names in forms.items():
        for name in names:
            if name not in declared:
                raise ValueError(f"the form '{form}' requires '{name}', which 'slots' lacks")
            asked = responses.get(f"utter_ask_{form}_{name}") or responses.get(f"utter_ask_{name}")
            slots[f"{domain_name(form)}-{name}"] = _slot(name, declared[name], asked or [])
    return Schema(slots)


def _forms(document: Mapping[str, Any]) -> dict[str, list[str]]:
    forms = document.get("forms")
    if isinstance(forms, list):  # Rasa 1 kept a form's slots in its code.
        return {}
    required = {}
    for name, form in _mapping(forms, "'forms'").items():
        form = _mapping(form, f"the form '{name}'")
        # Rasa 2.0 put the slots directly under the form.
        listed = form.get("required_slots", [key for key in form if key != "ignored_intents"])
        required[name] = [*listed]
    return required


def _set_by_code(name: str, slot: Mapping[str, Any]) -> bool:
    if name == "requested_slot":
        return True
    return "mappings" in slot and all(
        _mapping(each, f"a mapping of '{name}'").get("type") in _SET_BY_CODE
        for each in slot["mappings"]
    )


def _slot(name: str, slot: Mapping[str, Any], questions: list[Any]) -> SlotSchema:
    """Rasa has no descriptions, so the question that asks for a slot stands in for one."""
    kind, values = _kind(name, slot), slot.get("values")
    if kind == "categorical" and not (
        values and isinstance(values, list) and all(isinstance(each, str) for each in values)
    ):
        raise ValueError(f"the categorical slot '{name}' needs a list of 'values'")
    texts = [each["text"] for each in questions if isinstance(each, dict) and "text" in each]
    return SlotSchema(
        description=" ".join(texts[0].split()) if texts else "",
        type=_TYPES.get(kind, "string"),
        allowed=tuple(v for v in slot["values"] if v != "__other__")
        if kind == "categorical"
        else (),
        array=kind == "list",
    )


def _kind(name: str, slot: Mapping[str, Any]) -> str:
    """A type is one of Rasa's names, or the path of a class, which may be one of Rasa's too."""
    given = str(slot.get("type", "")).strip()
    own = re.fullmatch(r"rasa\.[\w.]+\.(\w+?)(ean)?Slot", given)
    if (kind := (own[1] if own else given).lower()) in _KINDS:
        return kind
    if given and not re.fullmatch(r"\w+(\.\w+)+", given):
        raise ValueError(f"the slot '{name}' has the type '{given}'. Use {', '.join(_KINDS[:-1])}")
    return "categorical" if "values" in slot else "text"


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if value and not isinstance(value, dict):
        raise ValueError(f"{what} must be a mapping")
    return value or {}
