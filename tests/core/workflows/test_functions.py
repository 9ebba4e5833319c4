"""Learning functions from example requests, and the check that none gets worse."""

import json
from itertools import count
from pathlib import Path

import pytest

import dst_cl
from dst_cl import RegressionError, Tracker
from dst_cl.testing import ToyBackbone
from scripted import TOOLS, Router, registry_with, tool

REGISTRY = registry_with(Router)
WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "julia"]


def examples(function, topic, most=10):
    return [{"text": f"{topic} {word}", "function": function} for word in WORDS[:most]]


@pytest.fixture
def learn(write_lines):
    numbers = count()

    def learn_quietly(records=None, tools=None, **arguments):
        number = next(numbers)
        if tools:
            arguments["schema"] = write_lines(f"tools-{number}.json", [tools])
        data = records and write_lines(f"data-{number}.jsonl", records)
        return dst_cl.learn(
            data, **{"out": f"v{number}", "registry": REGISTRY, "progress": False, **arguments}
        )

    return learn_quietly


def test_every_example_of_a_function_with_no_parameters_reaches_the_backbone(learn, monkeypatch):
    tasks, grow = [], Router.grow
    monkeypatch.setattr(Router, "grow", lambda self, task: tasks.append(task) or grow(self, task))
    said = [*examples("balance", "money"), *examples("pin", "code"), *examples(None, "weather")]
    turn = {"user": "closing time", "state": {}, "function": "opening-hours"}
    tools = [TOOLS[2], tool("pin", "Change a PIN"), tool("greet", "Say hello")]
    folder = learn([*said, {"id": "last", "turns": [turn]}], tools).folder
    assert [(task.slots, {*task.functions}, len(task.train)) for task in tasks] == [
        ((), {"balance", "pin", "opening_hours"}, 31),
        ((), {"greet"}, 0),
    ]
    assert tasks[0].schema.domains["pin"] == "Change a PIN"
    conversation = Tracker.load(folder, registry=REGISTRY).conversation()
    conversation.feed("closing time")
    assert conversation.function == "opening-hours"
    assert learn(examples(None, "sports"), from_model=folder).folder.exists()


def test_an_example_with_no_arguments_does_not_teach_that_its_slots_are_empty(learn, monkeypatch):
    scopes, encode = {}, Router.examples

    def noting(self, dialogue, scope):
        scopes[dialogue.turns[0].user] = scope.slots
        return encode(self, dialogue, scope)

    monkeypatch.setattr(Router, "examples", noting)
    full = {"text": "from noon", "function": "rent", "arguments": {"start": "noon"}}
    learn([full, {"text": "from two", "function": "rent"}], TOOLS[1:2], epochs=1)
    assert scopes == {"from noon": ("rent-start",), "from two": ()}


@pytest.mark.parametrize("backbone", ["toy", "somdst", "trade", "t5", "pointer"])
def test_every_backbone_takes_a_task_with_no_slots(learn, registry, small, backbone):
    choice = {"backbone": backbone, "settings": small[backbone], "registry": registry, "epochs": 1}
    first = learn(examples("balance", "money", 2), **choice).folder
    assert Tracker.load(first, registry=registry).conversation().feed("money") == {}
    turn = {"user": "a taxi for 2", "state": {"taxi-people": "2"}}
    mixed = [{"id": "d", "turns": [turn]}, *examples("taxi", "cab", 2), *examples("pin", "code", 2)]
    second = learn(mixed, from_model=first, **choice).folder
    assert {*Tracker.load(second, registry=registry).functions} == {"balance", "taxi", "pin"}


class TestNoFunctionGetsWorse:
    def test_a_clear_fall_names_both_functions_and_can_be_accepted(self, learn):
        base = learn([*examples("balance", "money"), *examples("pin", "code")]).folder
        rival = examples("transfer", "money send")
        with pytest.raises(RegressionError, match="'balance' now go to 'transfer'") as refusal:
            learn(rival, from_model=base, out="next")
        assert not Path("next").exists()
        verdicts = {each.function: each.verdict for each in refusal.value.functions}
        assert verdicts == {"balance": "failed", "pin": "passed"}
        assert learn(rival, from_model=base, max_forgetting=100).folder.exists()

    def test_a_function_that_is_known_by_its_definition_alone_is_checked(self, learn):
        base = learn(tools=TOOLS).folder
        assert learn(tools=[tool("pay", "Settle an invoice")], from_model=base).folder.exists()
        with pytest.raises(RegressionError, match="'rent' now go to 'hire'"):
            learn(tools=[tool("hire", "Rent a bicycle by the hour")], from_model=base)

    def test_a_few_requests_may_move_unless_the_limit_is_strict(self, learn):
        base = learn(examples("balance", "money")).folder
        stored = [each.dialogue.turns[0].user for each in dst_cl.list_memory(base)]
        near = [{"text": f"{text} send", "function": "transfer"} for text in stored[:2]]
        (moved,) = learn(near, from_model=base).functions
        assert (moved.before, moved.after, moved.verdict) == (100, 75, "passed")
        with pytest.raises(RegressionError, match="inconclusive"):
            learn(near, from_model=base, max_forgetting=0, strict=True)

    def test_requests_that_are_relabelled_on_purpose_do_not_count(self, learn):
        base = learn(examples("balance", "money")).folder
        later = learn(examples("transfer", "money"), from_model=base).folder
        assert {each.dialogue.functions for each in dst_cl.list_memory(later)} == {("transfer",)}

    def test_with_no_check_size_no_request_is_stored(self, learn):
        assert dst_cl.list_memory(learn(examples("balance", "money"), check_size=0).folder) == []

    def test_a_small_domain_is_checked_on_its_memory(self, learn, registry):
        def dialogues(domain, name):
            turns = (
                {"user": f"{word} {name}", "state": {f"{domain}-name": word}} for word in WORDS
            )
            return [{"id": n, "turns": [turn]} for n, turn in enumerate(turns)]

        choice = {"backbone": ToyBackbone(), "method": "emr", "registry": registry, "epochs": 30}
        base = learn(dialogues("repair", "fix"), **choice).folder
        with pytest.raises(RegressionError, match="'repair' now go to 'rent'") as refusal:
            learn(dialogues("rent", "hire"), from_model=base, settings={"replay": False}, **choice)
        old = refusal.value.comparisons[0]
        assert (old.task, old.dialogues, old.trained_on, old.before) == ("repair", 10, True, 100)
        assert old.after < 50


def test_the_command_shows_the_functions_that_lost_turns(learn, cli, write_lines, monkeypatch):
    monkeypatch.setattr(dst_cl.Registry, "installed", lambda: REGISTRY)
    base = learn(examples("balance", "money")).folder
    data = write_lines("rival.jsonl", examples("transfer", "money send"))
    refused = cli("learn", data, "--from", base, "--out", "next")
    assert (refused.exit_code, "--max-forgetting 100" in refused.stderr) == (3, True)
    assert refused.stdout.splitlines()[-2].split()[:2] == ["balance", "transfer"]
    printed = json.loads(cli("learn", data, "--from", base, "--out", "next", "--json").stdout)
    assert printed["functions"][0]["rival"] == "transfer"
