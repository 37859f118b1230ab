"""Seconds that each feature takes through each interface, on a small and a large input.

    python -m benchmarks.interfaces [--repeats 2] [--series 2000]

Small is 3 series of 280 days, in a job of one trial. Large is 2,000 series of 500 days (a million
rows of CSV); its status has 1,000 trials, and its list has 20 such jobs. The model is an MLP that
forecasts 28 days, and newer history is the last 60. Each figure is the best of the repeats: a
command starts afresh each time, while Python and the servers are warm. `--series 50000` shows the
work after the search at scale, on 140 days.
"""

import argparse
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.driver import instant
from benchmarks.polling import listening, service
from tests.simulator import simulate
from tests.support import cli, shop_sales
from tuner import api, load, refit
from tuner.analysis.explaining import explanation_file
from tuner.client.remote import Client
from tuner.jobs import submit
from tuner.jobs.launch import halt
from tuner.store.folder import Workspace
from tuner.system.processes import QUIET

LARGE_ROWS, FEWEST_DAYS = 1_000_000, 140
OPTIONS = {"horizon": 28, "time": "day", "id": "shop", "target": "sales", "models": "mlp"}
BRIEF = {"trials": 1, "folds": 1, "space": {"mlp": {"steps": 50}}}
INTERFACES = ("Command", "Python", "HTTP", "MLflow pyfunc", "MLflow server")
JSON = {"Content-Type": "application/json"}

Timer = Callable[..., None]


def simulated_jobs(workspace: Workspace, trials: int, count: int) -> None:
    """Stopped jobs, named long-0 and on, whose trials took no training."""
    dataset, plan = submit.prepare(shop_sales(), submit.resolve(OPTIONS | {"trials": trials}))
    folder = submit.create(workspace, dataset, plan)
    with folder.record() as record:
        for event in simulate(plan, instant, slots=8)[1]:
            record.append(event)
        halt(record, "stopped")
    for number in range(count):
        shutil.copytree(folder.path, workspace.jobs / f"long-{number}")
    shutil.rmtree(folder.path)


def time_jobs(time: Timer, http: httpx.Client, dataset: str) -> None:
    """Python lists no jobs. The report is drawn afresh, as for a job that is running."""
    flags, job = [f"--{name}={value}" for name, value in OPTIONS.items()], api.open_job("job")

    def afresh(report: Callable[[], object]) -> Callable[[], object]:
        return lambda: (job.folder.path / "report.html").unlink() or report()

    time(
        "check",
        lambda: cli("check", "sales.csv", *flags),
        lambda: api.check("sales.csv", **OPTIONS),
        lambda: http.post("/check", json=OPTIONS | {"dataset": dataset}),
    )
    time(
        "status",
        lambda: cli("status", "long-0"),
        lambda: api.open_job("long-0").status,
        lambda: http.get("/jobs/long-0"),
    )
    time("jobs", lambda: cli("jobs"), None, lambda: http.get("/jobs"))
    reports = (lambda: cli("report", "job"), job.report, lambda: http.get("/jobs/job/report"))
    time("report", *map(afresh, reports))
    time(
        "export",
        lambda: cli("export", "job", "--trial=0", "--out=model"),
        lambda: job.export("model", trial=0),
        lambda: http.get("/jobs/job/model?trial=0"),
    )


def time_analyses(time: Timer, http: httpx.Client) -> None:
    """The explanation is worked out afresh."""
    job = api.open_job("job")

    def afresh(explain: Callable[[], object]) -> Callable[[], object]:
        return lambda: explanation_file(job.folder).unlink(missing_ok=True) or explain()

    time(
        "backtest",
        lambda: cli("backtest", "job", "--out=backtest.csv"),
        job.backtest,
        lambda: http.get("/jobs/job/backtest?format=csv"),
    )
    time(
        "compare",
        lambda: cli("compare", "job", "job"),
        lambda: api.compare(job, job),
        lambda: http.get("/jobs/job/compare/job"),
    )
    explain = partial(http.post, "/jobs/job/explain", json={})
    time("explain", *map(afresh, (lambda: cli("explain", "job"), job.explain, explain)))


def time_upkeep(time: Timer, http: httpx.Client, upload: Callable[[Path], str]) -> None:
    """The forecast is scored against its own values."""
    model = load("model")
    forecast = model.predict()
    forecast.to_csv("made.csv", index=False)
    forecast.iloc[:, :3].rename(columns={"forecast": "sales"}).to_csv("actuals.csv", index=False)
    made, actuals, sales = (upload(Path(f"{name}.csv")) for name in ("made", "actuals", "sales"))
    time(
        "score",
        lambda: cli("score", "made.csv", "actuals.csv", "--model=model"),
        lambda: model.score("made.csv", "actuals.csv"),
        lambda: http.post(
            "/jobs/job/score", json={"forecast": made, "actuals": actuals, "trial": 0}
        ),
    )
    time(
        "refit",
        lambda: cli("refit", "model", "sales.csv", "--out=refitted"),
        lambda: refit(model, "sales.csv", "refitted"),
        lambda: http.post("/jobs/job/refit", json={"dataset": sales, "trial": 0}),
    )


def time_forecasts(time: Timer, http: httpx.Client, history: str, scoring: httpx.Client) -> None:
    import mlflow  # once its telemetry is off

    frame, model = pd.read_csv("history.csv"), load("model")
    served = mlflow.pyfunc.load_model("model", suppress_warnings=True)
    split = f'{{"dataframe_split": {frame.to_json(orient="split", index=False)}}}'
    predict = partial(cli, "predict", "model", "--out=forecast.csv")

    def forecast(**request: object) -> Callable[[], object]:
        return lambda: http.post("/jobs/job/forecast", json={"trial": 0} | request)

    time("predict", predict, model.predict, forecast(format="csv"))
    time(
        "sum over steps",
        lambda: predict("--over=14", "--quantiles=0.95"),
        lambda: model.predict(over=14, quantiles=[0.95]),
        forecast(over=14, quantiles=[0.95], format="csv"),
    )
    time("total", lambda: predict("--total"), lambda: model.predict(by=[]), forecast(by=[]))
    time(
        "predict from history",
        lambda: predict("--history=history.csv"),
        lambda: model.predict(frame),
        forecast(history=history),
        lambda: served.predict(frame),
        lambda: scoring.post("/invocations", content=split, headers=JSON),
    )


def measure(time: Timer, series: int, days: int, trials: int, jobs: int) -> None:
    """In the current folder."""
    sales, token = shop_sales(days, [f"s{n}" for n in range(series)]), secrets.token_hex(16)
    sales.to_csv("sales.csv", index=False)
    sales.groupby("shop").tail(60).to_csv("history.csv", index=False)
    api.tune(sales, name="job", progress=False, **OPTIONS, **BRIEF).export("model", trial=0)
    simulated_jobs(Workspace.at(), trials, jobs)

    def client(url: str, **headers: str) -> httpx.Client:
        hooks = {"response": [httpx.Response.raise_for_status]}
        return httpx.Client(base_url=url, headers=headers, timeout=120, event_hooks=hooks)

    scorer = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "model"]
    with service(token, Workspace.at().path) as url, Client(url, token) as uploader:
        http = client(url, Authorization=f"Bearer {token}")
        time_jobs(time, http, uploader.upload(Path("sales.csv")))
        time_analyses(time, http)
        time_upkeep(time, http, uploader.upload)
        with listening([*scorer, "--env-manager=local"], stdout=subprocess.DEVNULL) as scoring:
            time_forecasts(time, http, uploader.upload(Path("history.csv")), client(scoring))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--series", type=int, default=2000, help="Of the large input.")
    arguments, rows = parser.parse_args(), defaultdict(list)
    repeats, days = arguments.repeats, max(LARGE_ROWS // arguments.series, FEWEST_DAYS)
    sizes = {"small": (3, 280, 1, 1), "large": (arguments.series, days, 1000, 20)}
    os.environ.pop("TUNER_WORKSPACE", None)
    os.environ.update(QUIET, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def time(size: str, feature: str, *calls: Callable[[], object] | None) -> None:
        best = [call and min(timeit.repeat(call, number=1, repeat=repeats)) for call in calls]
        cells = [f"{seconds:.3f}" if seconds else "" for seconds in best]
        rows[feature].append([feature, size, *cells, *[""] * (len(INTERFACES) - len(cells))])

    for size, counts in sizes.items():
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            measure(partial(time, size), *counts)
    header = [["Seconds", "Input", *INTERFACES], ["---", "---", *["--:"] * len(INTERFACES)]]
    for row in header + [row for pair in rows.values() for row in pair]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
