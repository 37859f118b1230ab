"""What the routes share."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import APIRouter, Body, Depends, Request
from fastapi.openapi.models import Example
from fastapi.security import HTTPBearer

from tuner.server.schemas import Problem
from tuner.server.service import Service
from tuner.store.folder import JobFolder

REFUSALS = {
    401: "The token is missing or wrong",
    404: "There is no such job",
    409: "The name is taken, or the job's state does not allow this",
    413: "The body is too large",
    422: "An option or the data is wrong",
    429: "The queue is full",
}

Result = TypeVar("Result")


async def _service(request: Request) -> Service:
    return request.app.state.service


Current = Annotated[Service, Depends(_service)]


def _job(name: str, service: Current) -> JobFolder:
    return service.workspace.job(name)


def _scratch(service: Current) -> Iterator[Path]:
    with service.scratch() as folder:
        yield Path(folder)


Job = Annotated[JobFolder, Depends(_job)]
Scratch = Annotated[Path, Depends(_scratch)]


async def patiently(request: Request, work: Callable[..., Result], *arguments: Any) -> Result:
    """Requests that may take minutes have threads of their own, so polling always finds one."""
    return await to_thread.run_sync(work, *arguments, limiter=request.app.state.slow_threads)


def documented_router(tag: str) -> APIRouter:
    """The gate checks the token. The dependency here only tells OpenAPI about it."""
    return APIRouter(
        tags=[tag],
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={code: {"model": Problem, "description": why} for code, why in REFUSALS.items()},
    )


def examples(bodies: dict[str, dict[str, Any]]) -> Any:
    """By their titles. Without any, /docs fills every field with a value that nobody means."""
    return Body(openapi_examples={title: Example(value=body) for title, body in bodies.items()})


def content(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {} for media_type in media_types}}}
