"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from attrs import asdict
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from dst_cl import InputError, __version__, domain_of
from dst_cl_tools.serve.chat.protocol import ChatProblem, ChatRequest
from dst_cl_tools.serve.chat.proxy import Proxy
from dst_cl_tools.serve.engine import Engine
from dst_cl_tools.serve.guard import Access, Guard
from dst_cl_tools.serve.limits import ChatSettings
from dst_cl_tools.serve.messages import Answer, Health, Problem, Slots, Transcript
from dst_cl_tools.serve.refusals import CHAT_ROUTE, RefusalError
from dst_cl_tools.serve.replay import Replay

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body cannot be decoded.",
        401: "The token is missing or wrong.",
        403: "The server has no token, and the request is from a foreign page or for another host.",
        413: "The body is too large.",
        422: "The body is no conversation, has too many turns, or names something unknown.",
        500: "The model failed.",
        503: "The queue is full.",
    }.items()
}
_CHAT_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A chat completion, or its chunks. X-DST-CL-Answered-By says whose it is.",
        "content": {"application/json": {}, "text/event-stream": {}},
    },
    "default": {"model": ChatProblem, "description": "A refusal, or the fallback's failure."},
}


def create_app(
    engine: Engine, access: Access, chat: ChatSettings, watch_seconds: float = 0
) -> FastAPI:
    """With `watch_seconds`, it looks that often for a new model in the engine's folder."""
    proxy = Proxy(engine, chat)

    async def watch() -> None:
        while watch_seconds:
            await asyncio.sleep(watch_seconds)
            await engine.reload()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(engine.run()), asyncio.create_task(watch())]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await proxy.close()

    # FastAPI's own pages of documentation would load scripts from the internet.
    app = FastAPI(
        title="dst-cl", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(Guard, access, engine.limits.max_body, engine.metrics)
    for kind in (RequestValidationError, InputError, RefusalError, HTTPException):
        app.add_exception_handler(kind, _refusal)
    # The guard checks the token before a body is read. This only declares it to OpenAPI.
    declared = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    app.include_router(_version_1(engine, proxy), prefix="/v1", dependencies=declared)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", operation_id="health")
    async def health() -> Health:
        """Whether the server is up. It answers only once its model is loaded and warm."""
        return Health(model=engine.model.digest)

    @app.get("/metrics", operation_id="metrics", response_class=Response)
    async def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _version_1(engine: Engine, proxy: Proxy) -> APIRouter:
    router = APIRouter()

    @router.post("/track", operation_id="track", responses=_REFUSALS)
    async def track(transcript: Transcript) -> Answer:
        """The state and the calls after the last turn of a conversation."""
        return await engine.track(engine.model, transcript, Replay.answer)

    @router.post(
        "/chat/completions", operation_id="chat", responses=_CHAT_RESPONSES, response_class=Response
    )
    async def chat(chat: ChatRequest, request: Request) -> Response:
        """OpenAI's protocol. The tracker makes the calls that are ready and sure."""
        return await proxy.answer(chat, await request.body(), request.headers)

    @router.get("/schema", operation_id="schema", responses={n: _REFUSALS[n] for n in (401, 403)})
    async def schema() -> Slots:
        """The slots and the functions that the model tracks."""
        model = engine.model
        known, slots = model.tracker.schema, model.tracker.slots
        domains = (*map(domain_of, slots), *known.functions)
        return Slots(
            slots={slot: asdict(known.slot(slot)) for slot in slots},
            domains={name: known.domains.get(name, "") for name in domains},
            functions=dict(model.functions),
            model=model.digest,
        )

    return router


async def _refusal(request: Request, error: Exception) -> Response:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    bad_input = 400 if path == CHAT_ROUTE else 422
    if isinstance(error, RequestValidationError):
        error = RefusalError(bad_input, _first_fault(error))
    elif isinstance(error, HTTPException):
        error = RefusalError(error.status_code, error.detail, error.headers)
    refusal = error if isinstance(error, RefusalError) else RefusalError(bad_input, str(error))
    return refusal.response(path)


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']} at character {fault['loc'][1]}."
    # After a slot's name, pydantic goes on to name each type that it tried.
    steps = fault["loc"][1 : 3 if fault["loc"][1:2] == ("set",) else 5]
    if fault["type"] == "string_too_long":  # This is the fault that a person at the page can make.
        text = f"'{steps[-1]}'" + (f" in turn {steps[1] + 1}" if steps[0] == "turns" else "")
        length, limit = len(fault["input"]), fault["ctx"]["max_length"]
        return f"The text of {text} has {length:,} characters, and the limit is {limit:,}."
    return f"{'.'.join(map(str, steps)) or 'The body'}: {fault['msg']}."
