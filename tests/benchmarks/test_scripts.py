"""The figures of the scripts in `benchmarks`, on inputs small enough to count by eye."""

import json
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
from attrs import evolve
from click.testing import CliRunner

from scripted import DAY, Chooser, Literal, tool, tracker_of
from support import ROOT

TOOLS = [
    tool("fixBike", required=["part"], part={"type": "string"}, day=DAY),
    tool("rent", required=["bikes"], bikes={"type": "integer"}),
]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    return import_module


class SureChooser(Chooser):
    """It is sure of each turn that does not say "maybe"."""

    name = "sure-chooser"

    def read(self, carried, exchange):
        tracked = super().read(carried, exchange)
        chance = 0.5 if "maybe" in exchange.user else 1.0
        choice = evolve(tracked.choice, confidence=chance, complete={})
        return evolve(tracked, choice=choice, confidence=dict.fromkeys(tracked.state, 1.0))


def test_restaurants_8k_becomes_a_folder_of_turns(script):
    examples = [
        {
            "userInput": {"text": "Okoro, at ten"},
            "context": {"requestedSlots": ["first_name", "last_name", "last_name"]},
            "labels": [
                {"slot": "last_name", "valueSpan": {"endIndex": 5}},
                {"slot": "time", "valueSpan": {"startIndex": 10, "endIndex": 13}},
            ],
        },
        {"userInput": {"text": "Is there a cloakroom?"}},
        {"userInput": {"text": "Ta"}, "context": {}},
    ]
    source = Path("clone/span_extraction/restaurant8k")
    source.mkdir(parents=True)
    for name in ("train_0.json", "test.json"):
        (source / name).write_text(json.dumps(examples))

    result = CliRunner().invoke(script("restaurants").main, "out --clone clone --train 1")

    assert result.exit_code == 0, result.output
    train, test = (
        script("scoring").read_records(Path(f"out/{s}.jsonl")) for s in ("train", "test")
    )
    assert len(train) == 1
    assert [each["turns"][0] for each in test] == [
        {"system": "", "user": "Is there a cloakroom?", "state": {}},
        {"system": "", "user": "Ta", "state": {}},
        {
            "system": "Your first name, please? Your surname, please?",
            "user": "Okoro, at ten",
            "state": {"reservation-last_name": "Okoro", "reservation-time": "ten"},
        },
    ]
    tracker = tracker_of(Literal, "out/tools.json")
    assert {*test[-1]["turns"][0]["state"]} < {*tracker.slots}


def test_values_match_by_words_type_or_overlap(script):
    turns = [
        {"user": "bikes=two", "state": {"rent-bikes": "2"}},
        {"user": "part=The_Chain", "state": {"fixBike-part": "chain"}},
        {"user": "part=rear_brake", "state": {"fixBike-part": "brake", "fixBike-day": "Friday"}},
        {"user": "bikes=9", "state": {}, "labelled": []},
    ]
    dialogues, people = [{"turns": [turn]} for turn in turns], script("people")
    tracker = tracker_of(Literal, TOOLS)
    assert people.score(tracker, dialogues) == pytest.approx(
        {"f1": 400 / 7, "exact": 200 / 3, "sure_right": 200 / 3, "sure_found": 50}
    )
    assert people.score(tracker, dialogues, ["fixBike-part"])["f1"] == pytest.approx(600 / 7)
    assert [len(people.first_turns([{"turns": turns}] * 3, n)) for n in (0, 4, 5)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "accepted", "is_right"),
    [
        ({"city": "new-york"}, {"city": ["NYC", "New York"], "unit": ["", "F"]}, True),
        ({}, {"city": ["NYC"]}, False),
        ({"city": "NYC", "unit": "F"}, {"city": ["NYC"]}, False),
        ({"at": "09:30:00"}, {"at": ["09:30"]}, True),
        ({"days": "3"}, {"days": [3]}, False),
        ({"to": [{"zip": 1}]}, {"to": [[{"zip": [1, 2], "name": [""]}]]}, True),
        ({"tags": ["a"]}, {"tags": [["a", "b"]]}, False),
    ],
)
def test_arguments_match_as_in_bfcl(script, arguments, accepted, is_right):
    assert script("functions").matches(arguments, accepted) is is_right


def test_a_declined_request_for_a_function_is_wrong(script):
    functions, labels = script("functions"), {"function": "rent", "arguments": {"bikes": [2]}}
    texts = ("@rent bikes=2", "@rent bikes=3", "@fixBike", "hello")
    rows = [{"user": text, **labels} for text in texts]
    rows += [{"user": text, "function": None} for text in ("hello", "bye", "thanks", "@rent")]
    tracker = tracker_of(Chooser, TOOLS)
    figures = functions.score(rows, lambda _: lambda text: functions.track(tracker, text))
    assert [figures[key] for key in ("function", "declined", "call")] == [50, 75, 25]


def labelled(user, function, state=(), **more):
    rest = {"system": "", "request": "", "finished": [], **more}
    return {"user": user, "function": function, "state": dict(state), **rest}


def test_a_call_counts_in_the_turn_that_makes_it_ready(script):
    chain, two = {"fixBike-part": "chain"}, {"rent-bikes": "2"}
    turns = [
        labelled("@fixBike", "fixBike"),
        labelled("@fixBike part=chain", "fixBike", chain),  # Due, and made.
        labelled("@fixBike", "fixBike", chain),
        labelled("@fixBike part=chain", "fixBike", chain, finished=["fixBike"]),  # So is this.
        labelled("@rent bikes=2 maybe", "rent", chain | two),  # Due, and not made.
        labelled("@rent+ bikes=3", "rent", chain | two, request="new"),  # Due, and made wrongly.
        labelled("@rent bikes=4", None, chain | two),  # Not due, and made.
        labelled("@fixBike-", "fixBike", two, request="drop"),
    ]
    tracker = tracker_of(SureChooser, TOOLS)
    counts = script("businesses").count(tracker, TOOLS, turns)
    assert counts[0.9] == Counter(turns=8, function=7, made=4, right=2, due=4, both=2)
    assert counts[0] == Counter(turns=8, function=7, made=5, right=3, due=4, both=3)


def test_a_call_that_has_lost_a_value_is_not_right(script):
    state = {"fixBike-part": "chain", "fixBike-day": "whenever"}
    turns = [labelled("@fixBike part=chain day=whenever", "fixBike", state)]
    counts = script("businesses").count(tracker_of(SureChooser, TOOLS), TOOLS, turns)[0]
    assert (counts["made"], counts["right"]) == (1, 0)


def test_a_conversation_is_learned_once_its_functions_are_known(script):
    turns = [labelled("", "fixBike", active=["fixBike", "rent"]), labelled("", None)]
    both, neither = ({"turns": [turn]} for turn in turns)
    steps = script("businesses").steps_by_function(TOOLS, [both, neither])
    assert steps == [(TOOLS[:1], [neither]), (TOOLS[1:], [both])]
