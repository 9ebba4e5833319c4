"""The shipped starter with the real encoder: which function a turn is for, from definitions."""

import json
import os

import pytest

import dst_cl
from dst_cl import Tracker
from support import ROOT

REPAIR, FLOWERS = (
    json.loads((ROOT / "examples" / f"{name}.schema.json").read_text())[0]
    for name in ("repair", "flowers")
)
CALL_BACK = {"name": "call_me_back", "description": "Have a member of staff telephone the customer"}
NOW = "2027-03-01T12:00:00"
FIX = "Can you fix the brakes on three bikes next Friday at 4 pm?"
SEND = "Also send 12 tulips to 9 Mill Lane tomorrow"
EMAIL = (
    "Please send 6 roses to 3 Elm Road.\n\nOn 2 Feb, Ann wrote:\n> Send 12 tulips to 9 Mill Lane"
)


@pytest.fixture(scope="module")
def tracker():
    return Tracker.from_tools([REPAIR, FLOWERS, CALL_BACK])


def talk(tracker, *turns):
    conversation = tracker.conversation(now=NOW)
    for turn in turns:
        conversation.feed(turn)
    return conversation


@pytest.mark.parametrize(
    ("before", "user", "function", "changes"),
    [
        ([FIX], "Are you open on Sunday?", None, {}),
        ([FIX], "I came in last Tuesday", None, {}),
        ([], "What is the capital of Peru?", None, {}),
        ([FIX], "Could someone phone me?", "call_me_back", {}),
        ([FIX, SEND], "roses, not tulips", "flowers", {"kind": "roses"}),
        (
            [FIX, SEND],
            "Keep the flowers as they are, but move the repair to Monday",
            "repair",
            {"day": "Monday"},
        ),
        ([SEND], "Can we do Monday instead?", "flowers", {"day": "Monday"}),
        (
            [],
            "Fix the brakes on two bikes on Friday at 4 pm",
            "repair",
            {"part": "brakes", "bikes": "two", "day": "Friday", "time": "4 pm"},
        ),
        (
            [],
            "Send 12 tulips to Flat 2, 14 Park Row, Leeds LS2 9JT",
            "flowers",
            {"stems": "12", "kind": "tulips", "address": "Flat 2, 14 Park Row, Leeds LS2 9JT"},
        ),
        ([], EMAIL, "flowers", {"stems": "6", "kind": "roses", "address": "3 Elm Road"}),
        (
            [],
            "need my chain sorted, 2 bikes, day after tmrw around half four",
            "repair",
            {"part": "chain", "bikes": "2", "day": "day after tmrw", "time": "half four"},
        ),
        (
            [],
            "Send roses to 9 Mill Lane tomorrow😊",
            "flowers",
            {"kind": "roses", "address": "9 Mill Lane", "day": "tomorrow"},
        ),
    ],
)
def test_a_turn_goes_to_its_function(tracker, before, user, function, changes):
    conversation = talk(tracker, *before)
    expected = conversation.state | {f"{function}-{slot}": text for slot, text in changes.items()}
    assert (conversation.feed(user), conversation.function) == (expected, function)


def test_an_order_at_the_end_of_a_long_turn_is_read(tracker):
    story = "The weather here has been dreadful and the garden is a mess. " * 120
    conversation = talk(tracker, f"{story}Please fix my brakes at 10:30 pm.")
    assert conversation.calls[-1].arguments == {"part": "brakes", "time": "22:30:00"}
    assert not conversation.truncated


def test_a_request_after_a_finished_one_starts_empty(tracker):
    conversation = talk(tracker, FIX)
    conversation.finish("repair")
    conversation.feed("I need another repair, for the brakes on my son's bike")
    done, second = conversation.calls
    assert (done.status, second.status) == ("done", "ready")
    assert (done.arguments["bikes"], second.arguments["part"]) == (3, "brakes")
    assert "day" not in second.arguments


@pytest.mark.parametrize(
    "user",
    [
        "oh never mind, I'll buy them somewhere else",
        pytest.param(
            "Actually, forget the flowers",
            marks=pytest.mark.xfail(reason="It empties some slots, and is unsure of the turn."),
        ),
    ],
)
def test_a_request_is_dropped(tracker, user):
    conversation = talk(tracker, SEND, user)
    assert ([call.status for call in conversation.calls], conversation.state) == (["dropped"], {})


def test_a_value_of_a_very_long_enum_is_found():
    towns = {"enum": [*(f"Town {n}" for n in range(10_000)), "Skipton"], "description": "The town"}
    parameters = {"type": "object", "properties": {"town": towns}}
    tracker = Tracker.from_tools([{"name": "weather_forecast", "parameters": parameters}])
    assert talk(tracker, "weather forecast for skipton").calls[0].arguments == {"town": "Skipton"}


def test_the_order_of_learning_changes_no_choice(write_lines):
    said = {"freeze": "block my card", "balance": "how much do I have", "hours": "when do you shut"}

    def learned(name, functions, earlier=None):
        turns = ({"user": said[each], "state": {}, "function": each} for each in functions)
        data = write_lines("d.jsonl", ({"id": n, "turns": [t]} for n, t in enumerate(turns)))
        schema = write_lines("tools.json", [[{"name": each} for each in functions]])
        return dst_cl.learn(
            data, schema=schema, from_model=earlier, out=name, progress=False
        ).folder

    stepwise = learned("two", ["freeze"], learned("one", ["hours", "balance"]))
    at_once, in_steps = (
        talk(Tracker.load(each), "please block my bank card")
        for each in (learned("all", said), stepwise)
    )
    assert at_once.function == in_steps.function == "freeze"
    assert at_once.turn_confidence == pytest.approx(in_steps.turn_confidence, abs=1e-4)


def test_the_runtime_sends_no_telemetry(monkeypatch):
    from dst_cl_contrib.pointer.network.runtime import Session
    from dst_cl_contrib.pointer.tracking.exported_reader import graph_path

    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    Session(graph_path("reader").read_bytes())
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_like_functions_with_many_examples_are_told_apart_by_the_router(write_lines):
    def dialogue(function, place, number):
        turns = [
            {"user": f"I want to watch a film {place}", "state": {}, "function": function},
            {"system": "Which one?", "user": f"part {number}", "state": {}, "function": function},
        ]
        return {"id": f"{function}{number}", "turns": turns}

    places = {"film_a": "at home", "film_b": "in town"}
    data = write_lines(
        "d.jsonl", (dialogue(*each, n) for each in places.items() for n in range(99))
    )
    schema = write_lines("tools.json", [[{"name": name} for name in places]])
    tracker = Tracker.load(dst_cl.learn(data, schema=schema, out="m", progress=False).folder)
    assert tracker.begin(tracker.given([])).taught == (0, 1)
    chosen = [
        talk(tracker, f"I'd like to watch a film {each}").function for each in places.values()
    ]
    assert chosen == [*places]
