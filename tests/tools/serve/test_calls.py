"""What `/v1/track` says of calls, and how it takes times and finished calls."""

import pytest

from clinic import registry
from serving import metric, serving


@pytest.fixture(scope="module")
def client(clinic_model):
    with serving(clinic_model, registry=registry()) as opened:
        yield opened


def track(client, turns, **rest):
    return client.post("/v1/track", json={"turns": turns, **rest}).raise_for_status().json()


def test_a_call_is_open_ready_and_done_and_the_next_starts_empty(client):
    first, second = {"user": "book day=2027-03-05 ~0.8"}, {"user": "book doctor=Lee"}
    answer = track(client, [first])
    call = {"name": "book", "arguments": {"day": "2027-03-05"}, "missing": ["doctor"]}
    assert (answer["function"], answer["turn_confidence"]) == ("book", 0.8)
    assert answer["calls"] == [call | {"status": "open", "confidence": 0.8}]

    def statuses(*turns):
        return [call["status"] for call in track(client, turns)["calls"]]

    third, finished = {"user": "book doctor=Kim"}, second | {"finish": ["book"]}
    assert statuses(first, second, third) == ["ready"]
    assert statuses(first, finished) == ["done"]
    assert statuses(first, finished, third) == ["done", "open"]
    assert track(client, [first, {"user": "Nice day"}])["function"] is None


def test_each_turn_has_its_own_time_which_the_cache_ignores(client):
    tracked = metric(client, "tracked_turns_total")
    for day in (4, 14):
        turns = [{"user": "book day=tomorrow", "at": f"2027-03-{day:02}T20:00Z"}, {"user": "Hm"}]
        for zone, later in ((None, 1), ("Asia/Tokyo", 2)):
            answer = track(client, [turns[0] | {"zone": zone}, turns[1]], now="2027-06-01T12:00")
            assert answer["calls"][0]["arguments"] == {"day": f"2027-03-{day + later:02}"}
    assert metric(client, "tracked_turns_total") == tracked + 2


def test_a_snapshot_is_a_request(client):
    talk = client.engine.model.tracker.conversation(now="2027-03-01T12:00")
    talk.set("book-day", "tomorrow")
    talk.feed("book doctor=Lee & send_letter to.zipCode=01234", at="2027-03-09T12:00+09:00")
    talk.finish("send-letter")
    talk.finish("book")
    talk.set("book-people", 2)
    talk.feed("book doctor=Kim")
    answer = track(client, **talk.snapshot())
    assert answer["calls"] == [call.to_dict() for call in talk.calls]
    assert (answer["values"], len(answer["calls"])) == (talk.values, 3)
