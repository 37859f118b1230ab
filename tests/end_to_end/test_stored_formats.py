"""What earlier versions stored must keep opening. Add a fixture per format; never remake one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import tuner

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*.zip"))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_a_stored_export_gives_its_stored_forecast(stored):
    files = list(stored.glob("*.parquet"))
    assert {file.stem for file in files} >= {"best", "mlp", "informer", "hierarchical"}
    for file in files:
        forecast = tuner.load(file.with_suffix("")).predict()
        pd.testing.assert_frame_equal(forecast, pd.read_parquet(file), rtol=1e-3, obj=file.stem)


def test_a_stored_job_opens_and_extends(stored):
    job = tuner.open_job("stored", stored / "workspace")
    before = job.status
    assert (before["state"], len(before["trials"])) == ("finished", 4)
    after = job.resume(trials=5).status
    assert after["trials"][:4] == before["trials"]
    assert (after["state"], len(after["trials"])) == ("finished", 5)


def test_exporting_again_keeps_the_users_own_files(stored):
    (stored / "mlp" / "forecast.csv").write_text("mine")
    job = tuner.open_job("stored", stored / "workspace")
    model = tuner.load(job.export(stored / "mlp"))
    assert model.about["score"] == job.status["best"]["score"]
    assert (stored / "mlp" / "forecast.csv").read_text() == "mine"


@pytest.mark.slow
def test_fitting_a_stored_trial_leaves_the_job_finished(stored):
    job = tuner.open_job("stored", stored / "workspace")
    before = job.status
    assert len(tuner.load(job.export(stored / "one", trial=0)).predict()) == 21
    assert job.status | {"mlflow": None} == before | {"mlflow": None}  # the fixture has no runs
    assert not job.folder.state().has_work_left
