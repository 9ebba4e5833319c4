"""Example requests: a text, and the function that it asks for."""

from pathlib import Path

import pytest

from dst_cl import InputError, Source, load_schema

FILES = {
    "requests.jsonl": (
        '{"text": "A cab, now", "function": "book-taxi"}\n{"text": "Hi", "function": null}\n'
    ),
    "intents.json": '[{"user": "A cab, now", "intent": "book-taxi"}, {"text": "Hi", "intent": ""}]',
    "requests.csv": 'text,function\n"A cab, now",book-taxi\nHi,\n',
    "intents.csv": "Our requests\nID;Intent;Utterance\n1;book-taxi;A cab, now\n2;None;Hi\n",
    "nlu.yml": """
nlu:
- intent: book-taxi
  examples: |
    - A cab, now
- synonym: cab
  examples: |
    - taxi
- intent: affirm
  examples: |
    - yes
- intent: out_of_scope
  examples:
  - text: Hi
    metadata: {sentiment: neutral}
""",
}


@pytest.fixture
def source(registry):
    def source(name, content, tools=None):
        Path(name).write_text(content, encoding="utf-8")
        known = {"schema": (s := load_schema(tools)), "slots": (*s.slots,)} if tools else {}
        return Source(Path(name), formats=registry.instances("format"), **known)

    return source


def turns(source):
    return [turn for dialogue in source.dialogues() for turn in dialogue.turns]


@pytest.mark.parametrize("name", FILES)
def test_a_request_names_its_function_and_says_nothing_of_slots(source, name):
    assert [
        (t.user, t.function, t.state, t.labelled) for t in turns(source(name, FILES[name]))
    ] == [
        ("A cab, now", "book_taxi", {}, ()),
        ("Hi", None, {}, ()),
    ]
    assert sum(map(len, source(name, FILES[name]).tasks().values())) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.jsonl", '{"text": "To Oban", "function": "taxi", "arguments": {"to": "Oban"}}'),
        ("r.csv", "text,function,taxi-to\nTo Oban,taxi,Oban\n"),
        ("r.yml", "nlu: [{intent: taxi, examples: '- To [Oban](to)'}]"),
        ("r.yml", """nlu: [{intent: taxi, examples: '- To [Oban]{"entity": "to"}'}]"""),
        ("r.yml", """nlu: [{intent: taxi, examples: '- To [Oban][{"entity": "to"}]'}]"""),
    ],
)
def test_a_request_may_have_arguments(source, name, content):
    (turn,) = turns(source(name, content))
    assert (turn.user, turn.values, turn.labelled) == ("To Oban", {"taxi-to": "Oban"}, ("taxi",))


def test_rasas_entities_are_brought_into_a_schemas_terms(source, caplog):
    properties = {"to": {}, "car": {"enum": ["van"]}, "pets": {"type": "array"}}
    nlu = """
nlu:
- intent: Taxi
  examples: |
    - A [big one](car:van) to [Oban]{"entity": "city", "role": "to"}, [now](when) [sic]
    - With a [cat](pets) and a [dog](pets)
- intent: greet
  examples: |
    - Hi
"""
    first, second = turns(source("nlu.yml", nlu, [{"title": "taxi", "properties": properties}]))
    assert (first.user, first.function) == ("A big one to Oban, now [sic]", "taxi")
    assert first.values == {"taxi-car": "van", "taxi-to": "Oban"}
    assert second.values == {"taxi-pets": "cat, dog"}
    assert "skipped: greet" in caplog.text


def test_a_table_of_dialogues_may_name_each_turns_function(source):
    table = "dialogue_id,user,function\nd,A cab,taxi\nd,Hm,\nd,Thanks,none\n"
    assert [turn.function for turn in turns(source("d.csv", table))] == ["taxi", "", None]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.jsonl", '{"text": "Hi", "label": "greet"}', "line 1.*'function' is missing"),
        ("r.jsonl", '{"text": "Hi", "function": ["a", "b"]}', "must be a name or null"),
        ("r.csv", "id,text,function\n1,Hi,a\n1,Ho,b\n", "line 3: two requests have the id"),
        ("r.yml", "stories: []", "'nlu' is missing"),
        ("r.yml", "nlu: [{intent: a, examples: '- [x]{entity}'}]", "intent 'a'"),
    ],
)
def test_a_fault_gets_its_cause(source, name, content, cause):
    with pytest.raises(InputError, match=cause):
        turns(source(name, content))
