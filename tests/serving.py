"""A real server on loopback, in a thread of the test's own process."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from dst_cl_tools.serve.app import create_app
from dst_cl_tools.serve.engine import Engine
from dst_cl_tools.serve.guard import Access
from dst_cl_tools.serve.limits import ChatSettings, Limits
from dst_cl_tools.serve.models import ModelFolder
from dst_cl_tools.serve.server import listen
from support import MODEL


@contextmanager
def serving(model=MODEL, token="", watch=0, insecure=False, chat=None, registry=None, **limits):
    """Gives a client, whose `engine` is the server's."""
    engine = Engine(ModelFolder(model, "cpu", registry), Limits(**limits))
    app = create_app(engine, Access(token, insecure), ChatSettings(**chat or {}), watch)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with listen("127.0.0.1", 0) as listener, client_of(listener.getsockname()[1]) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        client.engine = engine
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


def client_of(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if (s.name, s.labels) == (f"dst_cl_{name}", labels))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def model_held(client, monkeypatch):
    """The model starts no batch until the block ends. Gives the size of each batch."""
    backbone, released, sizes = client.engine.model.tracker.backbone, threading.Event(), []
    usual = backbone.track

    def held(carried, exchanges):
        sizes.append(len(carried))
        released.wait(60)
        if any("poison" in each.user for each in exchanges):
            raise ValueError(exchanges[-1].user)
        return usual(carried, exchanges)

    monkeypatch.setattr(backbone, "track", held)
    try:
        yield sizes
    finally:
        released.set()


def posted(client, path, document):
    """The socket of a client that has posted, and that leaves when it is closed."""
    body = json.dumps(document)
    own = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    own.sendall((head + body).encode())
    return own
