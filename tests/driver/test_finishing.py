"""Choosing, refitting and judging, with real fits."""

import re
from dataclasses import replace

import numpy as np
import pytest
from inline import OWN_FAMILY, SHOPS, InlineExecutor, inline_job, write_family
from support import shop_sales

from tuner.evaluation.backtest import Backtest
from tuner.execution.worker import Outcome
from tuner.views import summary

PLAIN = {name: value for name, value in SHOPS.items() if name != "known"}


def test_a_calibrated_ensembles_export_gives_what_was_scored(tuned, tmp_path):
    data = shop_sales()
    finisher, model, _ = tuned(data, **PLAIN)
    assert len(model.members) > 1
    assert any(factor != 1 for factor in model.fitted.recipe.finish.widening)
    # The same recipe, fitted on the data before the holdout, must give the holdout's forecasts.
    holdout = finisher.state.plan.validation.holdout
    trials = [finisher.state.trial(member.trial) for member in model.members]
    fits = finisher.refitter.fit([(trial, replace(holdout, count=0)) for trial in trials])
    weights = [fits[trial.number, replace(holdout, count=0)].weights for trial in trials]
    panel = finisher.dataset.panel
    fitted = model.fitted.of(model.fitted.recipe, weights, panel.between(0, holdout.cutoff))
    scored = Backtest.load(finisher.folder.backtest()).holdout
    again = fitted.forecast(panel, scored.truth.rows, scored.truth.origins)
    np.testing.assert_allclose(again, scored.forecast, rtol=1e-6)


@pytest.mark.parametrize("fault", ["1 / 0", "np.nan", "50 * np.nanmax(panel.y)"])
def test_a_member_whose_final_fit_goes_wrong_is_dropped(tuned, tmp_path, fault):
    """On a random walk, the family that repeats the last value is as good as any."""
    (tmp_path / "bad").mkdir()
    family = write_family(tmp_path / "bad")
    source = OWN_FAMILY.replace(
        'Level(params["shift"], setup)', f"Level({fault} if panel.length == 280 else 3.5, setup)"
    ).replace("+ self.shift\n", "+ self.shift - 3.5\n")
    source = source.replace("+ spread", "+ spread + np.arange(1, 8)[:, None]")
    (tmp_path / "bad" / "level.py").write_text(source)
    data = shop_sales(shops=["a"])
    data["sales"] = np.random.default_rng(0).normal(1, 0.3, 280).cumsum()
    _, model, status = tuned(data, **PLAIN, models=family, space={"level": {"shift": 1.0}})
    assert "level-0 failed its refit" in " ".join(status["notes"])
    assert "level" not in {member.family.name for member in model.members}
    assert model.predict().forecast.between(270, 310).all()


def test_a_failed_naive_refit_leaves_the_others_to_judge_by(tmp_path, monkeypatch):
    finisher = inline_job(tmp_path, shop_sales(), finish=False, trials=1, models="mlp", **SHOPS)
    wait, failed = InlineExecutor.wait, Outcome("failed", "no luck")
    monkeypatch.setattr(
        InlineExecutor,
        "wait",
        lambda *a: [(p, failed if p.model == "seasonal_naive" else o) for p, o in wait(*a)],
    )
    _, chosen = finisher.best()
    assert set(chosen.holdout["baselines"]) == {"naive", "recent_average"}
    assert "seasonal_naive failed its refit: no luck." in chosen.notes


def test_a_second_look_at_the_holdout_is_owned_up_to(tuned):
    finisher, _, status = tuned(shop_sales(), **PLAIN)
    assert "look" not in status["holdout"]["verdict"]
    finisher.refitter.scheduler.state = finisher.folder.state()
    holdout = finisher.best()[1].holdout
    assert holdout["looks"] == 2
    assert "This is look 2 at the same holdout" in holdout["verdict"]


def test_the_verdict_names_a_band_that_failed(tuned):
    data = shop_sales()
    noise = np.random.default_rng(0).normal(0, 25, len(data))
    data["sales"] += np.where(data.day > "2024-09-08", noise + 100, 0)
    holdout = tuned(data, **PLAIN)[2]["holdout"]
    assert f"hold 80% of values held {holdout['metrics']['coverage']:.0%}" in holdout["verdict"]


def test_a_job_that_completed_no_trial_says_so(tmp_path):
    family = write_family(tmp_path)
    finisher = inline_job(tmp_path, shop_sales(), finish=False, trials=1, models=family, **PLAIN)
    finisher.state.trials[0].state, finisher.state.trials[0].score = "pruned", None
    assert "No trial was completed" in finisher.best()[1].holdout["verdict"]


@pytest.mark.parametrize("options", [{"holdout": 1}, {"holdout": 4, "step": 2}, {"horizon": 40}])
def test_advice_on_the_holdout_works_when_followed(tuned, options):
    verdict = tuned(shop_sales(), **PLAIN | options)[2]["holdout"]["verdict"]
    advised = int(re.search(r"--holdout (\d+)", verdict)[1])
    assert tuned(shop_sales(), **PLAIN | options | {"holdout": advised})[2]["holdout"]["interval"]


def test_no_longer_holdout_is_advised_without_room_for_one(tuned):
    verdict = tuned(shop_sales(), **PLAIN | {"horizon": 70})[2]["holdout"]["verdict"]
    assert "a longer history" in verdict
    assert "--holdout" not in verdict


@pytest.mark.parametrize(("days", "was_seen"), [(280, False), (260, True)])
def test_inherited_winners_count_as_searched_and_may_taint_the_holdout(
    tuned, tmp_path, days, was_seen
):
    space = {
        "models": write_family(tmp_path),
        "space": {"level": {"shift": {"min": 0.0, "max": 8.0}}},
    }
    earlier = tuned(shop_sales(), **PLAIN, **space, trials=4, prune=False)[0].folder.state()
    finisher, _, status = tuned(shop_sales(days), **PLAIN, **space, trials=4, earlier=earlier)
    assert [t.params["shift"] for t in finisher.state.trials.values() if t.is_start] == [4.0]
    assert ("--from" in status["holdout"]["verdict"]) == was_seen


def test_the_users_own_forecast_is_in_the_leaderboard_and_the_verdict(tuned):
    data = shop_sales()
    finisher, _, status = tuned(
        data.assign(plan=data.sales + 0.1), **PLAIN, benchmark="plan", metric="mae"
    )
    first = summary.leaderboard(finisher.folder.state())[0]
    assert (first["name"], first["score"]) == ("plan", pytest.approx(0.1))
    assert status["holdout"]["benchmark"]["conclusion"] == "worse"
    assert "Worse than plan" in status["holdout"]["verdict"]


@pytest.mark.parametrize("metric", ["mase", "wape"])
def test_a_series_without_weight_does_not_count(tuned, metric):
    data = shop_sales().assign(price=lambda table: 2.0 * (table.shop == "north"))
    weighted = tuned(data, **PLAIN, weight="price", metric=metric)[2]
    alone = tuned(data[data.shop == "north"], **PLAIN, metric=metric)[2]
    assert weighted["baselines"]["naive"] == pytest.approx(alone["baselines"]["naive"])
