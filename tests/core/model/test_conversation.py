"""Saving, resuming and correcting a conversation, and sharing it among threads."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from attrs import evolve

from dst_cl import Exchange, InputError, Schema, SlotSchema, Tracked, Tracker
from dst_cl.testing import ToyBackbone
from support import DIALOGUES, FIXTURES, MODEL

PEOPLE = "taxi-people"


class Literal(ToyBackbone):
    """A third party's backbone. `people=2` fills a slot, and `people=` empties it.

    It reads backwards what follows a `~`, so that it can give a value that nobody spelled.
    """

    def start(self, scope):
        return {}

    def track(self, carried, exchanges):
        time.sleep(0.0005)  # It lets another thread in.
        answers = []
        for state, exchange in zip(carried, exchanges, strict=True):
            text = re.sub(r"~(\S*)", lambda found: found[1][::-1], exchange.user)
            said = {f"taxi-{slot}": value for slot, value in re.findall(r"(\w+)=(\S*)", text)}
            if "again" in text:  # Only the history gives this value.
                said[PEOPLE] = state.get("taxi-destination", "")
            state = {slot: value for slot, value in (state | said).items() if value}
            answers.append(Tracked(state, state, dict.fromkeys(state, 0.5)))
        return answers


@pytest.fixture(scope="module")
def literal():
    schema = Schema({PEOPLE: SlotSchema(type="integer"), "taxi-time": SlotSchema(type="date")})
    tracker = Tracker.load(MODEL, device="cpu")
    return evolve(tracker, backbone=Literal(), schema=schema, calibration={})


@pytest.mark.parametrize("backbone", ["pointer", "somdst", "t5", "trade"])
def test_a_snapshot_goes_on_as_the_conversation_does(backbone):
    tracker, (first, second, *rest) = Tracker.load(FIXTURES / backbone), DIALOGUES[0].turns
    conversation = tracker.conversation()
    conversation.set("hotel-day", "Monday")
    conversation.feed(first.user)
    conversation.set(PEOPLE, "40")
    conversation.feed(second.user, system=second.system)
    conversation.set("taxi-time", None)
    resumed = Tracker.load(FIXTURES / backbone).resume(
        json.loads(json.dumps(conversation.snapshot()))
    )
    assert resumed.state["hotel-day"] == "Monday"
    for turn in rest:
        said = {"system": turn.system, "at": datetime(2027, 3, 1, 12)}
        states = [each.feed(turn.user, **said) for each in (conversation, resumed)]
        assert (states[0], conversation.confidence) == (states[1], resumed.confidence)
    assert resumed.snapshot() == conversation.snapshot()


def test_a_snapshot_is_the_transcript_and_the_edits(literal):
    conversation = literal.conversation(["taxi"], now=datetime(2027, 3, 1, 12, tzinfo=UTC))
    conversation.set("taxi-time", "tomorrow")
    conversation.feed("people=2", system="Hello")
    conversation.set(PEOPLE, 3)
    conversation.set(PEOPLE, 4)
    conversation.finish("taxi")
    now = "2027-03-01T12:00:00+00:00"
    turn = {"system": "Hello", "user": "people=2", "at": now}
    saved = conversation.snapshot()
    assert saved == {
        "turns": [{**turn, "set": {PEOPLE: "4"}, "finish": ["taxi"]}],
        "set": {"taxi-time": "tomorrow"},
        "domains": ["taxi"],
        "at": now,
        "now": now,
    }
    assert literal.resume(saved).values == {PEOPLE: 4, "taxi-time": "2027-03-02"}


@pytest.mark.parametrize(
    ("value", "later", "expected"),
    [
        ("4", ["thanks", "time=2", "I have 2 dogs"], "4"),
        ("4", ["people=3"], "3"),
        ("4", ["~3=elpoep"], "3"),
        ("4", ["no, people=2"], "2"),
        ("4", ["no, ~2=elpoep"], "2"),
        ("4", ["people=4", "people=2"], "2"),
        ("4", ["people="], None),
        ("4", ["people= destination="], "4"),
        ("4", ["again"], "4"),
        (None, ["thanks"], None),
        (None, ["people=2"], "2"),
    ],
)
def test_a_set_value_holds_until_the_user_changes_it(literal, value, later, expected):
    conversation = literal.conversation()
    conversation.feed("people=2 destination=zoo")
    conversation.set(PEOPLE, value)
    assert conversation.state.get(PEOPLE) == value
    for words in later:
        conversation.feed(words)
    assert conversation.state.get(PEOPLE) == expected
    assert conversation.confidence.get(PEOPLE) == (expected and (1 if expected == value else 0.5))


def test_a_real_backbone_keeps_a_set_value_and_hears_the_old_one_again():
    conversation = Tracker.load(MODEL).conversation()
    assert conversation.feed("Book a taxi seating 3.") == {PEOPLE: "3"}
    conversation.set(PEOPLE, "4")
    assert conversation.feed("To the market.", system="Where should the taxi go?")[PEOPLE] == "4"
    again = conversation.feed("With 3 seats, please.", system="How many will take the taxi?")
    assert again == {PEOPLE: "3", "taxi-destination": "market"}


@pytest.mark.parametrize(
    ("value", "text"), [(4, "4"), (True, "true"), (["a", 2], "a, 2"), (" ", None), ("None", None)]
)
def test_set_takes_typed_values(literal, value, text):
    conversation = literal.conversation()
    conversation.set("taxi-destination", value)
    assert conversation.state.get("taxi-destination") == text


@pytest.mark.parametrize(
    ("slot", "value", "message"),
    [
        ("taxi-peple", "4", "Did you mean 'taxi-people'"),
        ("hotel-day", "Monday", "none of this conversation's domains"),
        (PEOPLE, {"a": 1}, "must be text"),
        (PEOPLE, "x" * 1001, "the limit is 1,000"),
    ],
)
def test_a_bad_edit_is_refused_and_leaves_no_trace(literal, slot, value, message):
    conversation = literal.conversation(["taxi"])
    with pytest.raises(InputError, match=message):
        conversation.set(slot, value)
    assert conversation.snapshot() == {"turns": [], "domains": ["taxi"]}


@pytest.mark.parametrize(
    "saved",
    [
        *("{}", {}, {"turns": 3}, {"turns": [{}]}, {"turns": [{"user": []}]}),
        *({"turns": [], "set": [1]}, {"turns": [], "now": "soon"}, {"turns": [], "domains": ["x"]}),
    ],
)
def test_a_bad_snapshot_is_refused(literal, saved):
    with pytest.raises(InputError):
        literal.resume(saved)


def test_a_fork_goes_its_own_way(literal):
    conversation = literal.conversation()
    conversation.feed("people=2")
    fork = conversation.fork()
    fork.set(PEOPLE, "9")
    assert fork.feed("time=noon") == {PEOPLE: "9", "taxi-time": "noon"}
    assert conversation.state == {PEOPLE: "2"}


def test_threads_lose_no_turn(literal):
    pair = [literal.conversation(), literal.conversation()]

    def talk(number):
        order = pair if number % 2 else pair[::-1]
        literal.feed_many(order, [Exchange(user=f"n{number}=yes")] * 2)

    with ThreadPoolExecutor(4) as threads:
        [*threads.map(talk, range(80))]
    assert [(len(each.state), len(each.snapshot()["turns"])) for each in pair] == [(80, 80)] * 2
