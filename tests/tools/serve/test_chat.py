"""`/v1/chat/completions` with no fallback, through OpenAI's own client."""

from datetime import datetime

import openai
import pytest

from clinic import BOOK, COUNT, DAY, ROOM, TEXT, TOOLS, assistant, called, chatting, tool, user
from dst_cl_tools.serve.chat.times import present_of
from serving import metric

READY = "book day=2027-03-05 doctor=Lee"
BOOKED = ("book", {"day": "2027-03-05", "doctor": "Lee"})
QUESTION = 'Shall I go ahead with "book" (day: 2027-03-05; doctor: Lee)?'


@pytest.fixture(scope="module")
def client(clinic_model):
    with chatting(clinic_model, "s3cret") as opened:
        yield opened


@pytest.fixture
def ask(client):
    return client.ask


@pytest.mark.parametrize("stream", [False, True])
def test_it_asks_for_what_is_missing_calls_once_and_starts_anew(ask, stream):
    messages = [{"role": "system", "content": "book doctor=Who"}, "book people=2"]
    reply = ask(*messages, stream=stream)
    assert (reply.text, reply.calls) == ("Please tell me the day and doctor.", [])
    assert (reply.by, reply.whole.choices[0].finish_reason) == ("tracker", "stop")

    parts = [{"type": "text", "text": each} for each in ("book day=2027-03-05", "doctor=Zoë")]
    messages += [reply.message, {"role": "developer", "content": "hours"}, user(parts)]
    reply = ask(*messages, stream=stream)
    assert reply.calls == [("book", {"day": "2027-03-05", "doctor": "Zoë", "people": 2})]
    assert (reply.verdict, reply.whole.choices[0].finish_reason) == ("call", "tool_calls")

    messages += reply.with_results
    reply = ask(*messages, stream=stream)
    assert (reply.calls, reply.verdict) == ([], "result")
    again = ask(*messages, reply.message, "book doctor=Kim", stream=stream)
    assert again.text == "Please tell me the day."


def test_a_stream_may_end_with_its_usage(ask):
    reply = ask(READY, stream=True, stream_options={"include_usage": True})
    assert (reply.calls, reply.whole.usage.total_tokens) == ([BOOKED], 0)


@pytest.mark.parametrize("stream", [False, True])
def test_several_calls_come_together_or_one_by_one(ask, stream):
    said = "send_letter to.zipCode=01234 & hours & book doctor=Lee"
    both = [("send-letter", {"to": {"zipCode": "01234"}}), ("hours", {})]
    reply = ask(said, stream=stream)
    assert reply.calls == both
    assert len({each.id for each in reply.message.tool_calls}) == 2
    assert ask(said, *reply.with_results).text == "Please tell me the day."

    first = ask(said, parallel_tool_calls=False)
    second = ask(said, *first.with_results, parallel_tool_calls=False)
    assert [first.calls, second.calls] == [both[:1], both[1:]]


@pytest.mark.parametrize(
    ("messages", "verdict"),
    [
        (["What a day"], "no_function"),
        ([f"{READY} ~0.89"], "unsure"),
        ([f"{READY} people=some"], "unsure"),
        (["book day=someday doctor=Lee"], "incomplete"),
        ([READY, assistant("Hm."), "drop book"], "dropped"),
        ([READY, assistant("Hm."), "Thanks"], "no_function"),
        ([READY, assistant("May I book it?"), "No, wait"], "unsure"),
        ([READY, *called("book", **BOOKED[1])], "result"),
        ([READY, *called("book", day="2027-03-06", doctor="Kim")], "result"),
        ([READY, *called("hours")], "result"),
        ([READY, *called("a_tool_of_old")], "result"),
        ([READY, *called("book", day="2027-03-05", doctor="LEE", room=None), READY], "done"),
        ([*called("book", **BOOKED[1]), READY], "done"),
        ([READY, *called("book", day="2027-03-05", doctor="Dr Lee"), READY], "unsure"),
        *(([READY, assistant(QUESTION), no], "dropped") for no in ("No thanks", "no, don't!")),
        ([READY, assistant(QUESTION), "No, the other one"], "unsure"),
        (["book doctor=Lee", *called("book", **BOOKED[1]), "book day=2027-03-09"], "incomplete"),
        ([READY, assistant("Certainly, I")], "unreadable"),
        ([READY + " " * 10_000], "unreadable"),
        ([user([{"type": "text", "text": READY}, {"type": "image_url"}])], "unreadable"),
        ([{"role": "system", "content": READY}], "unreadable"),
    ],
)
def test_nothing_unsure_incomplete_or_done_is_called(ask, messages, verdict):
    reply = ask(*messages)
    assert (reply.calls, reply.verdict) == ([], verdict)
    assert reply.text


def test_a_request_that_was_passed_over_does_not_shield_a_later_call(ask):
    messages = [f"{READY} ~0.5", assistant("Hm."), "new book day=2027-03-09 doctor=Kim"]
    reply = ask(*messages)
    assert reply.calls == [("book", {"day": "2027-03-09", "doctor": "Kim"})]
    assert ask(*messages, *reply.with_results, "book people=2").verdict == "incomplete"


def test_messages_in_a_row_are_one_turn_and_a_ready_call_may_be_agreed_to(ask):
    assert ask("book day=2027-03-05", "doctor=Lee").calls == [BOOKED]
    assert ask(READY, assistant("May I book it?"), "Yes, please.").calls == [BOOKED]


@pytest.mark.parametrize(
    ("answer", "calls"),
    [("Yes please!", [BOOKED]), ("No", []), ("yes but later", []), ("yes?", []), ("drop book", [])],
)
def test_an_unsure_call_is_made_once_the_user_confirms_it(ask, answer, calls):
    unsure = ask(f"{READY} ~0.5")
    assert unsure.text == QUESTION
    messages = [f"{READY} ~0.5", unsure.message, answer]
    reply = ask(*messages)
    assert reply.calls == calls
    assert ask(*messages, *reply.with_results).calls == []


def test_no_yes_makes_a_call_with_words_for_a_date(ask):
    assert ask(READY, assistant(QUESTION), "Yes", **book(doctor=DAY)).calls == []


def named(name):
    return {"type": "function", "function": {"name": name}}


def allowed(name):
    return {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named(name)]}}


def book(required=("day", "doctor"), **changes):
    properties = BOOK["function"]["parameters"]["properties"] | changes
    return {"tools": [tool("book", required, **{k: v for k, v in properties.items() if v})]}


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        ({"tool_choice": "required"}, "call"),
        ({"tool_choice": named("book")}, "call"),
        ({"tool_choice": allowed("book")}, "call"),
        ({"tool_choice": "none"}, "not_offered"),
        ({"tool_choice": named("hours")}, "not_offered"),
        ({"tool_choice": allowed("hours")}, "not_offered"),
        ({"tools": TOOLS[1:]}, "not_offered"),
        ({"tools": []}, "not_offered"),
        ({"tools": [*TOOLS, tool("move")]}, "unknown_tool"),
        ({"tools": [*TOOLS, {"type": "custom", "custom": {"name": "sql"}}]}, "unknown_tool"),
        ({"tools": [*TOOLS, tool("move")], "tool_choice": named("book")}, "call"),
        ({"n": 2}, "unreadable"),
        (book(people=None, room={"enum": ["north"]}), "call"),
        (book(["day", "people"]), "incomplete"),
        (book(doctor=None, required=["day"]), "other_definition"),
        (book(doctor=COUNT), "other_definition"),
        (book(doctor=DAY), "other_definition"),
        (book(day=TEXT | {"description": "As YYYY-MM-DD"}), "call"),
        (book(day=TEXT | {"description": "As DD/MM/YYYY"}), "other_definition"),
        (book(doctor=TEXT | {"minLength": 4}), "other_definition"),
        (book(doctor={"enum": ["Kim"]}), "other_definition"),
        (book(doctor={"$ref": "#/nothing"}), "other_definition"),
        (book(room=ROOM | {"enum": ["north", "south", "west"]}), "other_definition"),
        (book(note=TEXT), "other_definition"),
        (book(["day", "note"], note=TEXT), "other_definition"),
    ],
)
def test_only_the_requests_tools_are_called_and_as_it_defines_them(ask, more, verdict):
    reply = ask(READY, **more)
    assert (reply.verdict, reply.calls) == (verdict, [BOOKED] * (verdict == "call"))


def test_a_strict_definition_gets_its_nulls(ask):
    strict = book(["day", "doctor", "people"], people={"type": ["integer", "null"]}, room=None)
    assert ask(READY, **strict).calls == [("book", BOOKED[1] | {"people": None})]


def at(time):
    return {"extra_headers": {"X-DST-CL-Now": time}}


def test_a_date_counts_from_the_request_that_said_it(ask):
    first = ask("book day=tomorrow", **at("2027-03-04T23:58+09:00"))
    messages = ["book day=tomorrow", first.message, "book doctor=Lee"]
    assert ask(*messages, **at("2027-03-05T00:02+09:00")).calls == [BOOKED]
    # Another user says the same a month later, and the cache has the words.
    ask("book day=tomorrow", **at("2027-04-04T12:00+09:00"))
    assert ask(*messages, **at("2027-04-04T12:01+09:00")).calls[0][1]["day"] == "2027-04-05"


def test_a_turn_of_unknown_time_is_unsure_just_after_midnight(ask):
    messages = ["Hi, book day=tomorrow", assistant("Who?"), "book doctor=Lee"]
    assert ask(*messages, **at("2027-03-04T00:02")).verdict == "unsure"
    assert ask(*messages, **at("2027-03-04T09:00")).calls == [BOOKED]


def test_instructions_may_state_the_date(ask):
    def today(day):
        return {"role": "system", "content": f"Be kind. Today is {day}."}

    assert ask(today("2027-03-04"), "book day=tomorrow doctor=Lee").calls == [BOOKED]
    first = ask(today("2027-03-04"), "book day=tomorrow")
    later = ask(today("2027-03-05"), "book day=tomorrow", first.message, "book doctor=Lee")
    assert later.verdict == "unsure"


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("Today's date is Thursday, March 4th, 2021.", "2021-03-04"),
        ("**Current date:** 4 Mar 2021", "2021-03-04"),
        ("Current date and time: 2021-03-04 23:58:01.5+09:00", "2021-03-04T23:58:01.500000+09:00"),
        ("It is now 2021-03-04T10:00Z.", "2021-03-04T10:00:00+00:00"),
        ("Be kind.\nDate: 2021-03-04", "2021-03-04"),
        ("We opened on 2021-03-04. Birth date: 2021-03-04.", None),
        ("If today is 2021-03-04, tomorrow is the fifth.", None),
        ("Today is 2021-13-04.", None),
        (f"Today is {datetime.now():%Y-%m-%d}.", None),
    ],
    ids=range(9),
)
def test_what_counts_as_a_stated_date(text, time):
    present = present_of({}, [text])
    assert present.source == ("instructions" if time else "clock")
    assert present.at.isoformat().startswith(time or "")


def test_refusals_have_the_protocols_form(client):
    with pytest.raises(openai.BadRequestError, match=r"messages\.0\.role") as caught:
        client.ask({"role": "boss", "content": "Hi"})
    assert caught.value.type == "invalid_request_error"
    with pytest.raises(openai.BadRequestError, match="no ISO time"):
        client.ask("Hi", **at("soon"))
    with pytest.raises(openai.AuthenticationError) as caught:
        client.ask("Hi", extra_headers={"Authorization": "Bearer wrong"})
    assert caught.value.type == "authentication_error"
    for body, status in ((b"{", 400), (b"\xff\xfe\xfd", 400), (b" " * 2**21, 413)):
        headers = {"Authorization": "Bearer s3cret"}
        response = client.post("/v1/chat/completions", content=body, headers=headers)
        assert (response.status_code, [*response.json()]) == (status, ["error"])


def test_a_turn_costs_one_turn_and_is_counted(client):
    def counts():
        calls = metric(client, "chat_requests_total", by="tracker", verdict="call")
        return metric(client, "tracked_turns_total"), calls

    (tracked, calls), messages = counts(), []
    for said in ("Good morning", "book day=2027-03-05", "book doctor=Lee", "Goodbye"):
        messages += [said, *client.ask(*messages, said).with_results]
    assert counts() == (tracked + 4, calls + 1)
