"""The routes that use a model, on jobs that are made here rather than on Ray."""

import io
import shutil

import pandas as pd
import pytest
from inline import inline_job
from serving import TINY
from support import shop_sales

import tuner
from tuner.jobs.launch import halt
from tuner.server.example import example_csv

NAMES = ("example", "rival")
JSON = "application/json"


@pytest.fixture(scope="module")
def model(server):
    """That of the job `example`. The job `rival` has the same data."""
    data = pd.read_csv(io.BytesIO(example_csv()))
    jobs = [inline_job(server.workspace, data, **TINY, trials=1, name=n) for n in NAMES]
    for job in jobs:
        with job.folder.record() as record:
            halt(record, "finished")
    yield tuner.load(jobs[0].folder.model())
    for job in jobs:
        shutil.rmtree(job.folder.path)


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def test_a_forecast_names_its_model_and_honours_accept(api, model):
    answer = api.post("/jobs/example/forecast", headers={"Accept": "text/csv, */*;q=0.1"})
    assert answer.headers["Content-Disposition"] == 'attachment; filename="example-forecast.csv"'
    named = [name.split("-")[0] for name in answer.headers["X-Model"].split(" + ")]
    assert named == [member.family.name for member in model.members]
    served = pd.read_csv(io.BytesIO(answer.content))
    assert served["forecast"].tolist() == pytest.approx(model.predict()["forecast"].tolist())


def test_sums_and_the_backtest_are_those_of_python(api, model):
    wanted = {"by": [], "over": 7, "quantiles": [0.95]}
    (served,) = api.post("/jobs/example/forecast", json=wanted).raise_for_status().json()
    assert served["q95"] == pytest.approx(model.predict(**wanted)["q95"].item())
    answer = api.get("/jobs/example/backtest", params={"format": "parquet"})
    holdout = pd.read_parquet(io.BytesIO(answer.content)).query("part == 'holdout'")
    error = (holdout["forecast"] - holdout["actual"]).abs().mean()
    assert error == pytest.approx(model.about["holdout"]["metrics"]["mae"])


def test_a_forecast_is_scored_and_jobs_are_compared(api, model):
    forecast = model.predict()
    actuals = forecast[["shop", "day"]].assign(sales=forecast["forecast"] + 2)
    uploads = {"forecast": api.upload(as_csv(forecast)), "actuals": api.upload(as_csv(actuals))}
    score = api.post("/jobs/example/score", json=uploads).raise_for_status().json()
    assert score["metrics"]["mae"] == pytest.approx(2)
    assert api.get("/jobs/example/compare/rival").json()["gain"] == pytest.approx(0)
    assert api.get("/jobs/example/compare/nobody").status_code == 404


@pytest.mark.slow
def test_a_refit_is_a_zipped_export_of_the_newer_data(api, model, tmp_path):
    newer = api.upload(as_csv(shop_sales(days=600, shops=("Harbour", "new"))))
    answer = api.post("/jobs/example/refit", json={"dataset": newer}).raise_for_status()
    (tmp_path / "model.zip").write_bytes(answer.content)
    shutil.unpack_archive(tmp_path / "model.zip", tmp_path / "model")
    forecast = tuner.load(tmp_path / "model").predict()
    assert set(forecast["shop"]) == {"Harbour", "new"}
    assert forecast["day"].min() == pd.Timestamp("2025-08-23")


def test_an_explanation_joins_the_report(api, model):
    assert "tuner explain" in api.get("/jobs/example/report").text
    explained = api.post("/jobs/example/explain", json={"time_limit": "10s"}).raise_for_status()
    assert explained.json()["importance"]
    assert "What each input is worth" in api.get("/jobs/example/report").text


def test_the_examples_in_the_docs_work_and_name_no_trial(api, model):
    paths = api.get("/openapi.json").json()["paths"]
    bodies = {
        path: [example["value"] for example in body["examples"].values()]
        for path, methods in paths.items()
        if (body := methods.get("post", {}).get("requestBody", {}).get("content", {}).get(JSON))
    }
    assert not any("trial" in body for examples in bodies.values() for body in examples)
    for path in ("/check", "/jobs/{name}/forecast"):
        for body in bodies[path]:
            api.post(path.format(name="example"), json=body).raise_for_status()


def test_the_page_finds_a_series_by_part_of_its_name(api, model):
    page = api.post("/ui/jobs/example/outlook", json={"series": "old t"}).raise_for_status().text
    assert ("Old Town" in page, "Harbour" in page, "Total of all 3" in page) == (True, False, True)
