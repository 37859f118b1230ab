"""The front page and those behind it. They only show: their script acts through the routes."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from tuner.errors import ConflictError, TunerError, UnknownJobError
from tuner.report import search
from tuner.server import fragments
from tuner.server.dependencies import Current, Job, patiently
from tuner.server.errors import without_paths
from tuner.server.gate import LOGIN
from tuner.server.offload import offload
from tuner.server.schemas import EXAMPLE, MOST_JOBS, JobRequest, OutlookRequest
from tuner.views.summary import ACTIVE

STATIC = Path(__file__).parent / "static"
JOBS_PER_PAGE = 25
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; "
    "style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"
)
MORE_OPTIONS = {
    "Options for reading the file": (
        "absent aggregate freq missing date_order decimal timezone season encoding sheet"
    ),
    "Options of the search": "holidays floor cap metric models trials quantiles holdout folds gap",
}

router = APIRouter(include_in_schema=False)


@router.get(LOGIN)
async def login_form() -> Response:
    return _page("login.html")


@router.post(LOGIN)
async def log_in(request: Request, response: Response) -> dict[str, str]:
    """The gate has checked the token."""
    return {"proof": request.app.state.logins.begin(request, response)}


@router.delete(LOGIN, status_code=204)
async def log_out(request: Request, response: Response) -> None:
    request.app.state.logins.end(request, response)


@router.get("/")
def jobs(service: Current, offset: Annotated[int, Query(ge=0, le=MOST_JOBS)] = 0) -> Response:
    listed, total = service.statuses.page(offset, JOBS_PER_PAGE)
    statuses = [status.values for status in listed]
    return _page("jobs.html", jobs=statuses, total=total, offset=offset, step=JOBS_PER_PAGE)


@router.get("/ui/new")
async def new_job() -> Response:
    groups = {title: list(map(_option, names.split())) for title, names in MORE_OPTIONS.items()}
    return _page("new.html", groups=groups, example=EXAMPLE)


@router.get("/ui/jobs/{name}")
def job_page(name: str, service: Current) -> Response:
    try:
        status, state = service.statuses.of(name).values, service.workspace.job(name).state()
    except UnknownJobError as error:
        return _message(404, error, service)
    is_active = status["state"] in ACTIVE
    return _page(
        "job.html",
        job=status,
        plan=state.plan,
        is_active=is_active,
        is_chosen=state.result_is_current and not is_active,
        leaderboard=search.leaderboard(state),
        failures=[trial for trial in status["trials"] if trial["state"] == "failed"],
    )


@router.get("/ui/jobs/{name}/mlflow")
async def mlflow(job: Job, service: Current, request: Request) -> Response:
    try:
        is_local = request.url.hostname in ("127.0.0.1", "::1", "localhost")
        return RedirectResponse(await patiently(request, service.mlflow.link, job, is_local), 303)
    except TunerError as error:
        return _message(409, error, service)


@router.post("/ui/preview")
async def preview(job: JobRequest, service: Current, request: Request) -> Response:
    data, spec, _ = await patiently(request, service.inputs, job)
    return _html(
        await patiently(request, offload, fragments.preview, data, spec, service.workspace)
    )


@router.post("/ui/jobs/{name}/outlook")
async def outlook(
    name: str, wanted: OutlookRequest, service: Current, request: Request
) -> Response:
    future = service.uploads.use(wanted.future, "future") if wanted.future else None
    model = await patiently(request, service.model, name, None)
    return _html(await patiently(request, offload, fragments.outlook, model, future, wanted.series))


@router.get("/ui/jobs/{name}/findings")
async def findings(job: Job, service: Current, request: Request) -> Response:
    status = await patiently(request, service.statuses.of, job.name)
    if not status.values["best"]:
        raise ConflictError(f"job {job.name} has no scored model yet")
    return _html(await patiently(request, offload, fragments.findings, job, status.values))


def _option(name: str) -> dict[str, Any]:
    field = JobRequest.model_fields[name]
    literals = [kind for kind in get_args(field.annotation) if get_origin(kind) is Literal]
    choices = [choice for literal in literals for choice in get_args(literal)]
    return {"name": name, "help": field.description, "choices": choices}


def _message(status: int, error: TunerError, service: Current) -> Response:
    text = without_paths(str(error), service.workspace)
    return _html(fragments.render("message.html", text=text), status)


def _page(template: str, **values: Any) -> Response:
    return _html(fragments.render(template, **values))


def _html(text: str, status: int = 200) -> Response:
    return HTMLResponse(text, status, {"Content-Security-Policy": POLICY})
