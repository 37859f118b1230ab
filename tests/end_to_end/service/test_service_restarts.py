import json
import os
import signal
import subprocess

import pandas as pd
import pytest
from serving import SALES, TINY, TOKEN, Server
from support import cli, command, wait_until

import tuner
from tuner.jobs import submit
from tuner.server.queue import MAX_FRUITLESS_STARTS
from tuner.store.folder import Workspace

pytestmark = pytest.mark.slow


def ended_trials(status):
    return [trial for trial in status["trials"] if trial["state"] != "running"]


def test_a_killed_service_resumes_its_jobs_and_the_command_line_follows(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_bytes(SALES)
    (tmp_path / "space.yaml").write_text(json.dumps(TINY["space"]))
    job_file = TINY | {"data": "sales.csv", "space": "space.yaml", "name": "long", "trials": 16}
    (tmp_path / "job.yaml").write_text(json.dumps(job_file))
    workspace = Workspace(tmp_path / "workspace")
    local = submit.create(workspace, *submit.prepare("sales.csv", submit.resolve(TINY)))

    with Server(workspace.path) as server:
        remote = ("--server", server.url)
        run = subprocess.Popen(
            command("run", "job.yaml", "--json", *remote),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            wait_until(lambda: "long" in workspace.names())
            server.api.submit(name="waiting", trials=1).raise_for_status()
            before = wait_until(lambda: ended_trials(server.api.status("long")), 300)
            server.end("kill")
            assert workspace.job("long").state().phase == "running"
            assert workspace.job("waiting").state().phase == "queued"
            server.start()
            output, progress = run.communicate(timeout=400)
        finally:
            run.kill()
        assert run.returncode == 0, progress
        assert "Read 3 series" in progress
        assert "mlp-15" in progress
        status = json.loads(output)
        assert (status["state"], len(status["trials"])) == ("finished", 16)
        assert all(trial in status["trials"] for trial in before)

        wait_until(lambda: server.api.status("waiting")["state"] == "running")
        server.end()  # an orderly shutdown does not stop a job for good either
        assert server.start().api.ended("waiting")["state"] == "finished"
        assert local.state().phase == "queued"

        assert json.loads(cli("status", "long", "--json", *remote).stdout) == status
        assert "waiting" in cli("jobs", *remote).stdout
        cli("export", "long", "--out", "model", *remote)
        assert isinstance(forecast := tuner.load("model").predict(), pd.DataFrame)
        assert len(forecast) == 21
        assert "not an export" in cli("export", "long", "--out", ".", *remote, expect=2).stderr
        assert "stopped" in cli("stop", local.name, *remote).stdout
        cli("delete", local.name, *remote)
        assert "no job named" in cli("status", local.name, *remote, expect=2).stderr
        refused = cli("run", "job.yaml", "--ray-address", "auto", *remote, expect=2)
        assert "ray_address is not an option" in refused.stderr

        resume = subprocess.Popen(command("resume", "waiting", "--time-limit", "1h", *remote))
        try:
            wait_until(lambda: len(server.api.status("waiting")["trials"]) > 1, 300)
            resume.send_signal(signal.SIGINT)
            assert resume.wait(180) == 1
        finally:
            resume.kill()
        assert server.api.status("waiting")["state"] == "stopped"
    assert "no answer" in cli("jobs", *remote, expect=1).stderr


def test_a_job_whose_driver_keeps_dying_is_given_up(tmp_path):
    with Server(tmp_path / "workspace") as server:
        server.api.submit(name="doomed").raise_for_status()
        killed = set()
        for _ in range(MAX_FRUITLESS_STARTS):
            (pid,) = wait_until(lambda: {server.api.status("doomed")["pid"]} - killed - {None})
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
        status = server.api.ended("doomed")
        assert status["state"] == "failed"
        assert "died 3 times" in status["error"]
        server.api.post("/jobs/doomed/resume").raise_for_status()
        wait_until(lambda: server.api.status("doomed")["state"] == "running")
