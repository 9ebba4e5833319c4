"""From typed values to a call's arguments, under the function's definition."""

import pickle
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from dst_cl import Dialogue, Schema, SlotSchema, Stream, Task, Turn, load_schema
from dst_cl.data.documents import converter
from dst_cl.hooks.schemas import parse_with
from dst_cl_plugins.values.parser import Parser

PARSE = parse_with([Parser()], datetime(2027, 3, 1, 12))
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def holding(*required, **properties):
    return {"type": "object", "properties": properties, "required": [*required]}


def defined(parameters):
    return load_schema([{"name": "f", "parameters": parameters}])


def call(schema, state):
    values = schema.typed({f"f-{name}": text for name, text in state.items()}, PARSE)
    return schema.arguments("f", values), schema.missing("f", values)


RANGES = {"anyOf": [INTEGER | {"minimum": 1, "maximum": 5}, INTEGER | {"minimum": 10}]}
LIMITS = [
    (INTEGER | {"minimum": 5, "exclusiveMinimum": 0}, "5", 5, "4"),
    (INTEGER | {"minimum": 0, "exclusiveMinimum": 5}, "6", 6, "5"),
    ({"allOf": [INTEGER | {"maximum": 3}, {"type": "number", "maximum": 9}]}, "3", 3, "4"),
    (RANGES, "ten", 10, "7"),
    ({"maximum": 12, **RANGES}, "12", 12, "13"),
    ({"allOf": [INTEGER | {"multipleOf": 2}, {"multipleOf": 3}]}, "6", 6, "9"),
    (INTEGER | {"not": {"const": 13}}, "12", 12, "13"),
    (INTEGER | {"enum": [2, 4]}, "four", 4, "3"),
    ({"enum": [1, "all"]}, "1", 1, "2"),
    ({"anyOf": [INTEGER, {"const": "all"}]}, "all", "all", "some"),
    ({"allOf": [TEXT | {"pattern": "^A"}, {"pattern": "Z$"}]}, "AZ", "AZ", "BZ"),
    (TEXT | {"minLength": 2, "maxLength": 3}, "abc", "abc", "abcd"),
    (TEXT | {"format": "time", "pattern": r"^\d\d:\d\d$"}, "7 pm", "19:00", "late"),
    ({"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 2}, "1, 2", [1, 2], "1"),
    ({"type": "array", "uniqueItems": True, "maxItems": 1}, "a, a", ["a"], "a, b"),
]
BEYOND_JSONSCHEMA = [
    ({"type": "number", "multipleOf": 0.01}, "19.99", 19.99, "0.005"),
    (TEXT | {"pattern": r"^\p{L}+$"}, "Zoë", "Zoë", "R2"),
    (TEXT | {"pattern": "^(a|aa)+$"}, "aa", "aa", "a" * 60 + "b"),
    (TEXT | {"format": "email"}, "a@example.com", "a@example.com", "my usual one"),
]


@pytest.mark.parametrize(("described", "good", "value", "bad"), LIMITS + BEYOND_JSONSCHEMA)
def test_a_value_that_breaks_a_limit_is_no_value(described, good, value, bad):
    schema = defined(holding("p", p=described))
    assert call(schema, {"p": good}) == ({"p": value}, [])
    assert call(schema, {"p": bad}) == ({}, ["p"])
    stored = converter.structure(converter.unstructure(schema), Schema)
    assert pickle.loads(pickle.dumps(schema)) == stored == schema


@pytest.mark.parametrize("described", [each for each, *_ in LIMITS if "format" not in each])
def test_every_typed_value_validates_against_its_property(described):
    slot = defined(holding(p=described)).slot("f-p")
    items = st.integers(-2, 15).map(str) | st.text("AZal", min_size=1, max_size=4)

    @given(st.lists(items, min_size=1, max_size=3).map(", ".join))
    @settings(max_examples=30, derandomize=True, deadline=None)
    def check(text):
        if (value := slot.typed(text, PARSE)) is not None:
            Draft202012Validator(described).validate(value)

    check()


def test_a_large_enum_is_not_parsed_value_by_value():
    asked = []
    slot = SlotSchema(type="integer", allowed=tuple(map(str, range(10_000))))
    assert slot.typed("9999", lambda text, _, about: asked.append(text) or int(text)) == 9999
    assert asked == ["9999"]


SHIP = holding(
    "to",
    to=holding("City", City=TEXT, floor=INTEGER),
    gift=holding("name", name=TEXT, note=TEXT),
)


def test_arguments_are_nested_and_an_optional_object_needs_its_leaves_once_it_is_begun():
    schema = defined(SHIP)
    assert [name for name, slot in schema.slots.items() if slot.required] == ["f-to.City"]
    assert call(schema, {}) == ({}, ["to.City"])
    assert call(schema, {"to.City": "Oban", "to.floor": "two", "gift.note": "dontcare"}) == (
        {"to": {"City": "Oban", "floor": 2}},
        [],
    )
    assert call(schema, {"gift.note": "Hi", "unknown": "x"}) == (
        {"gift": {"note": "Hi"}},
        ["to.City", "gift.name"],
    )


def test_a_required_parameter_that_cannot_be_tracked_stays_missing():
    schema = defined(holding("rows", "day", rows={"items": holding(a=TEXT)}, day=TEXT))
    assert call(schema, {"day": "Monday"}) == ({"day": "Monday"}, ["rows"])


def test_a_required_parameter_that_may_be_null_is_null_until_it_is_said():
    schema = defined(holding("note", note={"type": ["string", "null"]}))
    assert (call(schema, {}), schema.slot("f-note").required) == (({"note": None}, []), False)
    listed = defined(holding("note", note={"type": ["string", "null"], "enum": ["a"]}))
    assert (call(listed, {}), listed.slot("f-note").required) == (({}, ["note"]), True)


def test_of_alternatives_the_one_that_was_begun_counts():
    card = holding("by", "holder", by={"const": "card"}, holder=TEXT)
    schema = defined({"oneOf": [card, holding("by", "code", by={"const": "voucher"}, code=TEXT)]})
    assert call(schema, {"by": "voucher"}) == ({"by": "voucher"}, ["code"])
    assert call(schema, {"holder": "Al"}) == ({"holder": "Al"}, ["by"])


@pytest.mark.parametrize(
    "rule",
    [
        {"dependentRequired": {"a": ["b"]}},
        {"if": {"required": ["a"]}, "then": {"required": ["b"]}},
    ],
)
def test_one_argument_may_require_another(rule):
    schema = defined(holding(a=TEXT, b=TEXT) | rule)
    assert (call(schema, {})[1], call(schema, {"a": "x"})[1]) == ([], ["b"])


def test_a_domain_with_no_definition_has_its_slots_as_arguments():
    schema = Schema({"f-day": SlotSchema(required=True), "g-day": SlotSchema(required=True)})
    assert call(schema, {"pick-up": "Oban"}) == ({"pick-up": "Oban"}, ["day"])


def test_a_function_with_no_parameters_is_kept():
    schema = Schema().merged(load_schema([{"name": "shop.opening-hours"}, {"name": "other"}]))
    kept = schema.restricted([], ["shop.opening_hours"])
    assert [*kept.domains] == [*kept.functions] == ["shop.opening_hours"]
    assert kept.function_name("shop.opening_hours") == "shop.opening-hours"


def test_a_stream_keeps_the_fingerprint_that_stored_runs_hold():
    p = {"type": "number", "exclusiveMinimum": 0, "maximum": 9, "multipleOf": 2}
    schema = defined(holding("p", p=p, q=TEXT | {"format": "date-time", "pattern": "T"}))
    train = [Dialogue("d", [Turn(user="4", state={"f-p": "4"})])]
    task = Task("f", ("f-p", "f-q"), train, schema=schema, partial_labels=True)
    stored = "d0b1a3ef85740b10f3cc047da87597d0aaf7eed49e476f5321fa3d722c4adcaf"
    assert Stream((task,)).fingerprint() == stored


@pytest.mark.parametrize(
    ("description", "text", "argument"),
    [
        ("The day, as YYYY-MM-DD", "tomorrow", "2027-03-02"),
        ("The day, as YYYY-MM-DD", "sometime soon", None),
        ("Date (dd.mm.yy)", "March 5", "05.03.27"),
        ("Date, MM/DD/YYYY", "04/05/2027", "04/05/2027"),
        ("Date, YYYYMMDD", "Friday", "20270305"),
        ("Time in HH:MM, 24-hour", "3pm", "15:00"),
        ("Time in HH:MM, 24-hour", "2:30", None),
        ("Time, HH:MM:SS or HH:MM", "noon", "12:00:00"),
        ("Time as hh:mm AM/PM", "15:30", "03:30 PM"),
        ("Start, 'YYYY-MM-DD HH:mm:ss'", "Friday at 4 pm", "2027-03-05 16:00:00"),
        ("Start, YYYY-MM-DDTHH:MM:SSZ", "Friday at 4 pm ET", "2027-03-05T21:00:00Z"),
        ("Start, YYYY-MM-DDTHH:MM:SS+00:00", "Friday at 4 pm ET", "2027-03-05T16:00:00-05:00"),
        ("The start time, in ISO 8601", "Friday at 4 pm ET", "2027-03-05T16:00:00-05:00"),
        ("The date, in ISO format", "Friday", "2027-03-05"),
        ("The time, e.g. 2024-01-31T09:00", "Friday at 4 pm", "2027-03-05T16:00"),
        ("The start of the date range, YYYY-MM-DD", "Friday", "2027-03-05"),
        ("Dates, as YYYY-MM-DD to YYYY-MM-DD", "Friday", None),
        (
            "Dates, as YYYY-MM-DD to YYYY-MM-DD",
            "2027-03-01 to 2027-03-05",
            "2027-03-01 to 2027-03-05",
        ),
        ("The card's expiry, MM/YY", "March", None),
        ("The card's expiry, MM/YY", "03/29", "03/29"),
        ("The duration, HH:MM", "3pm", None),
        ("Sent at, YYYY-MM-DD HH:MM in UTC", "Friday at 4 pm", None),
        ("Order date, YY-MM-DD", "27-02-15", "27-02-15"),
        ("Date, DD/MM/YYYY", "0999-01-01", None),
        ("Start, YYYY-MM-DDTHH:MM:SSZ", "9999-12-31T23:59:00-05:00", None),
        ("Start, YYYY-MM-DDThh:mm:ssTZD", "Friday at 4 pm ET", "2027-03-05T16:00:00-05:00"),
        ("Start, YYYY-MM-DD HH24:MI", "Friday at 4 pm", "2027-03-05 16:00"),
        *((each, "3pm", "03:00 PM") for each in ("hh:mm a", "HH:MM (AM/PM)", "hh:mm (12-hour)")),
        ("Timer in HH:MM:SS", "3pm", None),
        ("Check-out (YYYY-MM-DD). It is after check-in (YYYY-MM-DD)", "Friday", "2027-03-05"),
        ("Due date in ISO 8601, in the user's timezone", "Friday", "2027-03-05"),
        ("Time of day in ISO 8601 format", "7 am", "07:00:00"),
        *(
            (each, "as typed", "as typed")
            for each in (
                *("Like ORD-YYYYMMDD-0001", "Personal number YYMMDD-XXXX"),
                *("Filters such as after:YYYY/MM/DD", "An update, e.g. 'Shipped 2024-03-01'"),
                *("Time zone offset in ISO 8601", "Timeout in ISO 8601 format, e.g. PT30M"),
            )
        ),
        ("The day of the visit", "Friday", "Friday"),
        ("The country, by ISO 3166", "US", "US"),
    ],
)
def test_a_description_may_ask_for_a_layout(description, text, argument):
    schema = defined(holding("x", x=TEXT | {"description": description}))
    assert call(schema, {"x": text}) == (({"x": argument}, []) if argument else ({}, ["x"]))


def test_a_layout_is_of_arguments_alone_and_is_stored():
    days = {"type": "array", "items": TEXT, "description": "Each as DD/MM/YYYY"}
    time = TEXT | {"description": "HH:MM", "pattern": "^1.:..$"}
    layout = TEXT | {"description": "Such as DD/MM/YYYY"}
    schema = defined(holding(days=days, time=time, date_format=layout))
    schema = converter.structure(converter.unstructure(schema), Schema)
    state = {"days": "today, Friday", "time": "3 pm", "date_format": "long"}
    assert call(schema, state)[0] == state | {"days": ["01/03/2027", "05/03/2027"], "time": "15:00"}
    assert schema.typed({"f-days": "Friday", "f-time": "9 am"}, PARSE) == {"f-days": ["2027-03-05"]}
    assert schema.slot("f-time").identity()["type"] == "string"
