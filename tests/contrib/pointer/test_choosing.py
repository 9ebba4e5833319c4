"""The shipped starter with the real encoder: which function a turn is for, from definitions."""

import json
import os

import pytest
import torch
from attrs import astuple

import dst_cl
from dst_cl import Tracker
from dst_cl_contrib.pointer.english.sameness import says_same
from dst_cl_contrib.pointer.english.withdrawals import withdraws
from dst_cl_contrib.pointer.network.chooser import CANDIDATE
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.repeats import named_as_same
from dst_cl_contrib.pointer.tracking.spans import expected, mended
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
        ([FIX], "whats the weather in paris", None, {}),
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


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_two_requests_of_a_turn_keep_their_order(tracker, order):
    asked = ("fix the brakes on my bike on Friday", "send 12 tulips to 9 Mill Lane")
    names = [(REPAIR, FLOWERS)[place]["name"] for place in order]
    conversation = talk(tracker, "Please {}, and {}".format(*(asked[place] for place in order)))
    assert [call.name for call in conversation.calls] == names
    assert conversation.function == names[0]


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


class TestASecondRequest:
    @staticmethod
    def second(tracker, *turns):
        conversation = talk(tracker, "Send 12 tulips to 9 Mill Lane tomorrow")
        conversation.finish("flowers")
        for turn in turns:
            conversation.feed(turn)
        first, second = conversation.calls
        return first, second

    def test_it_takes_over_what_is_called_the_same_and_keeps_it(self, tracker):
        first, second = self.second(tracker, "Now send roses to 3 Elm Road, same day", "6 of them")
        wanted = {"kind": "roses", "address": "3 Elm Road", "stems": 6}
        assert second.arguments == wanted | {"day": first.arguments["day"]}

    def test_a_value_that_it_took_over_can_be_changed(self, tracker):
        turns = ("Now send 6 roses to the same address", "Sorry, send them to 3 Elm Road")
        assert self.second(tracker, turns[0])[1].arguments["address"] == "9 Mill Lane"
        assert self.second(tracker, *turns)[1].arguments["address"] == "3 Elm Road"

    def test_it_is_unsure_of_a_bare_same(self, tracker):
        _, second = self.second(tracker, "Please send the same flowers again, to 3 Elm Road")
        assert second.arguments["address"] == "3 Elm Road"
        assert second.confidence < 0.9

    @pytest.mark.parametrize(
        ("text", "rows"),
        [
            ("same day", {0}),
            ("Same place and date", {0, 1}),
            ("same colour as before", {2}),
            ("the same for my sister", set()),
        ],
    )
    def test_slots_are_named_by_name_type_or_description(self, text, rows):
        finish = Slot(name="finish", description="The colour for the frame")
        slots = [Slot(name="due", kind="date"), Slot(name="address"), finish]
        assert says_same(text)
        assert named_as_same(text, slots) == rows


@torch.no_grad()
def test_tracking_hears_and_weighs_as_training_does(tracker):
    chooser, readers = tracker.backbone.chooser, tracker.backbone._readers
    for exchange in (("", "hi"), ("Which part is it, and when?", FIX)):
        turn, states = readers.encode(*exchange)
        ours, theirs = readers.said(chooser, turn, states), chooser.matcher.hear([turn], [states])
        parts = zip(astuple(ours.uttered), astuple(theirs), strict=True)
        for fast, exact in parts:  # Training pads the user's words to the system's.
            torch.testing.assert_close(fast, exact[:, : fast.shape[1]], atol=1e-4, rtol=1e-4)
    features = 3 * torch.randn(7, CANDIDATE, generator=torch.Generator().manual_seed(0))
    fast = torch.from_numpy(chooser.ranker.fixed()(features.numpy()))
    torch.testing.assert_close(fast, chooser.ranker(features), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "user",
    [
        *("oh never mind, I'll buy them somewhere else", "Actually, forget the flowers"),
        *("never mind", "cancel that", "nvm"),
        pytest.param("I changed my mind", marks=pytest.mark.xfail(reason="It is no set phrase.")),
    ],
)
def test_a_request_is_dropped(tracker, user):
    conversation = talk(tracker, SEND, user)
    assert ([call.status for call in conversation.calls], conversation.state) == (["dropped"], {})


@pytest.mark.parametrize(
    "turns",
    [
        *(["never mind the day"], ["Forget that, make it roses"], ["Never mind, either is fine"]),
        pytest.param(
            ["What is the capital of Peru?", "never mind"],
            marks=pytest.mark.xfail(reason="The judge drops the request, and is unsure."),
        ),
    ],
)
def test_a_phrase_that_gives_up_something_else_drops_nothing(tracker, turns):
    assert [call.status for call in talk(tracker, SEND, *turns).calls] == ["ready"]


def test_a_set_phrase_gives_up_no_cancellation_and_nothing_before_an_aside():
    assert withdraws("Yes? Cancel that", "book flight") is False
    assert withdraws("Cancel that.", "book flight") is True
    assert withdraws("Cancel that.", "cancel flight") is False
    assert withdraws("never mind", "cancel flight") is True
    assert withdraws("never mind", "book flight", follows_aside=True) is False
    assert withdraws("forget the flights", "book flight", follows_aside=True) is True


@pytest.mark.parametrize(
    ("before", "user", "named"),
    [
        ((FIX, SEND), "never mind the repair", "repair"),
        ((SEND, FIX), "never mind the repair", "repair"),
        ((FIX, SEND), "cancel the flowers", "flowers"),
        ((SEND, FIX), "cancel the flowers", "flowers"),
    ],
)
def test_of_two_requests_the_one_that_is_named_is_dropped(tracker, before, user, named):
    calls = talk(tracker, *before, user).calls
    assert [call.name for call in calls if call.status == "dropped"] == [named]


@pytest.mark.parametrize("before", [(FIX, SEND), (SEND, FIX)])
@pytest.mark.parametrize(
    ("user", "named"), [("cancel the flowers", "flowers"), ("never mind the repair", "repair")]
)
def test_the_request_that_is_not_named_stays(tracker, before, user, named):
    conversation = talk(tracker, *before, user)
    statuses = {call.name: call.status for call in conversation.calls}
    assert statuses.pop(named) == "dropped" or conversation.turn_confidence < 0.9
    assert [*statuses.values()] == ["ready"]


def test_words_that_two_slots_want_are_sure_in_neither():
    beliefs = [{"": 0.02, "5": 0.98}, {"": 0.1, "5": 0.9}]
    winner, loser = mended(beliefs, [Slot(name="from"), Slot(name="to")], "after 5", ["", ""])
    assert winner["5"] == pytest.approx(0.83, abs=0.01)
    assert loser["5"] < loser[""]


def test_a_doubtful_value_is_likelier_for_a_required_slot():
    slots = [Slot(name="to", required=True), Slot(name="via"), Slot(name="from", required=True)]
    before = [{"": 1.0}, {"": 1.0}, {"": 0.0, "Oban": 1.0}]
    heard = [{"": 0.75, "Mull": 0.25}, {"": 0.75, "Iona": 0.25}, {"": 0.0, "Oban": 0.7, "Ayr": 0.3}]
    required, *others = expected(heard, slots, "Ayr, Mull, Iona", before)
    assert required == pytest.approx({"": 3 / 7, "Mull": 4 / 7})
    assert others == heard[1:]


@pytest.mark.parametrize(
    ("turns", "moment"),
    [
        (["A shuttle tomorrow at 8am please"], "2027-03-02T08:00"),
        (["shuttle at 5 pm on the 9th"], "2027-03-09T17:00"),
        (["On Friday I need a shuttle, at 7 pm"], "2027-03-05T19:00"),
        (["I need the shuttle on Friday", "4:30 pm"], "2027-03-05T16:30"),
        (["A shuttle tomorrow at 8am please", "make it 9:30 am"], "2027-03-02T09:30"),
        (["A shuttle tomorrow at 8am please", "actually Saturday"], "2027-03-06T08:00"),
        (["A shuttle tomorrow after 8am"], None),
        (["A shuttle tomorrow at 8am or 9am"], None),
        (["A shuttle tomorrow, at 8am or 9am"], None),
    ],
)
def test_a_date_time_gets_both_its_halves(turns, moment):
    when = {"type": "string", "description": "When to pick up, as YYYY-MM-DDTHH:MM"}
    shuttle = {"name": "book_shuttle", "parameters": {"properties": {"pickup_at": when}}}
    (call,) = talk(Tracker.from_tools([shuttle]), *turns).calls
    assert call.arguments.get("pickup_at") == moment


@pytest.mark.parametrize("zone", ["EST", "Eastern time", "UTC-5"])
def test_a_date_time_keeps_its_zone(zone):
    when = {"type": "string", "format": "date-time"}
    shuttle = {"name": "book_shuttle", "parameters": {"properties": {"pickup_at": when}}}
    (call,) = talk(Tracker.from_tools([shuttle]), f"A shuttle for Friday 3pm {zone}").calls
    assert call.arguments == {"pickup_at": "2027-03-05T15:00:00-05:00"}


def test_a_date_time_may_be_offered_and_takes_no_other_functions_time():
    when = {"type": "string", "description": "When to pick up, as YYYY-MM-DDTHH:MM"}
    shuttle = {"name": "book_shuttle", "parameters": {"properties": {"pickup_at": when}}}
    conversation = talk(Tracker.from_tools([shuttle, REPAIR]), "I need to book a shuttle")
    conversation.feed("Yes, that works", system="The next one is on Friday at 3 pm. Shall I?")
    conversation.feed("Also fix my bike's brakes at 5 pm", system="Done.")
    shuttle, repair = (call.arguments for call in conversation.calls)
    assert (shuttle, repair["time"]) == ({"pickup_at": "2027-03-05T15:00"}, "17:00:00")


def test_a_question_that_was_answered_may_be_asked_again():
    hours = {"name": "opening_hours", "description": "Tell the opening hours"}
    conversation = talk(Tracker.from_tools([REPAIR, hours]), "What are your opening hours?")
    conversation.finish("opening_hours")
    for turn in ("Thanks!", "What are your opening hours?"):
        conversation.feed(turn)
    assert [call.status for call in conversation.calls] == ["done", "ready"]


def test_examples_for_no_function_teach_what_to_decline(write_lines):
    def learned(name, earlier, function=None, **more):
        data = write_lines("d.jsonl", [{"text": asked, "function": function}])
        dst_cl.learn(data, from_model=earlier, out=name, progress=False, **more)
        return Tracker.load(name)

    asked, like = "Send a dozen plastic roses to my office", "send plastic roses to my office"
    Tracker.from_tools([REPAIR, FLOWERS]).save("first")
    assert talk(Tracker.load("first"), like).function == "flowers"
    taught = learned("second", "first")
    assert [talk(taught, each).function for each in (asked, like, SEND)] == [None, None, "flowers"]
    assert talk(learned("third", "second", "flowers"), like).function == "flowers"

    plastic = {"name": "plastic_roses", "description": "Send plastic roses to an office"}
    schema = write_lines("plastic.json", [[plastic]])
    dst_cl.learn(schema=schema, from_model="second", out="fourth", max_forgetting=100)
    assert talk(Tracker.load("fourth"), like).function == "plastic_roses"


def test_a_slot_that_its_dialogues_never_fill_is_not_sure(write_lines):
    turn = {"user": "Send 6 roses", "state": {"flowers-kind": "roses", "flowers-stems": "6"}}
    data = write_lines("roses.jsonl", [{"id": "1", "turns": [turn]}])
    dst_cl.learn(data, schema=ROOT / "examples" / "flowers.schema.json", out="model")
    confidence = talk(Tracker.load("model"), SEND).confidence
    assert confidence["flowers-stems"] > 0.9 > confidence["flowers-address"]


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
    from dst_cl_contrib.pointer.tracking.exported import graph_path

    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    Session(graph_path("reader").read_bytes())
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
