"""`dst-cl serve`."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from dst_cl import InputError
from dst_cl_tools.commands import options
from dst_cl_tools.serve.limits import ChatSettings, Limits


def _limit(
    flag: str, meaning: str, least: int = 1
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    default = getattr(Limits(), flag.removeprefix("--").replace("-", "_"))
    return click.option(
        flag, type=click.IntRange(least), default=default, show_default=True, help=meaning
    )


@click.command()
@click.argument("model")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--insecure", is_flag=True, help="Answer beyond loopback without a token.")
@click.option(
    "--watch/--no-watch", default=True, help="Whether to take up a new model that appears at MODEL."
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=ChatSettings().min_confidence,
    show_default=True,
    help="How sure the tracker must be to make a call in a chat.",
)
@click.option("--fallback", metavar="URL", help="The chat endpoint that gets all other turns.")
@click.option(
    "--fallback-timeout",
    type=click.FloatRange(0, min_open=True),
    default=ChatSettings().fallback_timeout,
    show_default=True,
    help="Seconds for which it may be silent.",
)
@click.option("--shadow", is_flag=True, help="Send it every turn, and count the agreements.")
@click.option("--record", metavar="FILE", help="Append its exchanges to this chat log.")
@_limit("--max-body", "Bytes in a request. More get a 413.")
@_limit("--max-turns", "Turns in a conversation. More get a 422.")
@_limit("--max-queue", "Turns that may wait. More get a 503.")
@_limit("--max-batch", "Turns in one pass of the model.")
@_limit("--cache-turns", "Turns in the cache of prefixes.", least=0)
@click.option("--threads", type=click.IntRange(1), help="By default, all cores but one.")
@options.device
def serve(
    model: str,
    host: str,
    port: int,
    insecure: bool,
    watch: bool,
    min_confidence: float,
    fallback: str | None,
    fallback_timeout: float,
    shadow: bool,
    record: str | None,
    threads: int | None,
    device: str | None,
    **limits: int,
) -> None:
    """Track conversations over HTTP, make calls in chats, and talk to the model on a page.

    If DST_CL_TOKEN is set, /v1 needs it as a bearer token. DST_CL_FALLBACK_KEY is the fallback's.
    """
    if (shadow or record is not None) and fallback is None:
        raise InputError(f"{'--shadow' if shadow else '--record'} needs --fallback.")
    try:
        from dst_cl_tools.serve import guard, server
    except ModuleNotFoundError as error:
        raise InputError(f"Serving needs {error.name}. Install dst-cl[serve].") from error

    access = guard.Access(os.environ.get("DST_CL_TOKEN", "").strip(), insecure)
    server.check_exposure(host, access)
    chat = ChatSettings(
        min_confidence=min_confidence,
        fallback=fallback,
        fallback_key=os.environ.get("DST_CL_FALLBACK_KEY", "").strip(),
        fallback_timeout=fallback_timeout,
        shadow=shadow,
        record=None if record is None else Path(record).expanduser(),
    )
    # The program prints warnings already. Scripts read the address from standard output.
    news = logging.StreamHandler(sys.stdout)
    news.addFilter(lambda record: record.levelno == logging.INFO)
    logger = logging.getLogger("dst_cl_tools.serve")
    logger.addHandler(news)
    logger.setLevel(logging.INFO)
    try:
        server.serve(
            Path(model).expanduser(),
            host=host,
            port=port,
            access=access,
            device=device or "auto",
            threads=threads,
            watch=watch,
            limits=Limits(**limits),
            chat=chat,
        )
    finally:
        logger.removeHandler(news)
