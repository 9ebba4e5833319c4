"""Who may use the server, and that no client can hold up the others."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from clinic import Spelled, registry
from dst_cl_tools.serve.models import ModelFolder
from serving import metric, model_held, posted, serving, wait_until

TURN = {"turns": [{"user": "Hi"}]}


@pytest.fixture(scope="module")
def client(clinic_model):
    with serving(clinic_model, registry=registry()) as opened:
        yield opened


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "application/x-www-form-urlencoded"}, 200),
        ({"Content-Type": "text/plain"}, 200),
        ({"Host": "LocalHost:1"}, 200),
        ({"Host": "[::1]:1", "Origin": "http://[::1]:1"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://foreign.example", "Content-Type": "text/plain"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "foreign.example", "Origin": "http://foreign.example"}, 403),
        ({"Host": "127.0.0.1.foreign.example"}, 403),
    ],
)
def test_no_foreign_page_may_post(client, headers, status):
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    for path, body in (("/v1/track", TURN), ("/v1/chat/completions", chat)):
        assert client.post(path, json=body, headers=headers).status_code == status


def test_another_name_needs_a_token_or_leave(client, clinic_model):
    named = {"Host": "tracker.example", "Authorization": "Bearer s3cret"}
    assert client.get("/v1/schema", headers=named).status_code == 403
    with serving(clinic_model, token="s3cret", registry=registry()) as guarded:
        assert guarded.post("/v1/track", json=TURN, headers=named).status_code == 200
    with serving(clinic_model, insecure=True, registry=registry()) as open_:
        assert open_.post("/v1/track", json=TURN, headers=named).status_code == 200
        foreign = named | {"Origin": "https://foreign.example"}
        assert open_.post("/v1/track", json=TURN, headers=foreign).status_code == 403


def history(name, turns=500, padding=0):
    return {"turns": [{"user": f"{name} {n}" + " " * padding} for n in range(turns)]}


def test_work_ends_when_its_client_leaves_and_what_was_done_is_kept(client, monkeypatch):
    tracked, reused = (metric(client, f"{name}_turns_total") for name in ("tracked", "reused"))
    with model_held(client, monkeypatch) as sizes, ExitStack() as clients:
        for name in "abcde":
            clients.enter_context(posted(client, "/v1/track", history(name)))
            wait_until(lambda: sizes)
        wait_until(lambda: metric(client, "queued_turns") == 5 * 32)
        clients.close()
        wait_until(lambda: metric(client, "queued_turns") == 0)
    assert client.post("/v1/track", json=history("f", 3)).status_code == 200
    assert metric(client, "tracked_turns_total") == tracked + 1 + 3
    assert metric(client, "requests_total", route="/v1/track", status="499") == 5
    client.post("/v1/track", json=history("a", 2))
    assert metric(client, "reused_turns_total") == reused + 1


def test_long_requests_neither_fill_the_queue_nor_go_before_a_short_one(client, monkeypatch):
    with ExitStack() as clients, ThreadPoolExecutor(1) as threads:
        order, backbone = [], client.engine.model.tracker.backbone
        usual = backbone._read
        monkeypatch.setattr(backbone, "_read", lambda *a: order.append(a[1].user) or usual(*a))
        with model_held(client, monkeypatch) as sizes:
            for name in "ghijklmn":
                clients.enter_context(posted(client, "/v1/track", history(name, 100, 9900)))
                clients.enter_context(posted(client, "/v1/track", history(name.upper())))
                wait_until(lambda: sizes)
            wait_until(lambda: metric(client, "queued_turns") == 16 * 32)
            short = threads.submit(client.post, "/v1/track", json=history("short", 1))
            wait_until(lambda: metric(client, "queued_turns") == 16 * 32 + 1)
        assert short.result().status_code == 200
    assert order.index("short 0") == sizes[0]
    assert max(sizes) <= 9  # A pass has room for one very long turn.
    wait_until(lambda: metric(client, "queued_turns") == 0)


def test_every_function_has_been_read_before_the_server_is_ready(clinic_model, monkeypatch):
    heard, usual = [], Spelled.start
    monkeypatch.setattr(Spelled, "start", lambda *a: heard.append(a[1].domains) or usual(*a))
    ModelFolder(clinic_model, "cpu", registry()).load(0)
    assert {*heard} == {None, ("book",), ("send_letter",), ("hours",)}
