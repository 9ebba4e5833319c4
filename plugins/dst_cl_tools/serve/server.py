"""Listening, and stopping cleanly."""

import logging
import signal
import socket
import sys
from pathlib import Path

import torch
import uvicorn

from dst_cl import InputError
from dst_cl_tools.serve.app import create_app
from dst_cl_tools.serve.engine import Engine
from dst_cl_tools.serve.guard import Access, is_loopback
from dst_cl_tools.serve.limits import ChatSettings, Limits
from dst_cl_tools.serve.models import ModelFolder

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_TO_FINISH = 25
"""Less than the 30 after which Kubernetes kills a process."""
_SECONDS_KEPT_ALIVE = 75
"""More than the 60 for which load balancers usually reuse an idle connection."""


def serve(
    model: Path,
    *,
    host: str,
    port: int,
    access: Access,
    device: str,
    threads: int | None,
    watch: bool,
    limits: Limits,
    chat: ChatSettings,
) -> None:
    # Uvicorn finishes its requests and then raises the signal again, which lands here.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # One core is left to the event loop, since PyTorch's threads wait for each other.
    torch.set_num_threads(threads or max(torch.get_num_threads() - 1, 1))
    engine = Engine(ModelFolder(model, device), limits)
    config = uvicorn.Config(
        create_app(engine, access, chat, _SECONDS_BETWEEN_LOOKS * watch),
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=_SECONDS_KEPT_ALIVE,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    with listen(host, port) as listener:
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logger.info("Serving the model %s at http://%s", engine.model.digest, address)
        uvicorn.Server(config).run([listener])


def check_exposure(host: str, access: Access) -> None:
    if not (access.token or access.insecure or is_loopback(host)):
        raise InputError(
            f"Other machines may reach '{host}'. Set DST_CL_TOKEN to a secret that clients must "
            "send, or pass --insecure if something else guards the server."
        )


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    # Connections inherit this. Without it, each answer's body would wait 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
