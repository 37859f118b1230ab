"""The routes that use a job's model. Their docstrings are their OpenAPI documentation."""

import json
from typing import Annotated

from anyio import to_thread
from fastapi import Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from werkzeug.datastructures import MIMEAccept
from werkzeug.http import parse_accept_header

from tuner.analysis.comparing import Comparison, compare
from tuner.analysis.explaining import Explanation
from tuner.export.scoring import Score
from tuner.jobs.register import Registration
from tuner.jobs.report import report_file
from tuner.server import tasks
from tuner.server.dependencies import (
    Current,
    Job,
    Scratch,
    content,
    documented_router,
    examples,
    patiently,
)
from tuner.server.errors import in_fields
from tuner.server.offload import offload
from tuner.server.schemas import (
    EXAMPLE,
    MEDIA_TYPES,
    MOST_TRIALS,
    ExplainRequest,
    ForecastRequest,
    Format,
    RefitRequest,
    RegisterRequest,
    ScoreRequest,
)

ZIP = "application/zip"
TABLES = content(*MEDIA_TYPES.values())
MOST_NOTES, LONGEST_NOTE = 5, 300  # clients and proxies limit the size of headers
# The report quotes users' text. It gets an origin of its own and may load nothing.
REPORT_POLICY = (
    "sandbox allow-scripts allow-popups; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)
FORECASTS: dict[str, dict] = {
    "Each series": {"format": "json"},
    "The total of 7 steps, to cover at 95%": {"by": [], "over": 7, "quantiles": [0.95]},
    "The rows that `future` must fill": {"template": True, "format": "csv"},
}
SCORES = {"Two uploads": {"forecast": "ID OF THE FORECAST", "actuals": "ID OF THE ACTUALS"}}

TrialNumber = Annotated[
    int | None, Query(ge=0, le=MOST_TRIALS, description="Leave it out for the best model.")
]

router = documented_router("models")


@router.post("/jobs/{name}/forecast", response_class=Response, responses=TABLES)
async def forecast(
    name: str,
    service: Current,
    request: Request,
    wanted: Annotated[ForecastRequest | None, examples(FORECASTS)] = None,
) -> Response:
    """Forecast without refitting. `X-Model` names the model, and `X-Notes` what was inferred."""
    wanted = wanted or ForecastRequest()
    form = wanted.format or _accepted(request)
    rows = await patiently(request, service.forecast, name, wanted, form)
    return _download(rows, name, wanted.trial, "future" if wanted.template else "forecast", form)


@router.get("/jobs/{name}/backtest", response_class=Response, responses=TABLES)
async def backtest(
    name: str,
    service: Current,
    request: Request,
    trial: TrialNumber = None,
    format: Format | None = None,
) -> Response:
    """Every validation and holdout forecast beside its actual value."""
    form = format or _accepted(request)
    rows = await patiently(request, service.backtest, name, trial, form)
    return _download(rows, name, trial, "backtest", form)


@router.get("/jobs/{name}/model", response_class=Response, responses=content(ZIP))
async def model(
    name: str, service: Current, request: Request, scratch: Scratch, trial: TrialNumber = None
) -> Response:
    """The best model, or one trial's, as a zipped export. A stopped job's is fitted first."""
    fitted = await patiently(request, service.model, name, trial)
    archive = await patiently(request, offload, tasks.archive, fitted, scratch)
    return FileResponse(archive, media_type=ZIP, filename=f"{_stem(name, trial)}.zip")


@router.post("/jobs/{name}/refit", response_class=Response, responses=content(ZIP))
async def refit(
    name: str,
    wanted: Annotated[RefitRequest, examples({"The example data": {"dataset": EXAMPLE}})],
    service: Current,
    request: Request,
    scratch: Scratch,
) -> Response:
    """Fit the same members on newer data, without a search. Returns a zipped export."""
    archive = await patiently(request, service.refit, name, wanted, scratch)
    return FileResponse(archive, media_type=ZIP, filename=f"{_stem(name, wanted.trial)}-refit.zip")


@router.post("/jobs/{name}/score")
async def score(
    name: str, wanted: Annotated[ScoreRequest, examples(SCORES)], service: Current, request: Request
) -> Score:
    """Score an earlier forecast against the actual values that have come in."""
    return await patiently(request, service.score, name, wanted)


@router.get("/jobs/{name}/compare/{other}")
async def comparison(job: Job, other: str, service: Current, request: Request) -> Comparison:
    """Two jobs on the holdout points that they share."""
    return await patiently(request, offload, compare, job, service.workspace.job(other))


@router.post("/jobs/{name}/explain")
async def explain(
    name: str,
    service: Current,
    request: Request,
    wanted: Annotated[ExplainRequest | None, examples({"Quick": {"time_limit": "30s"}})] = None,
) -> Explanation:
    """What each input is worth out of sample, and each known covariate's response curve."""
    return await patiently(request, service.explain, name, wanted.time_limit if wanted else None)


@router.post("/jobs/{name}/register", status_code=201)
async def register(
    name: str,
    wanted: Annotated[RegisterRequest, examples({"The best model": {"model": "example"}})],
    service: Current,
    request: Request,
) -> Registration:
    """Add a version to MLflow's registry. It takes the alias `champion` if it wins it."""
    return await patiently(request, service.register, name, wanted)


@router.get("/jobs/{name}/report", response_class=Response, responses=content("text/html"))
async def report(job: Job, request: Request) -> Response:
    """The job's report, as one HTML page."""
    page = await patiently(request, report_file, job)
    text = await to_thread.run_sync(page.read_bytes)
    return HTMLResponse(text, headers={"Content-Security-Policy": REPORT_POLICY})


def _accepted(request: Request) -> Format:
    """The format that the `Accept` header prefers, and JSON if it names none."""
    accepted = parse_accept_header(request.headers.get("accept"), MIMEAccept)
    best = accepted.best_match(MEDIA_TYPES.values())
    return next((form for form, media_type in MEDIA_TYPES.items() if media_type == best), "json")


def _stem(name: str, trial: int | None) -> str:
    return name if trial is None else f"{name}-trial-{trial}"


def _download(rows: tasks.Rows, name: str, trial: int | None, kind: str, form: Format) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{_stem(name, trial)}-{kind}.{form}"',
        "X-Model": rows.model,
    }
    if notes := [in_fields(note)[:LONGEST_NOTE] for note in rows.notes[:MOST_NOTES]]:
        headers["X-Notes"] = json.dumps(notes)
    return Response(rows.content, 200, headers, MEDIA_TYPES[form])
