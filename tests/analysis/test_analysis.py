import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from inline import SHOPS, inline_job
from support import printed

import tuner
from tuner import cli
from tuner.analysis.backtests import backtest_table
from tuner.analysis.explaining import explanation_file


def command(job, *arguments):
    return printed(*arguments, "--workspace", job.folder.workspace.path)


def test_every_command_prints_json():
    for name, found in cli.tuner.commands.items():
        assert "as_json" in {parameter.name for parameter in found.params}, name


def test_scores_from_the_backtest_are_the_reported_ones(job, sales):
    table, status = job.backtest(), job.status
    assert list(table)[:7] == ["shop", "day", "cutoff", "part", "actual", "forecast", "q10"]
    scores = (table["actual"] - table["forecast"]).abs().groupby(table["part"]).mean()
    assert scores.pop("holdout") == pytest.approx(status["holdout"]["score"])
    assert scores.mean() == pytest.approx(status["best"]["score"])
    assert (table.merge(sales(), on=["shop", "day"])["sales"] == table["actual"]).all()
    assert len(json.loads(command(job, "backtest", job.name, "--json"))) == len(table)


def test_a_backtest_counts_the_gap_from_its_cutoff(plain):
    table = plain.backtest()
    assert set((table["day"] - table["cutoff"]).dt.days) == {2, 3, 4, 5, 6, 7}


def test_an_id_named_part_keeps_its_column(make_job, sales):
    table = make_job("parts", sales(120).rename(columns={"shop": "part"}), id="part").backtest()
    assert (table["part"].iloc[0], table["part_"].iloc[0]) == ("007", "fold 1")


def test_a_job_of_format_2_has_its_backtest(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "format-2.zip", tmp_path)
    old = tuner.open_job("stored", tmp_path / "workspace")
    table, status = old.backtest(), old.status
    scores = (table["actual"] - table["forecast"]).abs().groupby(table["part"]).mean()
    assert scores.pop("holdout") == pytest.approx(status["holdout"]["metrics"]["mae"])
    assert scores.mean() == pytest.approx(status["best"]["metrics"]["mae"])

    model = tuner.load(tmp_path / "best")
    assert "no quantiles" in model.predict(by=[]).attrs["notes"][-1]
    assert "q95" in model.predict(quantiles=0.95)
    with pytest.raises(tuner.InputError, match="Run its job again"):
        model.predict(over=7, quantiles=0.95)


def test_jobs_are_compared_on_the_points_that_both_forecast(job, plain):
    found = tuner.compare(job, plain)
    both = job.backtest().merge(plain.backtest(), on=["shop", "day", "cutoff", "part"])
    both = both[both["part"] == "holdout"]
    assert found["points"] == len(both) == 4 * 4 * 6
    errors = [(both["actual_x"] - both[f"forecast_{side}"]).abs().mean() for side in "xy"]
    assert found["scores"] == pytest.approx(errors)
    assert found["interval"][0] < found["gain"] == pytest.approx(1 - errors[0] / errors[1])
    assert "promo_job: Better than plain_job" in command(job, "compare", job.name, plain.name)
    assert tuner.compare(job, job)["conclusion"] == "no clear gain"


def test_jobs_on_other_times_or_values_are_not_compared(job, make_job, sales):
    with pytest.raises(tuner.InputError, match="share no forecast"):
        tuner.compare(job, make_job("earlier", sales(120)))
    with pytest.raises(tuner.InputError, match="do not forecast the same thing"):
        tuner.compare(job, make_job("other", target="noise"))


def test_noise_ranks_below_a_real_driver(job):
    found = job.explain(time_limit="30s")
    worth = {one["input"]: one["loss_increase"] for one in found["importance"]}
    assert worth.keys() == {"promo", "noise", "region", "calendar"}
    assert list(worth.values()) == sorted(worth.values(), reverse=True)
    assert worth["promo"] > 10 * abs(worth["noise"])
    assert found["score"] == pytest.approx(job.status["holdout"]["score"], rel=1e-3)
    promo, noise = found["responses"]
    assert promo["values"] == [0, 1]
    assert promo["forecast"][1] - promo["forecast"][0] == pytest.approx(8, rel=0.25)
    assert max(noise["forecast"]) - min(noise["forecast"]) < 1

    written = explanation_file(job.folder).stat().st_mtime_ns
    assert "not cause" in command(job, "explain", job.name, "--time-limit=10s")
    assert explanation_file(job.folder).stat().st_mtime_ns == written


def test_the_list_of_jobs_shows_the_holdout_score(job):
    assert f"{job.status['holdout']['score']:.5g}" in command(job, "jobs")


def test_a_check_is_a_dict_that_prints_its_notes_first(sales):
    frame = pd.concat([sales(), sales().tail(1).assign(shop="<b>")])
    found = tuner.check(frame, horizon=7, time="day", id="shop", target="sales")
    assert json.loads(json.dumps(found)) == found
    assert repr(found).startswith("- ")
    assert "learning_rate" not in repr(found)
    assert "&lt;b&gt;" in found._repr_html_()


def test_a_trial_has_its_own_backtest(tmp_path, sales):
    options = {"models": "trees", "trials": 1, "space": {"trees": {"rounds": 10}}, "metric": "mae"}
    finisher = inline_job(tmp_path, sales(140), finish=False, **SHOPS, **options)
    model = finisher.single(trial := finisher.state.trial(0))
    table = backtest_table(finisher.folder, 0)
    scores = (table["actual"] - table["forecast"]).abs().groupby(table["part"]).mean()
    assert scores.drop("holdout").mean() == pytest.approx(trial.score)
    assert "q95" in model.predict(future=sales(147), over=7, quantiles=0.95)
