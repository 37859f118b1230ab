"""Turns errors into responses: a status, and one message that shows no path of the server."""

import re
import sqlite3
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tuner.errors import ConflictError, InputError, TunerError, UnknownJobError
from tuner.server.schemas import FIELDS
from tuner.spec import describe
from tuner.store.folder import Workspace
from tuner.system.files import is_disk_full

RETRY_SECONDS = 30
OUR_CLIENT = "tuner/"  # the User-Agent of the command line, whose users do type flags
# What the command line would do, and the request that does the same.
REQUESTS = {
    r"`tuner predict[^`]*--template[^`]*`(, or `model.template\(\)`)?": '"template": true',
    r"`tuner resume ?[\w.-]*`": "POST /jobs/{name}/resume",
    r"(?<![\w'\"-])--from\b": "--from-job",
}
FLAG = re.compile(r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)")


class QueueFullError(TunerError):
    """As many jobs wait as the service allows."""


STATUSES = {
    UnknownJobError: 404,
    ConflictError: 409,
    InputError: 422,
    QueueFullError: 429,
    TunerError: 500,
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    # A message may quote a request's text, and JSON can spell what UTF-8 cannot.
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status, headers)


def without_paths(text: str, workspace: Workspace) -> str:
    """Each path on this machine is cut to its last part."""
    if "/" not in text:  # as in the reasons of thousands of trials
        return text
    code = Path(__file__).parents[1]
    roots = (workspace.path, code, sys.prefix, sys.base_prefix, tempfile.gettempdir())
    any_root = "|".join(re.escape(str(root)) for root in roots)
    text = re.sub(rf"{re.escape(str(workspace.path))}(?!/)", "the workspace", text)
    return re.sub(rf"(?<!\w)(?:{any_root})(?:/[^\s'\"/]+)*/", "", text)


def in_fields(text: str) -> str:
    """A message for the command line, naming the fields of a request instead of flags."""
    for command, request in REQUESTS.items():
        text = re.sub(command, request, text)

    def field(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"`{name}`" if name in FIELDS else flag[0]

    return FLAG.sub(field, text)


def handle_errors(app: FastAPI, workspace: Workspace) -> None:
    async def known(request: Request, error: Exception) -> JSONResponse:
        if isinstance(error.__cause__, sqlite3.Error) and (answer := deleted(request)):
            return answer
        status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
        headers = {"Retry-After": str(RETRY_SECONDS)} if status == 429 else None
        message = without_paths(str(error), workspace)
        wants_flags = request.headers.get("user-agent", "").startswith(OUR_CLIENT)
        return refusal(status, message if wants_flags else in_fields(message), headers)

    def deleted(request: Request) -> JSONResponse | None:
        """A job can be deleted while another request is using its files."""
        name = request.path_params.get("name")
        is_gone = name and name not in workspace.names()
        return refusal(404, f"job {name} was deleted") if is_gone else None

    for kind in STATUSES:
        app.add_exception_handler(kind, known)

    @app.exception_handler(FileNotFoundError)
    async def vanished(request: Request, error: FileNotFoundError) -> JSONResponse:
        if answer := deleted(request):
            return answer
        raise error

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problems = [_within_part(problem) for problem in error.errors()]
        return refusal(422, describe(problems, FIELDS))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, OSError):  # while an upload was being spooled
            return await unexpected(request, error.__cause__)
        if error.status_code == 400:  # FastAPI's answer to a body that does not parse
            return refusal(422, f"body: {error.detail}")
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        if is_disk_full(error, workspace.path):
            return refusal(507, "the server's disk is full")
        return refusal(500, "the service failed; its log has the cause")


def _within_part(problem: Mapping[str, Any]) -> dict[str, Any]:
    """FastAPI names the request's part before the field: body, query, path or header."""
    part, *inner = problem["loc"]
    if inner and isinstance(inner[0], str):
        return {**problem, "loc": inner}
    return {"loc": (), "msg": f"{part}: {problem['msg'].removeprefix('Value error, ')}"}
