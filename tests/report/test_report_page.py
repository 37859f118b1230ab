import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from inline import SHOPS, copy_of, fitted, inline_job, newer_sales, write_family
from support import cli, shop_sales

import tuner
from tuner.errors import ConflictError
from tuner.jobs import submit
from tuner.jobs.report import report_file
from tuner.planning.space import Dimension, Space
from tuner.report.file import is_current, path_of
from tuner.report.findings import Findings
from tuner.report.importance import study
from tuner.report.page import SERIES_BYTES, write_report
from tuner.store.folder import Workspace
from tuner.store.state import ALL_FOLDS, Trial

SECTIONS = (
    "outlook verdict drivers forecasts errors calibration leaderboard progress hyperparameters "
    "folds failures"
)
ODD_NAMES = ("<script>alert(1)</script>", r"$\frac$ --> $5", "東京 & {{ 7 * 7 }}")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sections, self.links, self.texts = [], [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sections += [dict(attributes)["id"]] if tag == "section" else []
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text.strip())


def page_of(finisher):
    write_report(finisher.folder, finisher.folder.state(), finisher.dataset)
    return Page(path_of(finisher.folder).read_text())


def test_a_finished_job_has_a_self_contained_report(finished_job):
    assert is_current(finished_job.folder, finished_job.folder.state())
    text = finished_job.report().read_text()
    page = Page(text)
    assert page.sections == SECTIONS.split()
    assert finished_job.status["holdout"]["verdict"] in page.texts
    assert {"seasonal_naive", "ridge", "007", "=1+1"} <= set(page.texts)
    assert not page.links
    assert "The forecast needs future values of" in page.texts
    assert "http" not in text.replace("http-equiv", "")


def test_the_report_opens_with_the_exported_forecast_and_scores_that_model(tmp_path):
    data = shop_sales(days=120).drop(columns="promo")
    data = data.assign(sales=data["sales"] * 1e6, day=data["day"].dt.tz_localize("Asia/Tokyo"))
    options = SHOPS | {"known": None, "models": "mlp", "trials": 1, "space": {"mlp": {"steps": 5}}}
    job = inline_job(tmp_path, data, **options)
    texts, model = page_of(job).texts, tuner.load(job.folder.model())
    last, total = model.predict().iloc[-1], model.predict(by=[]).iloc[0]
    row = ["2024-05-06 00:00 +09:00", *(f"{last[c]:,.0f}" for c in ("forecast", "q10", "q90"))]
    assert "|".join(row) in "|".join(texts)
    assert {f"{total['forecast']:,.0f}", "60M"} <= set(texts)
    result = job.folder.state().result
    assert f"{result.holdout['metrics']['mae']:,.0f}" in texts
    scores = Findings(job.folder, job.folder.state(), job.dataset).fold_scores
    assert scores.pop("holdout") == pytest.approx(result.holdout["score"])
    assert np.mean(list(scores.values())) == pytest.approx(result.score, rel=1e-5)

    job.folder.outlook.unlink()  # as in a job of 0.2.0
    path_of(job.folder).unlink()
    assert "|".join(row) in "|".join(Page(report_file(job.folder).read_text()).texts)


def test_the_command_writes_a_report_that_is_behind(finished_job, tmp_path):
    folder = copy_of(finished_job, tmp_path)
    path_of(folder).write_text("<!doctype html><!-- 0 0 -->\n")
    cli("report", "shops", "--workspace", folder.workspace.path, "--out", tmp_path / "copy.html")
    assert Page((tmp_path / "copy.html").read_text()).sections == SECTIONS.split()


@pytest.mark.slow
def test_a_report_that_cannot_be_written_does_not_lose_the_job(tmp_path):
    spec = submit.resolve(SHOPS | {"models": write_family(tmp_path), "trials": 1})
    folder = submit.create(Workspace(tmp_path), *submit.prepare(shop_sales(), spec))
    path_of(folder).mkdir()
    job = tuner.Job(folder).resume(progress=False)
    assert (job.status["state"], folder.state().mlflow_error) == ("finished", "")
    assert "the report could not be written" in folder.log.read_text()
    with pytest.raises(tuner.TunerError, match="cannot write the report"):
        job.report()


def test_a_job_with_no_score_has_no_report(tmp_path):
    prepared = submit.prepare(shop_sales(), submit.resolve(SHOPS))
    folder = submit.create(Workspace(tmp_path), *prepared)
    with pytest.raises(ConflictError, match="no scored model"):
        report_file(folder)
    assert "queued" in tuner.Job(folder)._repr_html_()


def test_names_and_failures_stay_text(tmp_path):
    data, models = shop_sales(shops=ODD_NAMES), write_family(tmp_path)
    page = page_of(inline_job(tmp_path, data, models=models, trials=24, space={}, **SHOPS))
    assert page.tags.count("script") == 1  # our own
    for name in ODD_NAMES:
        assert page.texts.count(name) == 2  # over its holdout forecasts, and beside its error
    assert page.texts.count("ValueError") == 1
    assert any(re.search(r"ValueError: <b>[\d.]+</b> is too far", text) for text in page.texts)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"holdout": 0}, "no holdout"),
        ({"finish": False}, "No verdict yet"),
        ({"horizon": 1, "quantiles": [0.5], "metric": "rmse", "gap": 2}, "on the holdout"),
        ({"step": 1, "origins": 5, "holdout": 1}, "Too little data"),
    ],
)
def test_unusual_jobs_have_a_report(tmp_path, options, says):
    options = SHOPS | {"models": write_family(tmp_path), "trials": 2} | options
    page = page_of(inline_job(tmp_path, shop_sales(shops=["a"]), **options))
    assert any(says in text for text in page.texts)


def test_ten_thousand_series_stay_small_and_the_worst_comes_first(tmp_path):
    y = np.random.default_rng(0).normal(10, 1, (10_000, 30))
    y[4321, -2:] += 100
    y[7] = 0
    ids, steps = np.indices(y.shape).reshape(2, -1)
    data = pd.DataFrame(
        {"unique_id": np.char.add("s", ids.astype(str)), "ds": steps, "y": y.ravel()}
    )
    job = inline_job(tmp_path, data, horizon=2, folds=1, trials=1, models=write_family(tmp_path))
    texts = page_of(job).texts
    listed = [text for text in texts if re.fullmatch(r"s\d+", text)]
    assert listed[0] == listed[-15] == "s4321"  # the largest of late, and the worst
    assert any("of the 10,000" in text for text in texts)
    assert path_of(job.folder).stat().st_size < 1.1 * SERIES_BYTES
    _, (errors, _) = Findings(job.folder, job.folder.state(), job.dataset).holdout.ranking
    assert errors.mean() == pytest.approx(job.folder.state().result.holdout["score"])


def test_importance_finds_the_parameter_that_sets_the_score():
    rng, trials = np.random.default_rng(0), []
    dimensions = {"idle": Dimension(low=0.0, high=1.0), "word": Dimension(("a", "b", "c"))}
    space = Space(dimensions | {"bowl": Dimension(low=0.0, high=1.0)}, ())
    for number in range(60):
        params = {name: d.at(rng.random()) for name, d in space.dimensions.items()}
        score = 1e6 if number == 0 else (params["bowl"] - 0.5) ** 2
        trials.append(Trial(number, "family", params, ALL_FOLDS, 0, score=score))
    first, *others = study(trials, space).effects
    assert (first.name, first.share > 0.6) == ("bowl", True)
    assert all(effect.share < 0.15 for effect in others)
    assert study(trials[:5], space).effects[0].share is None


def test_a_notebook_shows_the_leaderboard_and_a_forecast(finished_job):
    shown = Page(finished_job._repr_html_())
    assert {finished_job.leaderboard["name"][0], "naive"} <= set(shown.texts)
    figure = finished_job.plot(newer_sales(), series="007")
    assert figure._repr_png_().startswith(b"\x89PNG")
    forecast = tuner.load(finished_job.folder.model()).predict(newer_sales())
    drawn = figure.axes[0].lines[-1].get_ydata()
    np.testing.assert_allclose(drawn, forecast["forecast"][:7], rtol=1e-5)


def test_a_plot_takes_any_name_and_refuses_bad_input(tmp_path):
    model = fitted(shop_sales(shops=ODD_NAMES[:2]), ["naive"], **SHOPS | {"known": None})
    assert model.plot(file=tmp_path / "plot.svg")._repr_png_()
    assert set(ODD_NAMES[:2]) <= set(Page((tmp_path / "plot.svg").read_text()).texts)
    with pytest.raises(tuner.InputError, match="no series 'south'"):
        model.plot(series="south")
    with pytest.raises(tuner.InputError, match=r"\.png"):
        model.plot(file=tmp_path / "plot.txt")
