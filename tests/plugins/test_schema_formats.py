import json
from pathlib import Path

import pytest
from attrs import evolve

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
SLOTS = {name: evolve(slot, path=(name.partition("-")[2],)) for name, slot in SLOTS.items()}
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
        {"jsonrpc": "2.0", "result": {"tools": [{**HEAD, "inputSchema": PARAMETERS}]}},
        {"toolConfig": {"tools": [{"toolSpec": {**HEAD, "inputSchema": {"json": PARAMETERS}}}]}},
        {"functionSchema": {"functions": [FUNCTION]}},
        [{"functionDeclarations": [{**HEAD, "parametersJsonSchema": PARAMETERS}]}],
        [{**HEAD, "parameters": json.dumps(PARAMETERS)}],
        {"$ref": "#/$defs/Order-pizza", "$defs": {**PYDANTIC["$defs"], "Order-pizza": PYDANTIC}},
        [FUNCTION, {"type": "web_search_20250305", "name": "web_search"}],
    ],
)
def test_every_wrapping_means_the_same(read, document):
    schema = read(document)
    assert (schema.slots, schema.domains) == (SLOTS, {"Order_pizza": "Order"})
    assert schema.function_name("Order_pizza") == "Order-pizza"
    assert load_schema(document) == schema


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
        ({"type": "number", "exclusiveMinimum": 0}, SlotSchema(type="number", exclusive_minimum=0)),
        ({"minimum": 0, "exclusiveMinimum": True}, SlotSchema(type="number", exclusive_minimum=0)),
        ({"anyOf": [{"type": "number"}, {"type": "string"}]}, SlotSchema(type="number")),
        ({"anyOf": [{"not": {}}, {"type": "boolean"}]}, SlotSchema(type="boolean")),
        ({"type": "INTEGER", "enum": ["1"]}, SlotSchema(type="integer", allowed=("1",))),
        ({"type": "ARRAY", "maxItems": "2", "nullable": True}, SlotSchema(array=True, max_items=2)),
        ({"type": "array", "enum": ["a"]}, SlotSchema(array=True, allowed=("a",))),
        ({"format": "date-time"}, SlotSchema(type="date-time")),
        ({"type": "string", "format": "duration", "enum": None}, SlotSchema(type="duration")),
    ],
)
def test_a_property_is_a_slot(read, described, slot):
    assert read(tool(p=described)).slots == {"f-p": evolve(slot, path=("p",))}


@pytest.mark.parametrize(
    "described",
    [
        False,
        {"enum": []},
        {"type": "integer", "enum": ["one"]},
        {"type": "integer", "enum": [1.5]},
        {"type": "integer", "minimum": 5, "maximum": 2},
        {"$ref": "#/properties/nested"},
        {"type": "object"},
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
        {"enum": "a, b"},
        {"pattern": "("},
        {"multipleOf": 0},
        {"type": "integer", "minimum": "1"},
        {"$ref": "#/$defs/Missing"},
        {"$ref": "other.json#/a"},
        {"type": "array", "items": {"type": "text"}},
    ],
)
def test_an_unusable_property_is_named_and_costs_its_function_alone(read, described, caplog):
    with pytest.raises(InputError, match=r"schema\.json, 'f'.*the property 'broken'"):
        read(tool(kept={}, broken=described))
    assert [*read([*tool(kept={}, broken=described), FUNCTION]).functions] == ["Order_pizza"]
    assert "the property 'broken'" in caplog.text


def test_a_second_function_of_one_name_is_skipped(read, caplog):
    assert read([FUNCTION, {"name": "Order_pizza"}]) == read([FUNCTION])
    assert "two functions" in caplog.text


def chain(length, width):
    links = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * width} for n in range(length)}
    links[f"d{length}"] = {"type": "integer"}
    return {"title": "f", "properties": {"p": {"$ref": "#/$defs/d0"}}, "$defs": links}


def test_references_are_followed_to_any_depth_but_not_to_any_size(read):
    assert read(chain(40, 1)).slot("f-p").type == "integer"
    with pytest.raises(InputError, match="expand to over 10,000 schemas"):
        read(chain(12, 8))


@pytest.mark.parametrize("reference", ["#/$defs/a%20b~1c", "#day", "#/properties/q/anyOf/0"])
def test_a_reference_may_be_escaped_or_an_anchor_or_lead_into_a_list(read, reference):
    day = {"format": "date"}
    properties = {"p": {"$ref": reference}, "q": {"anyOf": [day, {"type": "null"}]}}
    document = {
        "title": "f",
        "properties": properties,
        "$defs": {"a b/c": {**day, "$anchor": "day"}},
    }
    assert read(document).slot("f-p").type == "date"


def test_definitions_may_be_python_objects():
    pydantic = pytest.importorskip("pydantic")

    class Team(pydantic.BaseModel):
        size: int
        parent: "Team | None" = None

    schema = load_schema((Team, {"name": "f", "parameters": Team}))
    assert {name: slot.type for name, slot in schema.slots.items()} == dict.fromkeys(
        ["Team-size", "f-size"], "integer"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "not valid JSON"),
        ([], "no slots"),
        ([{"parameters": PARAMETERS}], "no 'name'"),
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
        "pool_form-heated": SlotSchema(
            allowed=("yes", "no"), description="Should it be heated?", required=True
        ),
        "pool_form-lane-count": SlotSchema(type="number", required=True),
        "general-gear": SlotSchema(array=True),
    }
    assert "retries" in caplog.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (": ", ":\N{NO-BREAK SPACE}"),
        ("\n  ", "\n\N{NO-BREAK SPACE} "),
        ("categorical", "Categorical"),
        ("{type: float,", "{<<: {type: float}, values: ~,"),
        ("\nslots:", "\nflows: null\nslots:"),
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


FLOWS = """
flows:
  rent-a-lane:
    description: Rent a lane.
    steps:
    - collect: day
      description: When to swim
      next:
      - if: slots.day = "Sunday"
        then: [{collect: key}]
      - else: END
  opening_hours: {steps: [{action: utter_hours}]}
  pattern_chitchat: {steps: []}
"""


def test_rasas_flows(read):
    schema = read(FLOWS, "flows.yml")
    assert schema.slots == {
        "rent_a_lane-day": SlotSchema(description="When to swim", required=True),
        "rent_a_lane-key": SlotSchema(),
    }
    assert schema.domains == {"rent_a_lane": "Rent a lane.", "opening_hours": ""}
    assert schema.function_name("rent_a_lane") == "rent-a-lane"
