import json
from pathlib import Path

import pytest

from dst_cl import InputError, Schema, SlotSchema, load_schema

PROPERTIES = {
    "size": {"enum": ["S", "M"], "description": "The\n size"},
    "guest-count": {"type": "integer", "minimum": 1, "maximum": 9},
    "pickupDay": {"type": "string", "format": "date"},
    "extras": {"type": "array", "items": {"type": "string"}, "examples": [["ham", "egg"]]},
}
SLOTS = {
    "Order_pizza-size": SlotSchema(allowed=("S", "M"), description="The size"),
    "Order_pizza-guest-count": SlotSchema(type="integer", minimum=1, maximum=9),
    "Order_pizza-pickupDay": SlotSchema(type="date"),
    "Order_pizza-extras": SlotSchema(array=True, examples=("ham", "egg")),
}
HEAD = {"name": "Order-pizza", "description": "Order"}
PARAMETERS = {"type": "object", "properties": PROPERTIES}
FUNCTION = {**HEAD, "parameters": PARAMETERS}
PYDANTIC = {
    "title": "Order-pizza",
    "description": "Order",
    "type": "object",
    "$defs": {"Size": {"enum": ["S", "M"], "type": "string", "description": "An enumeration."}},
    "properties": {
        **{name: {"anyOf": [each, {"type": "null"}]} for name, each in PROPERTIES.items()},
        "size": {"allOf": [{"$ref": "#/$defs/Size"}], "description": "The size"},
    },
}


@pytest.fixture
def read(registry):
    def read(content, name="schema.json"):
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return load_schema(name, registry=registry)

    return read


def tool(**properties):
    return [{"name": "f", "parameters": {"type": "object", "properties": properties}}]


@pytest.mark.parametrize(
    "document",
    [
        [FUNCTION],
        FUNCTION,
        [{"type": "function", "function": FUNCTION}],
        {"model": "any", "tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}]},
        [{**HEAD, "input_schema": PARAMETERS}],
        {"tools": [{**HEAD, "inputSchema": PARAMETERS}]},
        PYDANTIC,
        [{**HEAD, "parameters": PYDANTIC}],
    ],
)
def test_every_wrapping_means_the_same(read, document):
    assert read(document) == Schema(SLOTS, {"Order_pizza": "Order"})


@pytest.mark.parametrize(
    ("described", "slot"),
    [
        ({}, SlotSchema()),
        ({"type": ["boolean", "null"]}, SlotSchema(type="boolean")),
        ({"enum": [1, 2, None]}, SlotSchema(type="integer", allowed=("1", "2"))),
        ({"type": "integer", "enum": [1.0, 2]}, SlotSchema(type="integer", allowed=("1", "2"))),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, SlotSchema(allowed=("a", "b"))),
        ({"anyOf": [{"type": "integer"}, {"type": "number"}]}, SlotSchema(type="number")),
        ({"type": ["integer", "string"]}, SlotSchema()),
        ({"type": "array", "items": {"enum": ["a"]}}, SlotSchema(array=True, allowed=("a",))),
        ({"type": "number", "exclusiveMinimum": 0}, SlotSchema(type="number", minimum=5e-324)),
    ],
)
def test_a_property_is_a_slot(read, described, slot):
    assert read(tool(p=described)).slots == {"f-p": slot}


@pytest.mark.parametrize(
    "described",
    [
        {"type": "object", "properties": {"street": {"type": "string"}}},
        {"type": "array", "items": {"type": "object"}},
        {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    ],
)
def test_a_property_that_is_no_slot_is_skipped_with_a_warning(read, described, caplog):
    assert [*read(tool(kept={}, nested=described)).slots] == ["f-kept"]
    assert "the property 'nested' of 'f'" in caplog.text


@pytest.mark.parametrize(
    "described",
    [
        "string",
        {"type": "int"},
        {"enum": []},
        {"enum": "a, b"},
        {"type": "integer", "enum": ["one"]},
        {"type": "integer", "enum": [1.5]},
        {"type": "integer", "minimum": 5, "maximum": 2},
        {"type": "integer", "minimum": "1"},
        {"$ref": "#/$defs/Missing"},
        {"$ref": "#/properties/broken"},
        {"$ref": "other.json#/a"},
        {"type": "array", "items": {"type": "text"}},
    ],
)
def test_an_unusable_property_is_named(read, described):
    with pytest.raises(InputError, match=r"schema\.json.*the property 'broken' of 'f'"):
        read(tool(kept={}, broken=described))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "not valid JSON"),
        ([], "no slots"),
        ([{"name": "f"}], "no slots"),
        ([{"parameters": PARAMETERS}], "no 'name'"),
        ([FUNCTION, FUNCTION], "two functions"),
    ],
)
def test_an_unusable_file_gets_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def spa(**changes):
    slots = [{"name": "city", "description": "The city", "is_categorical": False, **changes}]
    intents = [{"required_slots": ["city"], "optional_slots": {}}]
    return [{"service_name": "Spa_1", "description": None, "slots": slots, "intents": intents}]


def test_sgds_schema(read):
    assert read(spa()) == Schema({"spa_1-city": SlotSchema(description="The city")}, {"spa_1": ""})
    assert read(spa(description=None, possible_values=None)).slots == {"spa_1-city": SlotSchema()}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "City"}, "names 'city', which its 'slots' lack"),
        ({"is_categorical": "false"}, "must be true or false"),
        ({"description": 7}, "must be text"),
    ],
)
def test_an_unusable_sgd_schema_gets_its_cause(read, changes, cause):
    with pytest.raises(InputError, match=cause):
        read(spa(**changes))


RASA = """
slots:
  heated: {type: categorical, values: [yes, no, __other__], mappings: [{type: from_text}]}
  lane-count: {type: float, mappings: [{type: custom}]}
  gear: {type: list, mappings: [{type: from_entity, entity: gear}]}
  retries: {type: any, mappings: [{type: custom}]}
forms:
  pool_form:
    required_slots: [heated, lane-count]
responses:
  utter_ask_pool_form_heated:
  - text: Should it be heated?
"""


def test_rasas_domain(read, caplog):
    assert read(RASA, "domain.yml").slots == {
        "pool_form-heated": SlotSchema(allowed=("yes", "no"), description="Should it be heated?"),
        "pool_form-lane-count": SlotSchema(type="number"),
        "general-gear": SlotSchema(array=True),
    }
    assert "retries" in caplog.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (": ", ":\N{NO-BREAK SPACE}"),
        ("\n  ", "\n\N{NO-BREAK SPACE} "),
        ("categorical", "Categorical"),
        ("type: categorical, ", ""),
        ("categorical", "addons.slots.HeatSlot"),
        ("float", "rasa.shared.core.slots.FloatSlot"),
    ],
)
def test_a_rasa_domain_means_the_same_however_it_is_typed(read, old, new):
    assert read(RASA.replace(old, new), "typed.yml") == read(RASA, "domain.yml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[heated,", "[depth,", "'depth'"),
        ("values:", "value:", "'heated'"),
        ("categorical", "categorial", "'heated' has the type 'categorial'"),
        ("float", "float.", "'lane-count' has the type"),
        ("\nslots:", "\nslots: [", "not valid YAML"),
    ],
)
def test_an_unusable_rasa_domain_gets_its_cause(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(RASA.replace(old, new), "domain.yml")
