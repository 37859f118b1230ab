"""Real jobs, through the command line and the Python interface."""

import datetime
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from support import SMALL_SPACE, cli, shop_sales

import tuner
from tuner import api
from tuner.cli.options import given_options
from tuner.cli.tuning import conclude
from tuner.data import Dataset
from tuner.execution.worker import Problem
from tuner.jobs.submit import create, prepare, resolve
from tuner.store.folder import Workspace
from tuner.store.forecasts import ForecastStore, contenders

OPTIONS = {"horizon": 7, "id": "shop", "target": "sales"}
EXAMPLE = Path(__file__).parents[2] / "examples" / "recent_median.py"


def test_a_job_tunes_every_family_and_beats_the_baselines(finished_job):
    status = finished_job.status
    assert (status["state"], len(status["trials"])) == ("finished", 9)
    assert {t["model"] for t in status["trials"] if t["state"] == "complete"} == {
        *SMALL_SPACE,
        "trees",
    }
    assert status["best"]["score"] < 0.6 * status["baselines"]["seasonal_naive"]
    assert status["holdout"]["conclusion"] == "better"
    assert finished_job.leaderboard.score.is_monotonic_increasing


def test_logged_scores_equal_a_recomputation_from_saved_forecasts(finished_job):
    folder, ids = finished_job.folder, finished_job.status["mlflow"]
    state = folder.state()
    plan, panel = state.plan, Dataset.load(folder.data).panel
    client = MlflowClient(ids["tracking_uri"])
    children = client.search_runs(
        [ids["experiment_id"]], f"tags.mlflow.parentRunId = '{ids['run_id']}'"
    )
    runs = {run.info.run_name: run for run in children}
    assert len(children) == len(runs) == 9

    for trial in (trial for trial in contenders(state) if not trial.is_baseline):
        scores = []
        for number, fold in enumerate(plan.validation.folds):
            truth = Problem(panel, plan.setup).truth(fold)
            point = ForecastStore(folder.forecasts).load(trial.number, number)[..., 0]
            scale = np.abs(panel.y[:, 7 : fold.cutoff] - panel.y[:, : fold.cutoff - 7]).mean(axis=1)
            scores.append((np.abs(truth.y - point) / scale[truth.rows, None]).mean())
        run = runs[trial.label]
        logged = client.get_metric_history(run.info.run_id, "fold_mase")
        assert [m.value for m in sorted(logged, key=lambda m: m.step)] == pytest.approx(scores)
        assert run.data.metrics["score"] == pytest.approx(np.mean(scores))
        assert run.data.params.items() >= {k: str(v) for k, v in trial.params.items()}.items()
        curve = client.get_metric_history(run.info.run_id, "train_loss")
        assert (len(curve) >= 10) == ("steps" in trial.params)


def test_the_best_configuration_is_a_space(finished_job, tmp_path):
    ids = finished_job.status["mlflow"]
    client = MlflowClient(ids["tracking_uri"])
    assert {"leaderboard.csv", "model"} <= {
        file.path for file in client.list_artifacts(ids["run_id"])
    }
    file = client.download_artifacts(ids["run_id"], "best_config.yaml", str(tmp_path))
    plan = prepare(shop_sales(), resolve(OPTIONS | {"space": file}))[1]
    pinned = yaml.safe_load(Path(file).read_text())
    assert pinned
    assert {name: list(plan.spaces[name].enumerate()) for name in pinned} == {
        name: [params] for name, params in pinned.items()
    }


def test_retuning_starts_from_the_earlier_jobs_settings_and_best_trials(finished_job):
    earlier = finished_job.folder.state()
    plan = prepare(shop_sales(days=300), resolve({"trials": 4}, earlier), earlier)[1]
    assert (plan.spec.known, plan.spec.trials, plan.spec.name) == (["promo"], 4, None)
    best = next(trial for trial in earlier.ranked() if not trial.is_baseline)
    assert best.params in plan.spaces[best.model].starts[:3]


def test_the_holdout_changes_no_trial_and_one_worker_repeats(tmp_path):
    options = OPTIONS | {"trials": 7, "workers": 1, "models": "mlp", "space": SMALL_SPACE, "gap": 2}
    data = shop_sales()
    first = tuner.tune(data, workspace=tmp_path, **options)
    cutoff = first.folder.state().plan.fold_dates[-1]["train_end"]
    changed = data.assign(sales=data.sales.where(data.day <= cutoff, -3 * data.sales))
    second = tuner.tune(changed, workspace=tmp_path, **options)

    def choices(job):
        trials = [(t["params"], t["state"], t["fold_scores"]) for t in job.status["trials"]]
        return trials, job.status["best"]

    assert choices(first) == choices(second)
    assert second.status["holdout"]["score"] > 5 * first.status["holdout"]["score"]
    forecast = tuner.load(first.export(tmp_path / "model")).predict()
    assert forecast.day.min() == data.day.max() + pd.Timedelta(days=3)
    assert len(forecast) == 21


def test_the_command_line_from_a_job_file_to_a_forecast(tmp_path):
    """Sparse counts, with a custom family, a late series and an all-zero one."""
    data = shop_sales(shops=("a", "b", "late", "zero"))
    data["sales"] = np.random.default_rng(0).poisson(0.4, len(data)) * (data.shop != "zero")
    data[(data.shop != "late") | (data.day == data.day.max())].to_parquet(
        tmp_path / "sales.parquet"
    )
    job = OPTIONS | {"data": "sales.parquet", "models": ["mlp", str(EXAMPLE)], "name": "own"}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"space": SMALL_SPACE, "trials": 5}))

    done = cli("run", "job.yaml", "--quantiles", "0.025,0.975", "--json", cwd=tmp_path)
    status = json.loads(done.stdout)
    assert (status["state"], status["metric"]) == ("finished", "rmsse")
    assert "complete: rmsse" in done.stderr
    assert "own" in cli("jobs", cwd=tmp_path).stdout
    assert "seasonal_naive" in cli("status", "own", cwd=tmp_path).stdout

    extended = json.loads(cli("resume", "own", "--trials", 12, "--json", cwd=tmp_path).stdout)
    assert extended["trials"][:5] == status["trials"]
    assert len(extended["trials"]) == 12

    own = next(trial["number"] for trial in status["trials"] if trial["model"] == "recent_median")
    cli("export", "own", "--out", "model", "--trial", own, cwd=tmp_path)
    shutil.rmtree(tmp_path / "tuner-workspace")
    assert "--trust-code" in cli("predict", "model", cwd=tmp_path, expect=2).stderr
    cli("predict", "model", "--trust-code", "--out", "forecast.csv", cwd=tmp_path)
    forecast = pd.read_csv(tmp_path / "forecast.csv")
    assert list(forecast) == ["shop", "day", "forecast", "q2.5", "q97.5"]
    assert forecast.shop.value_counts().to_dict() == {"a": 7, "b": 7, "late": 7, "zero": 7}
    assert (forecast.iloc[:, 2:] >= 0).all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--horizon 7 --target profit", "profit"),
        ("--horizon 200 --target sales", "horizon 200 is too long"),
        ("--horizon 7 --target sales --space sales.csv", "must map names to values"),
        ("--horizon 7 --target sales --workers 4000", "workers is 4000"),
        ("--horizon 7 --target sales --device cuda", "no usable GPU"),
        ("--horizon 7 --target sales --models lstm", "'lstm' is not one of"),
        ("--horizon 7 --target sales --time-limit soon", "write a duration"),
        ("--horizon 7 --target sales --name ../x", "name is '../x'"),
        ("--horizon 7 --target sales --tracking-uri localhost:5000", "must be a URI"),
        ("--target sales", "horizon is required"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shop_sales().to_csv(tmp_path / "sales.csv", index=False)
    done = cli("run", "sales.csv", "--id", "shop", *arguments.split(), cwd=tmp_path, expect=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "tuner-workspace").exists()


def test_check_reports_the_data_and_imports_nothing_heavy(tmp_path):
    data = shop_sales()
    data.to_csv(tmp_path / "sales.csv.gz", index=False)
    arguments = ["check", "sales.csv.gz", "--horizon=7", "--id=shop", "--target=sales", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "tuner", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    found = json.loads(done.stdout)
    assert (found["series"], found["observations"], found["freq"]) == (3, 840, "D")
    assert found["mean"] == pytest.approx(data.sales.mean())
    assert api.check(tmp_path / "sales.csv.gz", **OPTIONS) == found
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"ray", "mlflow", "torch", "jax", "hyperopt"}


def test_options_take_their_flags_names_and_plain_values():
    spec = resolve(OPTIONS | {"no_prune": True, "time-limit": "1m", "freq": 1, "seed": None})
    assert (spec.prune, spec.time_limit, spec.freq, spec.seed) == (False, 60, "1", 0)
    assert resolve(OPTIONS | {"cutoffs": datetime.date(2024, 6, 1)}).cutoffs == ["2024-06-01"]
    with pytest.raises(tuner.InputError, match="write true or false"):
        resolve(OPTIONS | {"no_prune": "false"})
    with pytest.raises(tuner.InputError, match=r"know is not an option \(did you mean known\?\)"):
        resolve(OPTIONS | {"know": "promo"})


def test_a_job_file_finds_the_home_folder_and_yields_to_flags(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "job.yaml").write_text("{data: ~/sales.csv, no-prune: true, from: 2024}")
    file, expected = str(tmp_path / "job.yaml"), str(tmp_path / "sales.csv")
    assert given_options(file, {"prune": None}) == (expected, {"prune": False, "from_job": "2024"})
    assert given_options(file, {"prune": True})[1]["prune"]


def test_the_suggested_commands_lead_to_a_forecast_with_covariates(finished_job, capsys):
    conclude(finished_job.status, finished_job.folder.state().plan, "", False, has_ui=True)
    *_, template, predict, _ = capsys.readouterr().out.splitlines()
    assert template.startswith("  tuner predict model --template future.csv")
    assert predict == "  tuner predict model --future future.csv"


def test_a_damaged_job_does_not_hide_the_others(tmp_path):
    for name in ("sound", "damaged"):
        folder = create(
            Workspace(tmp_path), *prepare(shop_sales(), resolve(OPTIONS | {"name": name}))
        )
    (folder.path / "record.sqlite").write_text("not a database" * 100)
    done = cli("jobs", "--json", "--workspace", tmp_path)
    assert [job["name"] for job in json.loads(done.stdout)] == ["sound"]
    assert "Left out job damaged" in done.stderr
