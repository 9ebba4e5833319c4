"""Renaming and removing slots, and learning on afterwards."""

import json
from pathlib import Path

import pytest
from attrs import evolve

import dst_cl
from dst_cl import Dialogue, Schema, SlotSchema, Tracker, Turn
from dst_cl.data.records import to_record
from dst_cl.data.slot_names import Renaming
from dst_cl.testing import ToyBenchmark
from support import DIALOGUES, FIXTURES, MODEL, contents

EVERY_SLOT = [
    *sorted({slot for each in DIALOGUES for slot in each.slots}),
    *("restaurant-food", "restaurant-price", "restaurant-time"),
]

TOY = {task.name: task for task in dst_cl.load_benchmark(ToyBenchmark()).tasks}


def relabelled(dialogues, names):
    def state(turn):
        return {new: v for slot, v in turn.state.items() if (new := names.get(slot, slot))}

    return [Dialogue(d.id, [evolve(t, state=state(t)) for t in d.turns]) for d in dialogues]


def states(tracker, dialogues=DIALOGUES, names=None):
    names = names or {}
    return [
        {new: value for slot, value in each.state.items() if (new := names.get(slot, slot))}
        for each in tracker.predict(dialogues)
    ]


@pytest.mark.parametrize("backbone", ["pointer", "somdst", "t5", "trade"])
def test_only_the_names_change_and_the_model_learns_on(backbone, cli, write_lines):
    source, before = FIXTURES / backbone, contents(FIXTURES / backbone)
    names = {"taxi-people": "taxi-seats", "hotel-city": "inn-town", "taxi-time": None}
    pairs = ["taxi-people", "taxi-seats", "hotel-city", "inn-town"]
    assert cli("slots", "rename", source, *pairs, "--out", "v2").exit_code == 0
    assert cli("slots", "remove", "v2", "taxi-time", "--out", "v3").exit_code == 0
    old, new = Tracker.load(source), Tracker.load("v3")
    assert states(new) == states(old, names=names)
    for held, was in ((new.memory, old.memory), (new.checks, old.checks)):
        for task, dialogues in was.items():
            assert [d.turns for d in held[task]] == [d.turns for d in relabelled(dialogues, names)]
    assert not any(slot in Path("v3/dialogues.json").read_text() for slot in names)
    assert contents(source) == before

    more = relabelled(DIALOGUES[:3], {"taxi-people": "taxi-seats"})
    data = write_lines("more.jsonl", map(to_record, more))
    settings = {"min_updates": 0, "epochs": 1}
    dst_cl.learn(data, from_model="v3", out="v4", settings=settings, progress=False)
    later = Tracker.load("v4")
    assert {*later.slots} == {*new.slots, "taxi-time"}
    assert {slot for state in states(later) for slot in state} <= {*later.slots}
    assert {s for held in later.memory.values() for d in held for s in d.slots} <= {*later.slots}


@pytest.fixture
def teach(registry, write_lines):
    def learn(dialogues, out, **arguments):
        data = write_lines(f"{out}.jsonl", map(to_record, dialogues))
        arguments |= {"progress": False, "registry": registry, "epochs": 20, "method": "emr"}
        dst_cl.learn(data, out=out, backbone="toy", **arguments)
        return Tracker.load(out, registry=registry)

    return learn


@pytest.mark.parametrize(
    "names",
    [
        {"taxi-day": "taxi-when"},
        {"taxi-day": None},
        {"taxi-day": "cab-day", "taxi-goal": "cab-goal"},
        {"taxi-day": None, "taxi-goal": None},
    ],
)
def test_a_freed_name_is_learned_as_a_new_slot(teach, registry, names):
    """The toy backbone never adds to a known slot's values, so the old slot cannot pass."""
    teach([*TOY["taxi"].train, *TOY["hotel"].train], "v1")
    if None in names.values():
        dst_cl.remove_slots("v1", [*names], out="v2", registry=registry)
    else:
        dst_cl.rename_slots("v1", names, out="v2", registry=registry)
    times = relabelled(TOY["bus"].train, {"bus-time": "taxi-day", "bus-seats": None})
    tracker = teach(times, "v3", from_model="v2")
    said = [each for each in times if each.slots]
    assert [state.get("taxi-day") for state in states(tracker, said)] == [
        turn.values.get("taxi-day") for each in said for turn in each.turns
    ]
    if new := names["taxi-day"]:
        monday = tracker.conversation([dst_cl.domain_of(new)]).feed("A taxi , Monday")
        assert monday[new] == "Monday"


def test_a_run_goes_on_from_a_renamed_model(run, registry):
    base = run(tasks="taxi")
    dst_cl.rename_slots(base.folder, {"taxi-day": "taxi-when"}, out="v2", registry=registry)
    later = run(tasks="hotel", from_model="v2", forward_transfer=True, method="ewc")
    assert later.whole_jga > 50
    assert "taxi-when" in Tracker.load(later.folder, registry=registry).slots


def test_every_name_in_a_dialogue_is_rewritten():
    def dialogue(domain):
        slots = (f"{domain}-a",)
        turn = Turn(user="", state={slots[0]: "x"}, active=(domain,), labelled=(domain,))
        return Dialogue("d", [turn], unlabelled=(f"{domain}-b",), arrays=slots)

    renaming = Renaming({"taxi-a": "cab-a", "taxi-b": "cab-b"})
    assert renaming.dialogue(dialogue("taxi")) == dialogue("cab")


def test_the_schema_follows_and_names_may_swap(cli):
    people = SlotSchema(type="integer", description="How many [b]ride")
    schema = Schema({"taxi-people": people, "hotel-day": SlotSchema(type="date")}, {"taxi": "Cabs"})
    evolve(Tracker.load(MODEL), schema=schema).save("v1")
    names = {"taxi-people": "cab-seats", "hotel-day": "hotel-city", "hotel-city": "hotel-day"}
    dst_cl.rename_slots("v1", names, out="v2")
    tracker = Tracker.load("v2")
    assert tracker.schema == Schema(
        {"cab-seats": people, "hotel-city": SlotSchema(type="date")},
        {"taxi": "Cabs", "cab": "Cabs"},
    )
    assert states(tracker) == states(Tracker.load(MODEL), names=names)
    first = cli("slots", "list", "v2").stdout.splitlines()[2]
    assert first.split() == ["cab-seats", "integer", "taxi", "How", "many", "[b]ride"]
    assert json.loads(cli("slots", "list", "v2", "--json").stdout)[0]["slot"] == "cab-seats"


def test_an_old_snapshot_follows_the_slots(caplog):
    conversation = Tracker.load(MODEL).conversation(["taxi"])
    conversation.feed("Book a taxi to the zoo.")
    conversation.set("taxi-people", "4")
    conversation.set("taxi-time", "noon")
    dst_cl.rename_slots(MODEL, {"taxi-people": "taxi-seats"}, out="v2")
    dst_cl.remove_slots("v2", "taxi-time", out="v3")
    dst_cl.rename_slots("v3", {"taxi-seats": "cab-seats", "taxi-destination": "cab-to"}, out="v4")
    resumed = Tracker.load("v4").resume(conversation.snapshot())
    assert resumed.state == {"cab-to": "zoo", "cab-seats": "4"}
    assert "no slot 'taxi-time'" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rename", "taxi-peple", "taxi-seats"], "Did you mean 'taxi-people'"),
        (["rename", "taxi-people", "Taxi_Time"], "'taxi-time' exists"),
        (["rename", "taxi-people", "a-b", "taxi-time", "a-b"], "'a-b' exists"),
        (["rename", "taxi-people", " "], "cannot be the name"),
        (["rename", "taxi-people"], "and then its new name"),
        (["remove", *EVERY_SLOT], "no slot"),
    ],
)
def test_a_bad_change_is_refused(cli, arguments, message):
    result = cli("slots", arguments[0], MODEL, *arguments[1:], "--out", "v2")
    assert (result.exit_code, Path("v2").exists()) == (2, False)
    assert message in result.stderr
