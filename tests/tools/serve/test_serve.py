"""The server: its answers, its cache and queue, its refusals, and its life cycle."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import dst_cl
from dst_cl import InputError, Schema, SlotSchema, Tracker
from dst_cl_tools.serve.guard import Access
from dst_cl_tools.serve.server import check_exposure, listen
from serving import client_of, metric, model_held, serving, wait_until
from support import DIALOGUES, FIXTURES, MODEL, MODEL_OF_FORMAT_1, ROOT

MANUAL = (ROOT / "docs" / "deploying.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def client():
    with serving() as opened:
        yield opened


def turns_of(dialogue):
    return [{"system": turn.system, "user": turn.user} for turn in dialogue.turns]


def post(client, turns, **rest):
    return client.post("/v1/track", json={"turns": turns, **rest})


def track(client, turns, **rest):
    return post(client, turns, **rest).raise_for_status().json()


def said(*words):
    return [{"user": each} for each in words]


def test_concurrent_answers_equal_predicts(client):
    def talk(dialogue):
        turns = turns_of(dialogue)
        return [track(client, turns[: count + 1])["state"] for count in range(len(turns))]

    with ThreadPoolExecutor(len(DIALOGUES)) as threads:
        states = [state for each in threads.map(talk, DIALOGUES) for state in each]
    assert states == [each.state for each in Tracker.load(MODEL).predict(DIALOGUES)]


def test_an_answer_is_what_a_conversation_gives(client):
    conversation = Tracker.load(MODEL).conversation(["taxi"])
    conversation.feed("Book a taxi seating 3.")
    conversation.set("taxi-time", "noon")
    first = track(client, **conversation.snapshot())
    conversation.feed("To the market.", system="Where should the taxi go?")
    conversation.set("taxi-people", None)
    assert first["changed"] == ["taxi-people", "taxi-time"]
    assert track(client, **conversation.snapshot()) == {
        "state": {"taxi-time": "noon", "taxi-destination": "market"},
        "values": conversation.values,
        "confidence": pytest.approx(conversation.confidence, abs=1e-3),
        "changed": ["taxi-destination", "taxi-people"],
        "truncated": False,
        "function": "taxi",
        "turn_confidence": pytest.approx(conversation.turn_confidence, abs=1e-3),
        "calls": [
            call.to_dict() | {"confidence": pytest.approx(call.confidence, abs=1e-3)}
            for call in conversation.calls
        ],
        "model": client.get("/healthz").json()["model"],
    }


def test_an_answer_says_whether_the_model_cut_the_turn(client):
    turns = said("taxi " * 400)
    assert not track(client, turns)["truncated"]
    with serving(MODEL_OF_FORMAT_1) as cutting:
        assert track(cutting, turns)["truncated"]


@pytest.mark.parametrize(
    ("now", "day"),
    [
        ("2027-03-01T12:00:00", "2027-03-02"),
        ("20270301", "2027-03-02"),
        ("2027-06-30T23:30:00-08:00", "2027-07-01"),
        ("9999-12-31T12:00:00", None),
    ],
)
def test_dates_count_from_each_requests_now(client, monkeypatch, now, day):
    schema = Schema({"hotel-day": SlotSchema(type="date")})
    monkeypatch.setattr(client.engine.model.tracker, "schema", schema)
    answer = track(client, [{"user": "Hello", "set": {"hotel-day": "tomorrow"}}], now=now)
    assert (answer["state"]["hotel-day"], answer["values"].get("hotel-day")) == ("tomorrow", day)


def test_the_cache_tells_edits_and_domains_apart(client):
    opening = {"user": "Book a taxi to the zoo."}
    for people in ("5", "6", None):
        turns = [{**opening, "set": {"taxi-people": people}}, {"user": "Yes, thanks."}]
        assert track(client, turns)["state"].get("taxi-people") == people
    assert track(client, [opening])["state"] == {"taxi-destination": "zoo"}
    assert "taxi-destination" not in track(client, [opening], domains=["hotel"])["state"]


def test_a_turn_costs_one_turn_and_the_cache_is_bounded():
    with serving(cache_turns=8) as client:
        turns = said(*"abcdef")
        answers = [track(client, turns[:count]) for count in range(1, 7)]
        assert track(client, turns) == answers[-1]
        assert metric(client, "tracked_turns_total") == 6
        track(client, said("x", "y", "z" * 700))
        assert metric(client, "cached_turns") == 8
        assert track(client, turns) == answers[-1]
        assert metric(client, "tracked_turns_total") == 6 + 3 + 3


def test_turns_are_batched_a_full_queue_refuses_and_a_failure_stays_alone(monkeypatch, caplog):
    with serving(max_queue=5) as client, ThreadPoolExecutor(5) as threads:
        with model_held(client, monkeypatch) as sizes:
            first = threads.submit(post, client, said("first"))
            wait_until(lambda: sizes)
            words = ("a", "b", "c", "secret poison")
            rest = [threads.submit(post, client, said(each)) for each in words]
            wait_until(lambda: metric(client, "queued_turns") == 5)
            refused = post(client, said("one more"))
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert [each.result().status_code for each in (first, *rest)] == [200] * 4 + [500]
        assert sizes[:2] == [1, 4]
        assert metric(client, "queued_turns") == 0
        assert metric(client, "requests_total", route="/v1/track", status="503") == 1
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 422, "The body"),
        (b"{turns", 422, "not JSON"),
        (b"[]", 422, "The body"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        ({"turns": []}, 422, "one turn or more"),
        ({"turns": [{"system": "Hi"}]}, 422, "turns.0.user: Field required"),
        ({"turns": [{"user": "Hi", "sytem": ""}]}, 422, "turns.0.sytem"),
        ({"turns": said("\ud83d")}, 422, "turns.0.user"),
        ({"turns": said("a", "a" * 10_001)}, 422, "'user' in turn 2 has 10,001 characters"),
        ({"turns": said("a") * 501}, 422, "the limit is 500"),
        ({"turns": [{"user": "a", "set": {"taxi-peple": "2"}}]}, 422, "Did you mean"),
        ({"turns": [{"user": "a", "set": {"taxi-time": {}}}]}, 422, "turns.0.set.taxi-time: "),
        ({"turns": said("a"), "set": {"taxi-people": float("nan")}}, 422, "set.taxi-people: "),
        ({"turns": said("a"), "domains": ["bus"]}, 422, "Unknown domain 'bus'"),
        ({"turns": said("a"), "now": "1803902400"}, 422, "now: "),
        ({"turns": said("a"), "now": "soon"}, 422, "now: Give an ISO time"),
        ({"turns": [{"user": "a", "at": 20270301}]}, 422, "turns.0.at: Give an ISO time"),
        ({"turns": [{"user": "a", "at": "2027-03-01", "zone": "Mars"}]}, 422, "zone 'Mars'"),
        ({"turns": [{"user": "a", "finish": ["taksi"]}]}, 422, "Did you mean"),
        ({"turns": said("a" * 10_000) * 120}, 413, "1,048,576"),
        (iter([b" " * 2**19] * 3), 413, "1,048,576"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_its_cause_and_costs_no_turn(client, body, status, cause):
    tracked = metric(client, "tracked_turns_total")
    response = client.post("/v1/track", content=json.dumps(body) if type(body) is dict else body)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert metric(client, "tracked_turns_total") == tracked


def test_the_schema_and_openapi_describe_the_server(client):
    schema = client.get("/v1/schema").json()
    assert (*schema["slots"],) == Tracker.load(MODEL).slots
    assert schema["slots"]["taxi-time"]["type"] == "string"
    document = client.get("/openapi.json").json()
    paths = {"/v1/track", "/v1/chat/completions", "/v1/schema", "/healthz", "/metrics"}
    assert {*document["paths"]} == paths
    assert "400" in document["paths"]["/v1/track"]["post"]["responses"]
    assert client.head("/healthz").status_code == 200
    assert 'dst_cl_reloads_total{result="failed"} 0.0' in client.get("/metrics").text
    assert document["components"]["schemas"]["Turn"]["required"] == ["user"]


def test_a_token_guards_v1_alone():
    with serving(token="s3cret") as client:
        for given in (b"", b"Bearer wrong", b"Basic s3cret", "Bearer é".encode()):
            assert client.get("/v1/schema", headers={"Authorization": given}).status_code == 401
        assert post(client, said("a")).status_code == 401
        assert {client.get(path).status_code for path in ("/", "/healthz", "/metrics")} == {200}
        client.headers["Authorization"] = "Bearer s3cret"
        assert post(client, said("a")).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.invalid"])
def test_another_address_needs_a_token_or_leave(host, cli, monkeypatch):
    started = []
    monkeypatch.setattr("dst_cl_tools.serve.server.serve", lambda *_, **__: started.append(True))
    monkeypatch.setenv("DST_CL_TOKEN", " ")
    refused = cli("serve", MODEL, "--host", host)
    assert (refused.exit_code, started) == (2, [])
    assert "DST_CL_TOKEN" in refused.stderr
    cli("serve", MODEL, "--host", host, "--insecure")
    monkeypatch.setenv("DST_CL_TOKEN", "s3cret")
    cli("serve", MODEL, "--host", host)
    assert started == [True, True]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_no_token(host):
    assert check_exposure(host, Access()) is None


def test_a_taken_port_is_named(client):
    with pytest.raises(InputError, match=f"port {client.base_url.port}: .* in use"):
        listen("127.0.0.1", client.base_url.port)


def test_a_new_model_is_taken_up_and_a_broken_one_is_not(monkeypatch, caplog):
    def point_at(folder):
        Path("next").symlink_to(folder)
        Path("next").replace("live")

    dst_cl.rename_slots(MODEL, {"taxi-people": "taxi-seats"}, out="v2")
    weights = Path("v2/weights.safetensors").rename("weights")
    turns = [{"user": "Book a taxi.", "set": {"taxi-people": "4"}}]
    point_at(MODEL)
    with serving(Path("live"), watch=0.01) as client, ThreadPoolExecutor(1) as threads:
        with model_held(client, monkeypatch) as sizes:
            begun = threads.submit(track, client, turns)
            wait_until(lambda: sizes)
            old = client.get("/healthz").json()["model"]
            point_at("v2")
            wait_until(lambda: metric(client, "reloads_total", result="failed"))
            assert f"Still serving the model {old}" in caplog.text
            weights.rename("v2/weights.safetensors")
            wait_until(lambda: client.get("/healthz").json()["model"] != old)
        assert (begun.result()["model"], begun.result()["state"]["taxi-people"]) == (old, "4")
        assert track(client, turns)["state"]["taxi-seats"] == "4"


@contextmanager
def process_serving(model, port):
    command = [sys.executable, "-m", "dst_cl", "serve", model, "--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, "--device", "cpu"], **pipes) as process:
        try:
            with client_of(re.findall(r"127.0.0.1:(\d+)", process.stdout.readline())[0]) as client:
                yield process, client
        finally:
            process.kill()


def test_a_killed_server_and_a_second_one_go_on_with_the_same_answers():
    model, turns = FIXTURES / "trade", turns_of(DIALOGUES[2])  # It starts without transformers.
    turns[0]["set"] = {"hotel-day": "Monday"}
    with process_serving(model, 0) as (process, client):
        unbroken = [track(client, turns[:count]) for count in (1, 2, 3, 4)]
        process.kill()
    assert unbroken[-1]["state"]["hotel-day"] == "Monday"
    with serving(model) as second:
        assert [track(second, turns[:count]) for count in (3, 4)] == unbroken[2:]

    with process_serving(model, client.base_url.port) as (process, client):
        assert [track(client, turns[:count]) for count in (3, 4)] == unbroken[2:]
        with ThreadPoolExecutor(1) as threads:
            long = threads.submit(post, client, said("a taxi") * 60)
            wait_until(lambda: metric(client, "tracked_turns_total") > 10)
            process.terminate()
            assert long.result().status_code == 200
        assert (process.wait(60), process.stdout.read()) == (0, "")


def test_the_manuals_examples_run(client, capsys, cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    manual = MANUAL.replace("127.0.0.1:8000", f"127.0.0.1:{client.base_url.port}")
    shutil.copytree(MODEL, "v2")
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(block, {})
    state = {"taxi-destination": "market", "taxi-people": "4"}
    posted, resumed = capsys.readouterr().out.splitlines()
    assert (posted, resumed) == (f"{state} ['taxi-destination']", f"{state}")

    commands = re.findall(r"^dst-cl (slots .*)", manual, re.MULTILINE)
    assert [cli(*each.split()).exit_code for each in commands] == [0, 0, 0]
    if not shutil.which("curl"):
        pytest.skip("No curl")
    (curl,) = re.findall(r"^curl .*", manual, re.MULTILINE)
    answer = subprocess.run(curl, shell=True, capture_output=True, check=True).stdout
    assert json.loads(answer)["state"] == {"taxi-destination": "zoo"}
