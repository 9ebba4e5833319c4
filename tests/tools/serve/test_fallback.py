"""Handing over to a mock on loopback: its answers, its failures, the shadow and the recording."""

import json
import socket
import stat
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai
import pytest

import dst_cl
from clinic import TOOLS, called, chatting, user
from dst_cl_tools.serve.chat.fallback import endpoint_of
from serving import metric, posted, wait_until
from support import FIXTURES

KEY = "sk-the-fallbacks-key"
READY, ARGUMENTS = "book day=2027-03-05 doctor=Lee", {"day": "2027-03-05", "doctor": "Lee"}
HEAD = {"id": "theirs", "created": 1, "model": "gpt"}
DONE = b"data: [DONE]\n\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self)
        self.close_connection = True
        with suppress(OSError):
            self.server.behave(self)

    def log_message(self, *_):
        pass

    def send(self, status, *pieces, ends=True, **headers):
        self.send_response(status)
        for name, value in {
            "Transfer-Encoding": "chunked",
            "Connection": "close",
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        for piece in pieces + (b"",) * ends:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def wait_for_hang_up(self):
        self.connection.settimeout(60)
        self.server.hung_up = self.connection.recv(1) == b""


def chunk(delta, reason=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
    data = {**HEAD, "object": "chat.completion.chunk", "choices": choices}
    return f"data: {json.dumps(data, ensure_ascii=False)}\r\n\r\n".encode()


def answering(text=None, reason="stop", **arguments):
    """It streams if it is asked to, in pieces that end anywhere."""
    message = (
        called("book", **arguments)[0] if arguments else {"role": "assistant", "content": text}
    )

    def behave(handler):
        if not json.loads(handler.body).get("stream"):
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            whole = {**HEAD, "object": "chat.completion", "choices": choices}
            return handler.send(200, json.dumps(whole).encode(), Set_Cookie="a=b")
        deltas = [{"role": "assistant", "content": text}]
        for call in message.get("tool_calls", ()):
            spelled = call["function"]["arguments"]
            first = {**call, "index": 0, "function": {"name": "book", "arguments": spelled[:9]}}
            rest = {"index": 0, "function": {"arguments": spelled[9:]}}
            deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
        events = b": wait\n\n" + b"".join(map(chunk, deltas)) + chunk({}, reason) + DONE
        return handler.send(200, *(events[n : n + 37] for n in range(0, len(events), 37)))

    return behave


@pytest.fixture(scope="module")
def listening():
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        pytest.MonkeyPatch.context() as m,
    ):
        m.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        server.options = {"fallback": address, "fallback_key": KEY}
        yield server
        server.shutdown()


@pytest.fixture
def mock(listening):
    listening.requests, listening.hung_up, listening.behave = (
        [],
        False,
        answering("Hello\u2028東京"),
    )
    return listening


@pytest.fixture(scope="module")
def client(clinic_model, listening, tmp_path_factory):
    log = tmp_path_factory.mktemp("recorded") / "log.jsonl"
    with chatting(clinic_model, record=log, **listening.options) as opened:
        opened.recorded = log.read_text
        yield opened


@pytest.mark.parametrize("stream", [False, True])
def test_only_what_the_tracker_does_not_call_goes_on(client, mock, stream):
    own = client.ask(READY, stream=stream)
    assert (own.by, own.calls, mock.requests) == ("tracker", [("book", ARGUMENTS)], [])
    for messages in (["Hi"], ["book"], [f"{READY} ~0.5"], [READY, *own.with_results]):
        reply = client.ask(*messages, stream=stream)
        assert (reply.by, reply.text, reply.whole.id) == ("fallback", "Hello\u2028東京", "theirs")
    mock.behave = answering(**ARGUMENTS)
    assert client.ask("Lee on the fifth", stream=stream).calls == [("book", ARGUMENTS)]


def test_it_goes_as_it_came_with_the_servers_key_alone(client, mock):
    body = b'{ "messages":[{"role":"user","content":"\\ud83d","name":"x"}], "seed":1.10 }'
    headers = {"Authorization": "Bearer mine", "Cookie": "mine", "OpenAI-Project": "mine"}
    for _ in range(2):
        response = client.post("/v1/chat/completions", content=body, headers=headers)
    sent = mock.requests[-1]
    assert (sent.path, sent.body) == ("/v1/chat/completions", body)
    assert sent.headers["Authorization"] == f"Bearer {KEY}"
    assert "mine" not in str(sent.headers)
    assert "Cookie" not in sent.headers
    assert (response.status_code, response.headers.get("Set-Cookie")) == (200, None)


def refusing(status, message="Slow down", **headers):
    error = json.dumps({"error": {"message": message, "code": "theirs"}}).encode()
    return lambda handler: handler.send(status, error, **headers)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("behave", "status", "cause"),
    [
        (refusing(429, Retry_After="7"), 429, "Slow down"),
        (refusing(400, f"Bad {KEY}"), 400, r"Bad \[key\]"),
        (refusing(401, f"Wrong key {KEY[:9]}"), 502, "Check DST_CL_FALLBACK_KEY"),
        (lambda handler: handler.send(503, b"<html>"), 503, "status 503"),
        (lambda handler: handler.send(307, Location="/elsewhere"), 502, "status 307"),
        (lambda _: None, 502, "broke off"),
    ],
)
def test_a_failure_is_an_error_of_the_protocol(client, mock, stream, behave, status, cause):
    mock.behave, recorded = behave, client.recorded()
    with pytest.raises(openai.APIStatusError, match=cause) as caught:
        client.ask(f"{READY} ~0.5", stream=stream)
    response = caught.value.response
    assert (response.status_code, response.headers["X-DST-CL-Answered-By"]) == (status, "fallback")
    assert response.headers.get("Retry-After") == ("7" if status == 429 else None)
    assert KEY[:9] not in response.text
    assert (len(mock.requests), client.recorded()) == (1, recorded)


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"choices": []}', b'{"choices": [{}]}'])
def test_an_answer_that_is_no_completion_is_an_error(client, mock, body):
    mock.behave = lambda handler: handler.send(200, body)
    with pytest.raises(openai.InternalServerError, match="no chat completion"):
        client.ask("Hi")


BEGUN = chunk({"role": "assistant", "content": "Hel"})


@pytest.mark.parametrize(
    ("pieces", "ends", "cause"),
    [
        ((BEGUN, BEGUN[:30]), False, "broke off"),
        ((BEGUN,), True, "broke off"),
        ((DONE,), True, "broke off"),
        ((BEGUN, b"data: {oops\n\n", DONE), True, "no chat completion"),
        ((BEGUN, b'data: {"error": {"message": "Overloaded"}}\n\n'), True, "Overloaded"),
    ],
)
def test_a_broken_stream_ends_in_an_error(client, mock, pieces, ends, cause):
    mock.behave, recorded = lambda h: h.send(200, *pieces, ends=ends), client.recorded()
    with pytest.raises(openai.APIError, match=cause):
        client.ask("Hi", stream=True)
    assert client.recorded() == recorded


def stalling(handler):
    if json.loads(handler.body).get("stream"):
        handler.send(200, BEGUN, ends=False)
    handler.wait_for_hang_up()


def test_a_silent_or_absent_fallback_is_an_error(clinic_model, mock):
    mock.behave = stalling
    with chatting(clinic_model, fallback_timeout=0.1, **mock.options) as client:
        for stream in (False, True):
            with pytest.raises(openai.APIError, match=r"silent for 0\.1 s"):
                client.ask("Hi", stream=stream)
        assert metric(client, "fallback_failures_total", result="timeout") == 2
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with chatting(clinic_model, fallback=address) as client:
            with pytest.raises(openai.InternalServerError, match="could not be reached"):
                client.ask("Hi")
            assert client.ask(READY).by == "tracker"


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_ends_the_fallbacks_work(client, mock, stream, caplog):
    mock.behave, recorded = stalling, client.recorded()
    with posted(
        client, "/v1/chat/completions", {"messages": [user("Hi")], "stream": stream}
    ) as own:
        wait_until(lambda: mock.requests)
        while stream and b"Hel" not in own.recv(4096):  # Events are relayed as they come.
            pass
    wait_until(lambda: mock.hung_up)
    assert (client.recorded(), caplog.text) == (recorded, "")


def test_a_turn_that_the_tracker_fails_on_goes_on(client, mock):
    assert client.ask("book ~crash").verdict == "unavailable"


def test_the_shadow_sends_all_on_and_counts(clinic_model, mock):
    with chatting(clinic_model, shadow=True, **mock.options) as client:
        for behave in (answering(**ARGUMENTS), answering(day="2027-03-06"), answering("No")):
            mock.behave = behave
            assert {client.ask(READY, stream=each).by for each in (False, True)} == {"fallback"}
        client.ask("Hi")
        results = ("agreed", "disagreed", "handed_over")
        assert [metric(client, "shadow_total", result=each) for each in results] == [2, 4, 1]
    assert not [*Path().iterdir()]


def test_a_recording_is_private_holds_no_key_and_is_learned(clinic_model, mock, registry):
    log = Path("log.jsonl")
    log.touch(0o644)
    instructions = {"role": "system", "content": f"Keep {KEY} and the-clients-token secret."}
    with chatting(clinic_model, record=log, **mock.options) as client:
        messages = [instructions, "hours", *client.ask("hours").with_results]
        for doctor, stream in (("Lee", False), ("Kim", True)):
            mock.behave = answering(doctor=doctor)
            messages.append(f"I want to see {doctor}")
            messages += client.ask(*messages, stream=stream).with_results
        mock.behave = answering("It is", reason="length")
        client.ask("This answer is cut off")
        mock.behave = answering("Sorry.")
        client.ask("x" * 10_001)
        client.ask({"role": "assistant", "tool_calls": [{"id": "nameless"}]}, "Hi")
        assert metric(client, "recorded_total", result="unreadable") == 2
        assert stat.S_IMODE(log.stat().st_mode) == 0o600
        log.rename("first.jsonl")
        client.ask("Tell me a joke")
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    text = Path("first.jsonl").read_text() + log.read_text()
    assert "Keep [key] and [key] secret." in text
    assert KEY not in text

    log.write_text(text)
    first, second, joke = dst_cl.read_dialogues(log)
    assert [turn.values for turn in first.turns] == [{}, {"book-doctor": "Lee"}]
    assert [turn.function for turn in second.turns] == ["", "", "book"]
    assert [turn.finished for turn in second.turns] == [(), ("hours",), ("book",)]
    assert second.turns[-1].values == {"book-doctor": "Kim"}
    assert joke.turns[0].user == "Tell me a joke"
    Path("tools.json").write_text(json.dumps(TOOLS))
    options = {"schema": "tools.json", "registry": registry, "progress": False}
    dst_cl.learn(log, backbone="toy", out="v2", epochs=1, **options)
    assert "Kim" in dst_cl.Tracker.load("v2", registry=registry).backbone.values["book-doctor"]


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/d/chat/completions?api-version=1", "/d/chat/completions?api-version=1"),
    ],
)
def test_a_fallback_is_a_base_url_or_a_full_one(given, path):
    assert endpoint_of(f"http://127.0.0.1:1{given}") == f"http://127.0.0.1:1{path}"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shadow"], "--shadow needs --fallback"),
        (["--record", "log"], "--record needs --fallback"),
        (["--fallback", "localhost"], "needs a URL"),
        (["--fallback", "http://127.0.0.1:1", "--record", "no/log"], "Cannot record to no/log"),
    ],
)
def test_bad_flags_are_named(cli, flags, cause):
    result = cli("serve", FIXTURES / "trade", "--port", 0, "--threads", 1, *flags)
    assert (result.exit_code, cause in result.stderr) == (2, True)
