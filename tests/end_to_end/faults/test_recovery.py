"""Kills, stops and bad trials, on real jobs with embedded Ray."""

import json
import os
import shutil
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from rig import Rig, alive, ended, family_of
from support import wait_until

import tuner
from tuner.export.format import read_manifest
from tuner.store.folder import Workspace


def events(rig, kind):
    with closing(sqlite3.connect(rig.workspace.job("job").path / "record.sqlite")) as db:
        found = [json.loads(text) for (text,) in db.execute("SELECT event FROM events")]
    return [event for event in found if event["kind"] == kind]


def start_and_hold(rig, *options):
    """A job of four trials, held at the gate once two are complete and in MLflow."""
    rig.allow(4)
    process = rig.start(*rig.run("--workers", 1, *options))
    fit = rig.held(process, 4)
    wait_until(lambda: rig.status()["mlflow"]["run_id"])
    wait_until(lambda: [run.info.status for run in rig.runs()[1]] == ["FINISHED"] * 2)
    return process, fit


def test_a_killed_driver_loses_nothing_and_resumes_to_its_budget(rig):
    process, _ = start_and_hold(rig)
    before, processes = rig.complete(), family_of(process.pid)
    assert "is running" in rig.cli("resume", "job", expect=2).stderr
    assert "is running" in rig.cli("delete", "job", expect=2).stderr
    assert "exists" in rig.cli(*rig.run(), expect=2).stderr

    os.kill(rig.status()["pid"], signal.SIGKILL)
    assert "tuner resume job" in ended(process, 1)
    assert alive(processes) == []
    assert (rig.status()["state"], rig.status()["pid"]) == ("interrupted", None)

    rig.data.write_text("not the data any more")
    rig.family.unlink()
    rig.allow("inf")
    rig.cli("resume", "job")
    rig.assert_whole(4)
    assert rig.complete()[:2] == before
    assert [rig.times_fitted(trial) for trial in before] == [[1, 1], [1, 1]]

    # With nothing left to do, Ray does not start and the holdout gets no second look.
    fits = len(rig.fits())
    rig.cli("resume", "job", TUNER_PROBE_KILL="driver:import:'ray'")
    rig.assert_whole(4)
    assert (len(rig.fits()), rig.status()["holdout"]["looks"]) == (fits, 1)


def test_ctrl_c_stops_a_job_whose_best_so_far_exports(rig):
    process, _ = start_and_hold(rig)
    processes = family_of(process.pid)
    process.send_signal(signal.SIGINT)
    ended(process, 1)
    assert alive(processes) == []
    assert rig.status()["state"] == "stopped"
    assert [run.info.status for run in rig.runs()[0]] == ["KILLED"]

    rig.allow("inf")
    rig.cli("export", "job", "--out", rig.root / "model")
    assert len(tuner.load(rig.root / "model", trust_code=True).predict()) == 3 * 7
    assert rig.status()["state"] == "stopped"
    assert [run.info.status for run in rig.runs()[0]] == ["KILLED"]


@pytest.mark.slow
def test_a_trial_exported_before_it_ended_is_fitted_again_afterwards(rig):
    def exported_score():
        rig.cli("export", "job", "--trial", 1, "--out", rig.root / "model")
        return read_manifest(rig.root / "model").about["score"]

    rig.allow(3)
    process = rig.start(*rig.run("--workers", 1, trials=2))
    rig.held(process, 3)
    rig.cli("stop", "job")
    rig.allow("inf")
    assert exported_score() is None
    rig.cli("resume", "job")
    assert exported_score() == rig.complete()[1]["score"]


def test_a_killed_command_takes_its_processes_along_and_stop_closes_its_run(rig):
    process, _ = start_and_hold(rig)
    processes = family_of(process.pid)
    scratch = processes[1].cwd()
    process.kill()
    wait_until(lambda: not alive(processes))
    assert not Path(scratch).exists()
    wait_until(lambda: rig.status()["state"] == "interrupted")  # its last thread frees the lock
    elapsed = rig.status()["elapsed"]
    assert [run.info.status for run in rig.runs()[0]] == ["RUNNING"]

    rig.cli("stop", "job")
    assert (rig.status()["state"], rig.status()["elapsed"]) == ("stopped", elapsed)
    assert [run.info.status for run in rig.runs()[0]] == ["KILLED"]


def test_a_killed_worker_costs_only_its_fit(rig):
    rig.allow(1)
    process = rig.start(*rig.run("--workers", 1, trials=2))
    os.kill(rig.held(process, 1)["pid"], signal.SIGKILL)
    rig.allow("inf")
    ended(process)
    rig.assert_whole(2)
    assert [sorted(rig.times_fitted(trial)) for trial in rig.complete()] == [[1, 2], [1, 1]]


def test_a_trial_that_crashes_or_lacks_memory_fails_alone(rig):
    space = {"bias": 0.0, "mood": ["calm", "crash", "greedy"]}
    rig.cli(*rig.run("--folds", 1, trials=3, space=space))
    trials = {trial.params["mood"]: trial for trial in rig.state().trials.values()}
    assert trials["calm"].state == "complete"
    assert trials["greedy"].reason.startswith("out of memory")
    assert (trials["crash"].reason, trials["crash"].blameless) == ("its worker died", True)
    assert rig.times_fitted({"params": trials["crash"].params}) == [4]
    assert rig.status()["state"] == "finished"


def test_a_hung_trial_is_killed_at_its_timeout(rig):
    space = {"bias": 0.0, "mood": ["calm", "hang"]}
    options = ("--folds", 1, "--workers", 1, "--trial-timeout", 3)
    rig.cli(*rig.run(*options, trials=2, space=space))
    trials = {trial.params["mood"]: trial for trial in rig.state().trials.values()}
    assert (trials["calm"].state, trials["hang"].reason) == ("complete", "timed out after 3 s")
    assert rig.status()["state"] == "finished"  # on the one core that the hung worker had held


def test_stop_is_heard_before_ray_has_started(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # Ray would wait for it for minutes
        silent.settimeout(120)
        arguments = rig.run("--ray-address", f"127.0.0.1:{silent.getsockname()[1]}")
        process = rig.start(
            *arguments, RAY_AUTH_MODE="disabled", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
        )
        with silent.accept()[0], silent.accept()[0]:
            rig.cli("stop", "job")
    ended(process)
    assert rig.status()["state"] == "stopped"


@pytest.mark.slow
def test_workers_that_always_die_at_start_fail_the_job(rig):
    done = rig.cli(
        *rig.run(), expect=1, TUNER_PROBE_KILL="worker:import:tuner.forecast.calibration"
    )
    assert "keep dying" in done.stderr
    assert rig.status()["state"] == "failed"


@pytest.mark.slow
def test_kills_at_the_worst_moments_lose_nothing(rig):
    moments = [
        "subprocess.Popen:raylet",  # Ray is half started
        "open:tracking/schema.sql",  # MLflow's database is half made
        r"open:forecasts/.partial-[^/]*/1_",  # a forecast is being saved
        r"open:\.partial-.*tuner\.json",  # the final model is half written
        r"shutil.copyfile:artifacts/model",  # and half uploaded
    ]
    for position, moment in enumerate(moments):
        rig.allow(0 if "schema" in moment else "inf")
        arguments = ("resume", "job") if position else rig.run()
        rig.cli(*arguments, expect=1, TUNER_PROBE_KILL=f"driver:{moment}")
        assert rig.status()["state"] == "interrupted", moment
    rig.cli("resume", "job")
    rig.assert_whole(4)
    assert [len(events(rig, kind)) for kind in ("chosen", "halted")] == [1, 1]
    assert len([event for event in events(rig, "ended") if event["number"] >= 0]) == 4
    assert list(rig.workspace.jobs.rglob(".partial-*")) == []

    rig.cli("resume", "job", "--trials", 6)
    rig.assert_whole(6)


@pytest.mark.slow
def test_an_interrupted_job_exports_and_stops_without_an_open_run(rig):
    process, _ = start_and_hold(rig)
    os.kill(rig.status()["pid"], signal.SIGKILL)
    ended(process, 1)
    elapsed = rig.status()["elapsed"]
    rig.allow("inf")
    rig.cli("export", "job", "--out", rig.root / "model")
    assert (rig.status()["state"], rig.status()["elapsed"]) == ("interrupted", elapsed)
    assert [run.info.status for run in rig.runs()[0]] == ["KILLED"]


@pytest.mark.slow
def test_a_stop_while_ray_restarts_closes_the_earlier_run(rig):
    process, _ = start_and_hold(rig)
    os.kill(rig.status()["pid"], signal.SIGKILL)
    ended(process, 1)
    process = rig.start("resume", "job")
    wait_until(lambda: rig.status()["pid"])
    process.send_signal(signal.SIGINT)
    wait_until(lambda: process.poll() is not None)
    assert rig.status()["state"] == "stopped"
    assert [run.info.status for run in rig.runs()[0]] == ["KILLED"]


def test_a_moved_workspace_works_and_delete_frees_the_name(tmp_path):
    from mlflow import MlflowClient

    rig = Rig(tmp_path, tmp_path / "first 100%41?a=b#c")
    rig.cli(*rig.run(trials=1))
    moved = Workspace(tmp_path / "second ?%20")
    shutil.move(rig.workspace.path, moved.path)
    old, rig.workspace = rig.workspace, moved
    rig.cli("resume", "job")
    rig.assert_whole(1)
    client = MlflowClient(moved.tracking_uri)
    logged = client.list_artifacts(rig.status()["mlflow"]["run_id"], "model")
    assert "model/tuner.json" in [file.path for file in logged]
    assert not old.path.exists()

    rig.cli("delete", "job")
    assert list(moved.jobs.iterdir()) == list(moved.artifacts.iterdir()) == []
    with closing(sqlite3.connect(moved.database)) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (0,)
    assert client.get_experiment_by_name("job") is None


@pytest.mark.slow
def test_jobs_share_a_workspace_and_delete_spares_the_others(rig):
    from mlflow import MlflowClient

    rig.allow(0)
    processes = [rig.start(*rig.run("--workers", 1, name=name, trials=2)) for name in ("a", "b")]
    rig.held(processes[0], 1)  # both are at the gate
    rig.allow("inf")
    for name, process in zip("ab", processes, strict=True):
        ended(process)
        rig.assert_whole(2, name)

    client = MlflowClient(rig.workspace.tracking_uri, rig.workspace.tracking_uri)
    source = rig.runs("a")[0][0].info.artifact_uri + "/model"
    client.create_registered_model("kept")
    client.create_model_version("kept", source)
    rig.cli("delete", "a")
    assert Path(source.removeprefix("file://"), "tuner.json").exists()
    rig.assert_whole(2, "b")

    rig.cli(*rig.run(name="a", trials=1))
    rig.assert_whole(1, "a")
    assert client.get_experiment(rig.status("a")["mlflow"]["experiment_id"]).name == "a"
