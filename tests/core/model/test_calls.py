"""A conversation's function and calls, and values that are typed once."""

import json
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import dst_cl
from dst_cl import Call, Dialogue, Exchange, InputError, Protocol, Tracker, Turn
from scripted import TOOLS, Chooser, Literal, registry_with, tool, tracker_of

NOW = datetime(2027, 3, 1, 12)
REPAIR, PART, DAY = "book-Repair", "book_Repair-part", "book_Repair-day"
READY = "@book_Repair part=brakes day=friday"
TRACKERS = {each.name: tracker_of(each) for each in (Chooser, Literal)}
either = pytest.mark.parametrize("kind", TRACKERS)


def talk(kind, *turns, now=NOW):
    conversation = TRACKERS[kind].conversation(now=now)
    for turn in turns:
        conversation.feed(turn)
    return conversation


def seen(conversation):
    return [(call.status, call.arguments) for call in conversation.calls]


def shown(conversation):
    names = ("state", "values", "confidence", "function", "turn_confidence", "calls")
    return [getattr(conversation, name) for name in names]


def test_a_call_is_spelled_typed_and_nested_as_its_definition():
    conversation = talk("chooser", "@book_Repair part=brakes pickUp.zipCode=two")
    arguments = {"part": "brakes", "pickUp": {"zipCode": 2}}
    chance = pytest.approx(0.8 * 0.5 * 0.9 * 0.9)
    assert (conversation.function, conversation.turn_confidence) == (REPAIR, chance)
    assert conversation.calls == [
        Call(name=REPAIR, arguments=arguments, missing=["day"], status="open", confidence=chance)
    ]
    conversation.feed("@book_Repair day=friday")
    assert seen(conversation) == [("ready", arguments | {"day": "2027-03-05"})]
    assert conversation.turn_confidence == pytest.approx(0.8 * 0.5 * 0.9)
    chosen = 0.8 + 0.2 * 0.8 / 2  # The second turn removes some doubt about the function.
    assert conversation.calls[0].confidence == pytest.approx(chosen * 0.5 * 0.9**3)


@either
def test_a_turn_for_no_function_changes_nothing(kind):
    conversation = talk(kind, READY, "nice weather \ud83d")
    assert (conversation.function, conversation.calls) == (None, talk(kind, READY).calls)
    assert conversation.turn_confidence == {"chooser": 1 * 0.8, "literal": 0.5}[kind]


@either
def test_a_text_with_no_typed_value_makes_the_call_and_the_turn_unsure(kind):
    conversation = talk(kind, READY + " time=whenever_suits")
    assert conversation.calls[0].status == "ready"
    assert max(conversation.calls[0].confidence, conversation.turn_confidence) < 0.1
    assert talk(kind, READY + " time=dontcare").calls[0].confidence > 0.25


def test_a_function_with_no_parameters_is_ready_at_once_and_again():
    conversation = TRACKERS["chooser"].conversation(["opening-hours"])
    conversation.feed("@opening_hours part=brakes")
    assert conversation.finish("opening-hours").status == "done"
    conversation.feed("@opening_hours")
    assert (conversation.function, seen(conversation)) == (
        "opening-hours",
        [("done", {}), ("ready", {})],
    )
    assert TRACKERS["chooser"].given(["opening-hours", "rent"]) == dst_cl.Scope(
        ("rent-start",), ("opening_hours", "rent")
    )


@either
@pytest.mark.parametrize("part", ["chain", "brakes"])
def test_after_a_finish_the_next_request_starts_empty(kind, part):
    conversation = talk(kind, READY)
    done, state = conversation.finish(REPAIR), conversation.state
    conversation.feed("thanks")
    assert (conversation.calls, conversation.state, len(state)) == ([done], state, 2)
    conversation.feed(f"@book_Repair part={part}")
    assert conversation.calls[0] == done
    assert seen(conversation)[1:] == [("open", {"part": part})]
    assert conversation.state == conversation.values == {PART: part}
    conversation.feed("@book_Repair day=friday")
    assert conversation.calls[1].status == "ready"


def test_a_finished_call_stays_as_it_was_if_the_backbone_never_starts_another():
    class Forgetful(Chooser):
        def finish(self, carried, function):
            return carried

    conversation = tracker_of(Forgetful).conversation(now=NOW)
    conversation.feed(READY)
    done = conversation.finish(REPAIR)
    conversation.feed("@book_Repair")
    assert (conversation.function, conversation.calls) == (REPAIR, [done])
    conversation.feed("@book_Repair part=chain")
    assert seen(conversation) == [("done", done.arguments), ("open", {"part": "chain"})]


def test_finish_takes_the_oldest_ready_call_and_leaves_a_later_one_alone():
    conversation = talk("chooser", "@book_Repair", READY.replace("ir ", "ir+ "), "@book_Repair+")
    conversation.finish(REPAIR)
    conversation.feed("@book_Repair part=bell")
    assert [call.status for call in conversation.calls] == ["open", "done", "open"]
    assert conversation.finish(REPAIR).arguments == {"part": "bell"}
    assert conversation.finish("rent") is None
    with pytest.raises(InputError, match="Did you mean 'rent'"):
        conversation.finish("rents")


@pytest.mark.parametrize(
    ("kind", "turn"), [("chooser", "@book_Repair-"), ("literal", "part= day=")]
)
def test_a_request_that_is_given_up_is_dropped(kind, turn):
    conversation = talk(kind, READY, turn)
    assert (conversation.function, conversation.state, conversation.values) == (REPAIR, {}, {})
    assert seen(conversation) == [("dropped", {"part": "brakes", "day": "2027-03-05"})]
    assert conversation.finish(REPAIR) is None
    conversation.feed("@book_Repair part=bell")
    assert seen(conversation)[1:] == [("open", {"part": "bell"})]


def test_a_framed_state_that_changes_its_subject_drops_and_moves_nothing():
    tracker = evolve(TRACKERS["literal"], protocol=Protocol(state="framed"))
    conversation = tracker.conversation(now=NOW)
    conversation.feed("part=bell day=tomorrow")
    conversation.feed("part= day= start=soon")
    assert conversation.function == "rent"
    conversation.feed("part=bell day=tomorrow", at=NOW + timedelta(3))
    assert seen(conversation) == [("ready", {"part": "bell", "day": "2027-03-02"}), ("open", {})]


def test_a_set_value_outlasts_a_change_of_subject():
    conversation = talk("chooser", READY)
    conversation.set(PART, "chain")
    conversation.feed("@rent part= day= start=soon")
    conversation.feed("@rent part=brakes day=friday")
    assert seen(conversation)[0] == ("ready", {"part": "chain", "day": "2027-03-05"})


def test_slots_with_no_domain_make_a_function_that_is_named_after_their_task(write_lines):
    data = write_lines("pizza.jsonl", [{"id": 1, "turns": [{"user": "a", "state": {"size": "a"}}]}])
    registry = registry_with(Literal)
    dst_cl.learn(data, out="model", registry=registry, progress=False, epochs=1)
    conversation = Tracker.load("model", registry=registry).conversation()
    conversation.feed("size=large")
    assert (conversation.function, conversation.finish("pizza").arguments) == (
        "pizza",
        {"size": "large"},
    )


@either
def test_a_set_value_waits_for_a_request_and_belongs_to_it_alone(kind):
    conversation = talk(kind)
    conversation.set(DAY, "tomorrow")
    assert (conversation.calls, conversation.values) == ([], {DAY: "2027-03-02"})
    conversation.feed("@book_Repair+ part=bell")
    fork = conversation.fork()
    conversation.finish(REPAIR)
    conversation.set(PART, "chain")
    assert seen(conversation) == [("done", {"part": "bell", "day": "2027-03-02"})]
    conversation.feed("@book_Repair time=noon")
    assert seen(conversation)[1] == ("open", {"part": "chain", "time": "12:00:00"})
    fork.set(DAY, None)
    assert seen(fork) == [("open", {"part": "bell"})]


@either
def test_a_date_counts_from_its_own_turn_and_never_moves(kind):
    conversation = talk(kind, now=None)
    conversation.feed("@book_Repair day=tomorrow", at="2027-03-01T23:59:00-08:00")
    conversation.now = NOW + timedelta(5)
    late = Exchange(user="@rent start=tomorrow_at_3_pm", at="2027-03-03T00:01:00+09:00")
    TRACKERS[kind].feed_many([conversation], [late])
    expected = {DAY: "2027-03-02", "rent-start": "2027-03-04T15:00:00+09:00"}
    resumed = TRACKERS[kind].resume(json.loads(json.dumps(conversation.snapshot())))
    assert conversation.values == resumed.values == expected
    assert conversation.retimed([NOW, NOW + timedelta(9), NOW]).values[DAY] == "2027-03-11"
    assert conversation.values == expected


@pytest.mark.parametrize("elsewhere", ["JST-9", "Pacific/Auckland"])
def test_a_snapshot_keeps_the_zone_and_its_summer_time(monkeypatch, elsewhere):
    conversation = talk("chooser", now=NOW.replace(tzinfo=ZoneInfo("America/New_York")))
    conversation.feed("@rent start=July_5_at_3_pm")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", elsewhere)
        time.tzset()
        resumed = TRACKERS["chooser"].resume(conversation.snapshot())
        local = talk("chooser", "hello").snapshot()["turns"][0]["at"]
    time.tzset()
    assert resumed.values == conversation.values == {"rent-start": "2027-07-05T15:00:00-04:00"}
    assert local == "2027-03-01T12:00:00" + ("+09:00" if elsewhere == "JST-9" else "+13:00")


def test_a_snapshot_with_no_times_counts_from_its_now():
    saved = {"turns": [{"user": "day=tomorrow"}], "now": "2027-03-01T12:00:00"}
    assert TRACKERS["literal"].resume(saved).values == {DAY: "2027-03-02"}


@pytest.mark.parametrize("turn", [{"at": "soon"}, {"at": "2027-03-01", "zone": "Mars/Base"}])
def test_a_bad_time_is_refused(turn):
    with pytest.raises(InputError, match=r"soon|Mars"):
        TRACKERS["literal"].resume({"turns": [{"user": "hello", **turn}]})


STEPS = st.sampled_from(
    [
        *(
            READY,
            "@book_Repair+ part=bell",
            "@book_Repair day=tomorrow",
            "@book_Repair- part= day=",
        ),
        *("@rent start=tomorrow_at_noon", "@book_Repair part=", "thanks", (REPAIR,), ("rent",)),
        *((PART, "chain"), (DAY, "tomorrow"), (DAY, None)),
    ]
)


@either
@given(st.lists(STEPS, max_size=9))
def test_whatever_happens_a_snapshot_gives_the_same_and_ended_calls_never_change(kind, steps):
    conversation = talk(kind, now=None)
    for number, step in enumerate(steps):
        state, ended = conversation.state, [*enumerate(conversation.calls)]
        if isinstance(step, str):
            conversation.feed(step, at=NOW + timedelta(number))
            assert conversation.function or conversation.state == state
        else:
            (conversation.set if step[1:] else conversation.finish)(*step)
        assert all(conversation.calls[n] == c for n, c in ended if c.status in ("done", "dropped"))
        assert conversation.confidence.keys() == conversation.state.keys()
    resumed = TRACKERS[kind].resume(json.loads(json.dumps(conversation.snapshot())))
    assert shown(resumed) == shown(conversation)


def test_predictions_carry_calls_and_follow_what_the_backend_finished():
    turns = [Turn(user=READY), Turn(user="@book_Repair part=bell", finished=("book_Repair",))]
    first, second = TRACKERS["chooser"].predict([Dialogue("d", turns)], now=NOW)
    assert [first.function, first.turn_confidence, first.calls] == shown(talk("chooser", READY))[3:]
    assert [(call.status, call.missing) for call in second.calls] == [
        ("done", []),
        ("open", ["day"]),
    ]


def test_a_tracker_from_tools_is_saved_renamed_and_learns_further(tmp_path):
    registry = registry_with(Chooser)
    TRACKERS["chooser"].save("v1")
    old = talk("chooser", READY, "@rent start=friday_at_noon")
    old.finish("rent")
    names = {"rent-start": "hire-start", PART: "book_Repair-item"}
    dst_cl.rename_slots("v1", names, out="v2", registry=registry)
    (tmp_path / "tools.json").write_text(json.dumps([TOOLS[2], tool("greet")]))
    dst_cl.learn(schema="tools.json", from_model="v2", out="v3", registry=registry, progress=False)
    tracker = Tracker.load("v3", registry=registry)
    assert {*tracker.functions.values()} == {REPAIR, "hire", "opening-hours", "greet"}
    conversation = tracker.resume(old.snapshot())
    conversation.feed("@rent")
    assert [(call.name, call.status, [*call.arguments]) for call in conversation.calls] == [
        (REPAIR, "ready", ["item", "day"]),
        ("hire", "done", ["start"]),
        ("hire", "open", []),
    ]
    (tmp_path / "tools.json").write_text(json.dumps([tool("rent")]))
    with pytest.raises(InputError, match="another name"):
        dst_cl.learn(schema="tools.json", from_model="v2", out="v4", registry=registry)
