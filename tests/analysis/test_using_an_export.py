"""Sums, scores and refits."""

import json

import numpy as np
import pandas as pd
import pytest
from inline import SHOPS, exported, write_family
from pandas.testing import assert_frame_equal
from support import cli, printed, shop_sales

import tuner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def model(job):
    return tuner.load(job.folder.model())


@pytest.fixture(scope="module")
def week(sales):
    return sales(287).groupby("shop").tail(7)


def test_levels_add_up_and_their_quantiles_do_not(model, week):
    daily = model.predict(future=week, by="shop")
    assert_frame_equal(daily.filter(like="q"), model.predict(future=week).filter(like="q"))
    for by, over in [(None, 7), (None, 3), (["region"], None), ("Region", 7), ([], 7)]:
        sums = model.predict(future=week, by=by, over=over)
        assert sums["forecast"].sum() == pytest.approx(daily["forecast"].sum())
        assert daily["forecast"].sum() < sums["q90"].sum() < daily["q90"].sum()
        assert (np.diff(sums.filter(like="q")) >= 0).all()
    blocks = model.predict(future=week, by="region", over=5, quantiles=[0.95])
    assert list(blocks) == ["region", "day", "steps", "forecast", "q95"]
    assert blocks["steps"].tolist() == [5, 2, 5, 2]
    assert blocks["day"].tolist()[:2] == week["day"].tolist()[:6:5]


def test_a_sum_does_not_depend_on_the_other_series_asked_for(model, sales, week):
    east = sales().query("region == 'east'")
    alone = model.predict(east, week, by=[], over=7).iloc[0]
    among = model.predict(future=week, by="region", over=7).iloc[0]
    assert alone[model.columns].tolist() == pytest.approx(among[model.columns].tolist())


def test_other_quantiles_need_no_new_job(model, week):
    usual, asked = (model.predict(future=week, quantiles=q) for q in (None, [0.99, 0.9, 0.85]))
    assert list(asked)[2:] == ["forecast", "q85", "q90", "q99"]
    assert_frame_equal(asked[["forecast", "q90"]], usual[["forecast", "q90"]], check_exact=True)
    assert (usual["q80"] < asked["q85"]).all()
    assert (asked["q90"] < asked["q99"]).all()


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"by": "regoin"}, "Did you mean 'region'"),
        ({"over": 8}, "forecasts 7 steps"),
        ({"over": 0}, "over is 0"),
        ({"quantiles": [95]}, "quantiles is 95"),
    ],
)
def test_a_bad_request_is_named(model, week, wanted, message):
    with pytest.raises(tuner.InputError, match=message):
        model.predict(future=week, **wanted)


def test_a_forecast_file_is_scored_against_what_came_in(job, model, week, tmp_path):
    week.to_csv(future := tmp_path / "future.csv", index=False)
    week[["shop", "day", "sales"]].iloc[:-2].to_csv(
        actuals := tmp_path / "actuals.csv", index=False
    )
    printed("predict", job.folder.model(), "--future", future, "--out", out := tmp_path / "f.csv")
    arguments = ("score", out, actuals, "--model", job.folder.model())
    found = json.loads(printed(*arguments, "--json"))

    forecast = model.predict(future=week)
    both = forecast.merge(week.iloc[:-2])
    error = both["forecast"] - both["sales"]
    assert found["points"] == 26
    assert found["metrics"]["mae"] == pytest.approx(error.abs().mean())
    assert found["metrics"]["bias"] == pytest.approx(error.sum() / both["sales"].sum())
    by_step, by_series = (error.abs().groupby(both[key]).mean() for key in ("day", "shop"))
    assert [step["mae"] for step in found["by_step"]] == pytest.approx(by_step.tolist())
    assert {s["series"]: s["mae"] for s in found["by_series"]} == pytest.approx(by_series.to_dict())
    assert "As expected" in printed(*arguments)

    slump = model.score(forecast[["shop", "day", "forecast"]], week.assign(sales=week["sales"] / 2))
    assert slump["conclusion"] == "worse than expected"
    assert slump["metrics"]["bias"] == pytest.approx(1, abs=0.1)
    assert "coverage" not in slump["metrics"]


def test_mase_keeps_the_scale_of_the_fitted_data(model, sales, week):
    forecast = model.predict(future=week)
    scale = sales().groupby("shop")["sales"].agg(lambda y: y.diff(7).abs().mean())
    errors = (
        (forecast["forecast"] - week["sales"].to_numpy()).abs().groupby(forecast["shop"]).mean()
    )
    assert model.score(forecast, week)["metrics"]["mase"] == pytest.approx((errors / scale).mean())


def test_what_cannot_be_scored_is_refused(model, sales, week):
    forecast = model.predict(future=week)
    with pytest.raises(tuner.InputError, match="no value for any row"):
        model.score(forecast, sales())
    with pytest.raises(tuner.InputError, match="without --by and --over"):
        model.score(model.predict(future=week, over=7), week)
    with pytest.raises(tuner.InputError, match="comes twice"):
        model.score(pd.concat([forecast, forecast]), week)


def test_a_refit_on_the_same_data_is_the_same_model(model, sales, week):
    again = tuner.refit(model, sales())
    assert_frame_equal(again.predict(future=week, over=7), model.predict(future=week, over=7))


@pytest.mark.slow
def test_a_refit_takes_new_series_and_replaces_its_export(job, sales, tmp_path, load_pyfunc):
    folder, shops = job.export(tmp_path / "model"), ("007", "=1+1", "north", "south", "new")
    sales(310, shops).to_csv(tmp_path / "next.csv", index=False)
    said = json.loads(printed("refit", folder, tmp_path / "next.csv", "--out", folder, "--json"))
    assert (said["series"], said["end"][:10]) == (5, "2024-11-05")

    later, new = sales(317, shops), tuner.load(folder)
    assert new.members == tuner.load(job.folder.model()).members
    forecast = new.predict(future=later)
    assert new.score(forecast, later)["metrics"]["mae"] < 2
    history = later.assign(sales=later["sales"].where(later["day"] <= "2024-11-05"))
    assert_frame_equal(load_pyfunc(folder).predict(history), forecast, check_dtype=False)


def test_a_refit_on_only_the_new_rows_is_refused(job, model, sales, week, tmp_path):
    folder = job.export(tmp_path / "model")
    with pytest.raises(tuner.InputError, match="give the whole history"):
        tuner.refit(folder, week, out=folder)
    assert tuner.load(folder).about == model.about
    with pytest.raises(tuner.InputError, match="the model's is D"):
        tuner.refit(model, sales().iloc[::7])


@pytest.mark.slow
def test_a_refit_needs_only_the_export_of_a_custom_package(tmp_path, monkeypatch):
    write_family(tmp_path / "refit_lab")
    (tmp_path / "refit_lab" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    old = exported(tmp_path / "old", shop_sales(), ["level"], models="refit_lab.level", **SHOPS)
    shop_sales(300).to_csv(data := tmp_path / "next.csv", index=False)
    assert "trust" in cli("refit", old, data, "--out", tmp_path / "new", expect=2).stderr
    cli("refit", old, data, "--out", tmp_path / "new", "--trust-code")
    assert (tmp_path / "new" / "code" / "refit_lab" / "level.py").exists()
