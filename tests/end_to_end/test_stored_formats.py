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


@pytest.mark.parametrize("export", ["best", "mlp", "informer", "hierarchical"])
def test_a_stored_export_gives_its_stored_forecast(stored, export):
    forecast = tuner.load(stored / export).predict()
    expected = pd.read_parquet(stored / f"{export}.parquet")
    pd.testing.assert_frame_equal(forecast, expected, rtol=1e-3)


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


def test_fitting_a_stored_trial_leaves_the_job_finished(stored):
    job = tuner.open_job("stored", stored / "workspace")
    before = job.status
    assert len(tuner.load(job.export(stored / "one", trial=0)).predict()) == 21
    assert job.status | {"mlflow": None} == before | {"mlflow": None}  # the fixture has no runs
    assert not job.folder.state().has_work_left
