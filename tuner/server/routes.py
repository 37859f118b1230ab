"""The routes of uploads and jobs. Their docstrings are their OpenAPI documentation."""

from collections.abc import AsyncIterable
from typing import Annotated, Any

import fastapi
from anyio import to_thread
from fastapi import APIRouter, Header, Query, Request, Response, UploadFile
from fastapi.sse import EventSourceResponse, ServerSentEvent

from tuner.planning.plan import Plan
from tuner.server import events
from tuner.server.dependencies import Current, Job, documented_router, examples, patiently
from tuner.server.schemas import (
    DATASET_PATTERN,
    EXAMPLE,
    MOST_JOBS,
    JobRequest,
    ResumeRequest,
    Upload,
)
from tuner.server.statuses import MAX_PAGE
from tuner.views.status import JobStatus

JSON = "application/json"
FIRST_JOB = {"dataset": EXAMPLE, "horizon": 14, "time_limit": "1m", "name": "example"}
COLUMNS = {"time": "day", "id": "shop", "target": "sales"}
JOBS = {"The example data": FIRST_JOB, "With the columns named": FIRST_JOB | COLUMNS}

JobBody = Annotated[JobRequest, examples(JOBS)]

public = APIRouter(tags=["service"])
router = documented_router("jobs")


@public.get("/health")
async def health() -> dict[str, str]:
    """Answers without a token."""
    return {"status": "ok"}


@router.post("/datasets", status_code=201)
async def upload(file: UploadFile, service: Current, request: Request) -> Upload:
    """Upload a table. Its name's suffix gives the format. The same file gets the same `id`."""
    return await patiently(request, service.uploads.add, file.file, file.filename or "")


@router.delete("/datasets/{id}", status_code=204)
def delete_upload(
    id: Annotated[str, fastapi.Path(pattern=DATASET_PATTERN)], service: Current
) -> None:
    """Delete an upload. Jobs keep their own copy of the data."""
    service.uploads.delete(id)


@router.post("/check")
async def check(job: JobBody, service: Current, request: Request) -> dict[str, Any]:
    """What this job would read and run. Nothing is queued."""
    return await patiently(request, service.check, job)


@router.post(
    "/jobs",
    status_code=201,
    response_model=JobStatus,
    responses={200: {"model": JobStatus, "description": "A retry: the job exists already"}},
)
async def submit(
    job: JobBody,
    service: Current,
    request: Request,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
) -> Response:
    """Check the options against the data, and queue the job."""
    folder, is_new = await patiently(request, service.submit, job, idempotency_key or None)
    answer = await to_thread.run_sync(status, folder.name, service)
    answer.status_code = 201 if is_new else 200
    answer.headers["Location"] = f"/jobs/{folder.name}"
    return answer


@router.get("/jobs", response_model=list[JobStatus])
def jobs(
    service: Current,
    offset: Annotated[int, Query(ge=0, le=MOST_JOBS)] = 0,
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
def plan(job: Job) -> Plan:
    """What was read, and the folds and search spaces that follow from it."""
    return job.state().plan


@router.get("/jobs/{name}/events", response_class=EventSourceResponse)
async def progress(job: Job, service: Current) -> AsyncIterable[ServerSentEvent]:
    """Server-sent `status` events until the job ends. Each lists only the trials that changed."""
    async for event in events.progress(service.statuses, job.name):
        yield event


@router.post("/jobs/{name}/stop", response_model=JobStatus)
async def stop(job: Job, service: Current, request: Request) -> Response:
    """Stop the job, or take it out of the queue. Answers once it has stopped."""
    await patiently(request, service.queue.stop, job)
    return await to_thread.run_sync(status, job.name, service)


@router.post("/jobs/{name}/resume", response_model=JobStatus)
def resume(
    name: str,
    service: Current,
    budget: Annotated[ResumeRequest | None, examples({"Longer": {"time_limit": "1m"}})] = None,
) -> Response:
    """Queue the job again, to finish it or to extend it."""
    service.queue.resume(service.built_in_job(name), budget or ResumeRequest())
    return status(name, service)


@router.delete("/jobs/{name}", status_code=204)
def delete(job: Job, service: Current) -> None:
    """Delete a job that is not running."""
    service.queue.delete(job)
