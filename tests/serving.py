"""A real server on loopback, in a thread of the test's own process."""

import threading
from contextlib import contextmanager

import httpx
import uvicorn

from dst_cl_tools.serve.app import create_app
from dst_cl_tools.serve.engine import Engine
from dst_cl_tools.serve.limits import Limits
from dst_cl_tools.serve.models import ModelFolder
from dst_cl_tools.serve.server import listen
from support import MODEL


@contextmanager
def serving(model=MODEL, token="", watch=0, **limits):
    """Gives a client, whose `engine` is the server's."""
    engine = Engine(ModelFolder(model, "cpu"), Limits(**limits))
    server = uvicorn.Server(uvicorn.Config(create_app(engine, token, watch), log_config=None))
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
