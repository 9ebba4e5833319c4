"""The shipped starter with the real encoder: a tracker from a schema alone, in conversation."""

import json
from pathlib import Path

import pytest

import dst_cl
from dst_cl import Dialogue, InputError, Tracker
from dst_cl_contrib.pointer import starter
from dst_cl_contrib.pointer.backbone import Pointer
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from support import said

CITY, DAY = {"type": "string"}, {"type": "string", "format": "date"}


def tool(name, description, **slots):
    properties = {slot: {**kind, "description": text} for slot, (kind, text) in slots.items()}
    parameters = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "parameters": parameters}


TOOLS = [
    tool(
        "campsite",
        "Book a pitch at a campsite",
        town=(CITY, "Town of the campsite"),
        day=(DAY, "Date of arrival"),
        tents=({"type": "integer"}, "Number of tents"),
    ),
    tool(
        "haircut",
        "Make an appointment at a hair salon",
        city=(CITY, "City of the salon"),
        day=(DAY, "Date of the appointment"),
    ),
]
CAMPING = "I need a campsite in Bergen on March 3rd for 8 tents"
CAMP = {"campsite-town": "Bergen", "campsite-day": "March 3rd", "campsite-tents": "8"}
SALON = "Also find me a hair salon in Oslo"


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    (folder / "tools.json").write_text(json.dumps(TOOLS))
    dst_cl.learn(schema=folder / "tools.json", out=folder / "model", progress=False)
    return Tracker.load(folder / "model")


def after(tracker, *turns):
    conversation = tracker.conversation()
    for system, user in (("", CAMPING), *turns):
        state = conversation.feed(user, system=system)
    return state


@pytest.mark.parametrize(
    ("system", "user", "changes"),
    [
        ("Booked.", "", {}),
        ("Booked.", "my brother got married on Sunday", {}),
        ("It is full. Would March 5th do?", "Yes, that works", {"campsite-day": "March 5th"}),
        ("How many tents was that?", "11", {"campsite-tents": "11"}),
        ("OK.", "not Bergen, Tromsø", {"campsite-town": "Tromsø"}),
        ("OK.", "please drop the day for now", {"campsite-day": None}),
        ("OK.", "cancel everything", dict.fromkeys(CAMP)),
        ("Booked.", SALON, {"haircut-city": "Oslo"}),
        (
            "Booked.",
            "Also find me a hair salon in Oslo on the same day",
            {"haircut-city": "Oslo", "haircut-day": "March 3rd"},
        ),
    ],
)
def test_a_turn_changes_what_it_is_about_and_nothing_else(tracker, system, user, changes):
    expected = {slot: value for slot, value in (CAMP | changes).items() if value}
    assert after(tracker, (system, user)) == expected


def test_the_user_comes_back_to_a_domain(tracker):
    turns = [("Booked.", SALON), ("OK.", "At the campsite, make it 6 tents")]
    assert after(tracker, *turns) == CAMP | {"haircut-city": "Oslo", "campsite-tents": "6"}


def test_one_turn_names_two_domains(tracker):
    state = tracker.conversation().feed(
        "Book a campsite in Bergen, and find me a hair salon in Oslo"
    )
    assert state == {"campsite-town": "Bergen", "haircut-city": "Oslo"}


def test_no_later_turn_changes_a_prediction_and_a_turn_is_encoded_once(tracker, monkeypatch):
    turns = [said(each) for each in ("hello", CAMPING, "And a hair salon in Oslo too", "thanks")]
    whole = [each.state for each in tracker.predict([Dialogue("d", turns)])]
    encoded, states = [], FrozenEncoder.states
    monkeypatch.setattr(
        FrozenEncoder,
        "states",
        lambda self, new, *rest: encoded.extend(new) or states(self, new, *rest),
    )
    conversation = tracker.conversation()
    assert [conversation.feed(turn.user) for turn in turns] == whole
    assert [each.user.text for each in encoded] == [turn.user for turn in turns]


def test_the_shipped_starters_are_small():
    assert (
        0 < sum(f.stat().st_size for f in Path(starter.__file__).parent.glob("starters/*/*")) < 30e6
    )


@pytest.mark.parametrize(
    ("domain", "kept"), [("buses_1", "none"), ("flights_1", "narrow"), ("movies_1", "general")]
)
def test_a_benchmark_drops_a_starter_that_saw_its_domains(domain, kept):
    options = Pointer.options_for_benchmark(
        {"starter": "general"}, frozenset({domain}), frozenset()
    )
    assert options["starter"] == kept


def test_a_benchmark_refuses_such_a_starter_if_it_is_named():
    with pytest.raises(InputError, match="has seen dialogues of flights_1"):
        Pointer.options_for_benchmark({"starter": "general"}, {"flights_1"}, {"starter"})


@pytest.mark.parametrize(
    ("name", "cause"),
    [("general", "needs the encoder"), ("nowhere", "is not general, frozen, narrow or none")],
)
def test_a_starter_that_cannot_be_used_is_refused(encoder, name, cause):
    with pytest.raises(InputError, match=cause):
        Pointer(encoder=encoder, starter=name).initialize()


def test_a_model_is_a_starter(run, encoder):
    first = run("pointer", tasks="taxi", epochs=1)
    second = Pointer(encoder=encoder, width=32, starter=str(first.folder))
    second.initialize()
    theirs = Tracker.load(first.folder).backbone.heads[0].network.state_dict()
    assert all(v.equal(theirs[k]) for k, v in second.heads[0].network.state_dict().items())
