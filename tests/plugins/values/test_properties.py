"""Seeded properties of typed values, over texts made of the grammars' own words."""

import json
import random
import re
from datetime import UTC, date, datetime, timedelta

import pytest
from jsonschema import Draft202012Validator

from dst_cl import load_schema
from dst_cl.hooks.schemas import parse_with
from dst_cl_plugins.values.parser import Parser

NUMBERS = "0 1 2 5 7 10 12 15 17 27 28 30 31 45 62 99 05 2027 1.5 one two twenty ½ ² ٣"
WORDS = (
    "the of on at in a and to from next last ago past half quarter dozen minus pm am ET noon"
    " tonight tomorrow Friday May July 3rd hours minutes days weeks years kg $ k people morgen"
    " mille Uhr mars de é \ud83d"
)
JOINTS = [" "] * 8 + ["", "/", "-", "\u2013", ".", ":", ", "]
PHRASES = [
    *("{n}/{n}/{n}", "{n} May {n}", "July {n}\u2013{n}", "July {n}, {n}", "{n}.{n}.{n}", "{n}"),
    *("{n} {w}", "{n} {w} {n} {w}", "in {n} {w}", "{w} at {n}:{n} {w}", "{w} {n} pm {w}"),
]
PROPERTIES = {
    "day": {"type": "string", "format": "date"},
    "day_in_2027": {"type": "string", "format": "date", "pattern": "^2027"},
    "dob": {"type": "string", "format": "date"},
    "time": {"type": "string", "format": "time"},
    "start": {"type": "string", "format": "date-time"},
    "length": {"type": "string", "format": "duration"},
    "minutes": {"type": "integer", "minimum": 0, "exclusiveMinimum": 5, "multipleOf": 5},
    "share": {"allOf": [{"type": "number", "minimum": 1}, {"exclusiveMaximum": 12}]},
    "size": {"anyOf": [{"type": "integer", "maximum": 2}, {"type": "integer", "minimum": 30}]},
    "stars": {"type": "integer", "enum": [1, 2, 5]},
    "code": {"type": "string", "minLength": 2, "maxLength": 4, "pattern": "^[0-9]+$"},
    "ages": {"type": "array", "items": {"type": "integer", "maximum": 17}, "maxItems": 2},
}
# RFC 3339, whose offset the manual leaves out of a time that names no zone.
CLOCK, OFFSET = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d", r"(Z|[+-](0\d|1[0-4]):[0-5]\d)"
HOURS = r"T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)"
FORMATS = {
    "date": r"\d{4}-\d\d-\d\d",
    "time": rf"{CLOCK}{OFFSET}?",
    "date-time": rf"\d{{4}}-\d\d-\d\dT{CLOCK}{OFFSET}",
    "duration": rf"P(\d+W|{HOURS}|(\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({HOURS})?)",
}


def samples(seed, count):
    """Yield texts, each with a time from 2000 to 2099."""
    pick = random.Random(seed)
    fillers = {"{n}": NUMBERS.split(), "{w}": WORDS.split()}
    for _ in range(count):
        pieces = (pick.choice([*fillers]) + pick.choice(JOINTS) for _ in range(pick.randint(1, 5)))
        form = pick.choice(PHRASES) if pick.random() < 0.6 else "".join(pieces)
        text = re.sub(r"\{.\}", lambda found: pick.choice(fillers[found[0]]), form)
        now = datetime(2000, 1, 1) + timedelta(hours=pick.randrange(99 * 8766))
        yield text, now.replace(tzinfo=pick.choice([None, UTC]))


@pytest.mark.parametrize("about", ["", "dob: ", "day: When it happened"])
def test_no_date_lies_a_century_away_unless_its_text_says_so(about):
    days = [
        (text, now.date(), date.fromisoformat(day))
        for text, now in samples(1, 4000)
        if (day := Parser().parse_slot(text, "date", now, about))
    ]
    assert len(days) > 100
    for text, today, day in days:
        says_so = str(day.year) in text or "years" in text
        assert says_so or abs((day - today).days) <= 36525, (text, today, day)


def test_every_typed_value_validates_against_its_property(tmp_path):
    tool = {"name": "a", "parameters": {"type": "object", "properties": PROPERTIES}}
    (tmp_path / "tools.json").write_text(json.dumps([tool]))
    schema, filled = load_schema(tmp_path / "tools.json"), set()
    for text, now in samples(2, 1200):
        values = schema.typed(dict.fromkeys(schema.slots, text), parse_with([Parser()], now))
        for slot, value in values.items():
            rules = PROPERTIES[slot.removeprefix("a-")]
            assert Draft202012Validator(rules).is_valid(value), (text, slot, value)
            assert re.fullmatch(FORMATS.get(rules.get("format"), ".*"), str(value)), (text, value)
        filled |= {*values}
    assert len(filled) == len(PROPERTIES)
