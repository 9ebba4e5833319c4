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

from dst_cl import InputError, __version__, domain_of
from dst_cl_tools.serve.engine import BusyError, Engine, ModelError
from dst_cl_tools.serve.guard import Guard, problem
from dst_cl_tools.serve.messages import Answer, Health, Problem, Slots, Transcript

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        413: "The body is too large.",
        422: "The body is no conversation, has too many turns, or names an unknown slot or domain.",
        503: "The queue is full.",
    }.items()
}


def create_app(engine: Engine, token: str = "", watch_seconds: float = 0) -> FastAPI:
    """With `watch_seconds`, it looks that often for a new model in the engine's folder."""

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

    # FastAPI's own pages of documentation would load scripts from the internet.
    app = FastAPI(
        title="dst-cl", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(Guard, token, engine.limits.max_body, engine.metrics)
    for kind in (RequestValidationError, InputError, BusyError, ModelError):
        app.add_exception_handler(kind, _refusal)
    # The guard checks the token before a body is read. This only declares it to OpenAPI.
    declared = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(_version_1(engine), prefix="/v1", dependencies=declared)

    @app.get("/healthz", operation_id="health")
    async def health() -> Health:
        """Whether the server is up. It answers only once its model is loaded."""
        return Health(model=engine.model.digest)

    @app.get("/metrics", operation_id="metrics", response_class=Response)
    async def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _version_1(engine: Engine) -> APIRouter:
    router = APIRouter()

    @router.post("/track", operation_id="track", responses=_REFUSALS)
    async def track(transcript: Transcript) -> Answer:
        """The state after the last turn of a conversation."""
        return await engine.track(transcript)

    @router.get("/schema", operation_id="schema", responses={401: _REFUSALS[401]})
    async def schema() -> Slots:
        """The slots that the model tracks."""
        model = engine.model
        known, slots = model.tracker.schema, model.tracker.slots
        return Slots(
            slots={slot: asdict(known.slot(slot)) for slot in slots},
            domains={name: known.domains.get(name, "") for name in map(domain_of, slots)},
            model=model.digest,
        )

    return router


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return problem(422, _first_fault(error))
    if isinstance(error, BusyError):
        return problem(503, str(error), {"Retry-After": "1"})
    return problem(422 if isinstance(error, InputError) else 500, str(error))


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']} at character {fault['loc'][1]}."
    # After a slot's name, pydantic goes on to name each type that it tried.
    steps = fault["loc"][1 : 3 if fault["loc"][1:2] == ("set",) else 5]
    return f"{'.'.join(map(str, steps)) or 'The body'}: {fault['msg']}."
