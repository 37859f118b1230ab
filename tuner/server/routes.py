"""The service's routes. Their docstrings are its OpenAPI documentation."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import fastapi
from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse, HTMLResponse, StreamingResponse
from fastapi.security import HTTPBearer

from tuner.jobs.register import Registration
from tuner.jobs.report import report_file
from tuner.planning.plan import Plan
from tuner.server import events, tasks
from tuner.server.schemas import (
    DATASET_PATTERN,
    ForecastRequest,
    JobRequest,
    Problem,
    RegisterRequest,
    ResumeRequest,
    Upload,
)
from tuner.server.service import Service
from tuner.server.statuses import MAX_PAGE
from tuner.views.status import JobStatus

JSON = "application/json"
# The report quotes users' text. It gets an origin of its own and may load nothing.
REPORT_POLICY = (
    "sandbox allow-scripts allow-popups; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)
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


def _scratch(service: "Current") -> Iterator[Path]:
    with service.scratch() as folder:
        yield Path(folder)


async def _patiently(request: Request, work: Callable[..., Result], *arguments: Any) -> Result:
    """Requests that may take minutes have threads of their own, so polling always finds one."""
    return await to_thread.run_sync(work, *arguments, limiter=request.app.state.slow_threads)


def _content(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {} for media_type in media_types}}}


Current = Annotated[Service, Depends(_service)]

public = APIRouter()
# The gate checks the token. This dependency only tells OpenAPI about it.
router = APIRouter(
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={code: {"model": Problem, "description": text} for code, text in REFUSALS.items()},
)


@public.get("/health")
async def health() -> dict[str, str]:
    """Answers without a token."""
    return {"status": "ok"}


@router.post("/datasets", status_code=201)
async def upload(file: UploadFile, service: Current, request: Request) -> Upload:
    """Upload a table. Its name's suffix gives the format. The same file gets the same `id`."""
    return await _patiently(request, service.uploads.add, file.file, file.filename or "")


@router.delete("/datasets/{id}", status_code=204)
def delete_upload(
    id: Annotated[str, fastapi.Path(pattern=DATASET_PATTERN)], service: Current
) -> None:
    """Delete an upload. Jobs keep their own copy of the data."""
    service.uploads.delete(id)


@router.post("/check")
async def check(job: JobRequest, service: Current, request: Request) -> dict[str, Any]:
    """What this job would read and run. Nothing is queued."""
    return await _patiently(request, service.check, job)


@router.post(
    "/jobs",
    status_code=201,
    response_model=JobStatus,
    responses={200: {"model": JobStatus, "description": "A retry: the job exists already"}},
)
async def submit(
    job: JobRequest,
    service: Current,
    request: Request,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
) -> Response:
    """Check the options against the data, and queue the job."""
    folder, is_new = await _patiently(request, service.submit, job, idempotency_key or None)
    answer = await to_thread.run_sync(status, folder.name, service)
    answer.status_code = 201 if is_new else 200
    answer.headers["Location"] = f"/jobs/{folder.name}"
    return answer


@router.get("/jobs", response_model=list[JobStatus])
def jobs(
    service: Current,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = MAX_PAGE,
) -> Response:
    """Newest first. `X-Total-Count` counts all jobs, and `Link` names the next page."""
    page, total = service.statuses.page(offset, limit)
    headers = {"X-Total-Count": str(total)}
    if offset + limit < total:
        headers["Link"] = f'</jobs?offset={offset + limit}&limit={limit}>; rel="next"'
    return Response(f"[{','.join(job.text for job in page)}]", 200, headers, JSON)


@router.get("/jobs/{name}", response_model=JobStatus)
def status(name: str, service: Current) -> Response:
    """The job's state, trials, best model and verdict."""
    return Response(service.statuses.of(name).text, media_type=JSON)


@router.get("/jobs/{name}/plan")
def plan(name: str, service: Current) -> Plan:
    """What was read, and the folds and search spaces that follow from it."""
    return service.workspace.job(name).state().plan


@router.get("/jobs/{name}/events", response_class=Response, responses=_content("text/event-stream"))
def progress(name: str, service: Current) -> Response:
    """Server-sent `status` events until the job ends. Each lists only the trials that changed."""
    stream = events.progress(service.statuses, service.workspace.job(name).name)
    return StreamingResponse(stream, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")


@router.post("/jobs/{name}/stop", response_model=JobStatus)
async def stop(name: str, service: Current, request: Request) -> Response:
    """Stop the job, or take it out of the queue. Answers once it has stopped."""
    await _patiently(request, service.queue.stop, service.workspace.job(name))
    return await to_thread.run_sync(status, name, service)


@router.post("/jobs/{name}/resume", response_model=JobStatus)
def resume(name: str, service: Current, budget: ResumeRequest | None = None) -> Response:
    """Queue the job again, to finish it or to extend it."""
    service.queue.resume(service.built_in_job(name), budget or ResumeRequest())
    return status(name, service)


@router.delete("/jobs/{name}", status_code=204)
def delete(name: str, service: Current) -> None:
    """Delete a job that is not running."""
    service.queue.delete(service.workspace.job(name))


@router.get("/jobs/{name}/model", response_class=Response, responses=_content("application/zip"))
async def model(
    name: str,
    service: Current,
    request: Request,
    scratch: Annotated[Path, Depends(_scratch)],
    trial: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    """The best model, or one trial's, as a zipped export. A stopped job's is fitted first."""
    fitted = await _patiently(request, service.model, name, trial)
    archive = await _patiently(request, service.offload.run, tasks.archive, fitted, scratch)
    return FileResponse(archive, media_type="application/zip", filename=f"{name}.zip")


@router.post("/jobs/{name}/register", status_code=201)
async def register(
    name: str, wanted: RegisterRequest, service: Current, request: Request
) -> Registration:
    """Add a version to MLflow's registry. It takes the alias `champion` if it wins it."""
    return await _patiently(request, service.register, name, wanted)


@router.get("/jobs/{name}/report", response_class=Response, responses=_content("text/html"))
async def report(name: str, service: Current, request: Request) -> Response:
    """The job's report, as one HTML page."""
    page = await _patiently(request, report_file, service.workspace.job(name))
    content = await to_thread.run_sync(page.read_bytes)
    return HTMLResponse(content, headers={"Content-Security-Policy": REPORT_POLICY})


@router.post("/jobs/{name}/forecast", response_class=Response, responses=_content(JSON, "text/csv"))
async def forecast(
    name: str, service: Current, request: Request, wanted: ForecastRequest | None = None
) -> Response:
    """Forecast with the job's model, without refitting: one row per series and step."""
    wanted = wanted or ForecastRequest()
    rows = await _patiently(request, service.forecast, name, wanted)
    return Response(rows, media_type="text/csv" if wanted.format == "csv" else JSON)
