"""Jobs that log to a real `mlflow server` on PostgreSQL, with proxied artifacts."""

import os
import signal

import pytest
import requests
from rig import ended, files_holding
from servers import MlflowServer, Postgres
from support import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def postgres():
    database = Postgres()
    yield database
    database.close()


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    server = MlflowServer(postgres.uri, tmp_path_factory.mktemp("server"))
    try:
        server.wait()
        yield server
    finally:
        server.kill()


def test_an_outage_does_not_stop_the_search_and_each_trial_appears_once(rig, server):
    secret = "s3cret-of-http"
    uri = server.uri.replace("//", f"//someone:{secret}@")
    rig.allow(4)
    process = rig.start(*rig.run("--workers", 1, "--tracking-uri", uri, trials=6))
    rig.held(process, 4)
    wait_until(lambda: rig.status()["mlflow"]["run_id"] and rig.runs()[1])

    server.kill()
    rig.allow(8)
    rig.held(process, 8)
    assert len(rig.complete()) == 4
    wait_until(lambda: "MLflow is behind" in rig.workspace.job("job").log.read_text())
    server.start()
    server.wait()
    wait_until(lambda: len(rig.runs()[1]) == 4)
    rig.allow("inf")
    printed = ended(process)
    rig.assert_whole(6)

    where = {"run_id": rig.status()["mlflow"]["run_id"], "path": "model/tuner.json"}
    assert requests.get(f"{server.uri}/get-artifact", where, timeout=60).json()["format"]
    assert not rig.workspace.database.exists()
    rig.cli("export", "job", "--out", rig.root / "model")
    assert secret not in printed + rig.cli("status", "job", "--json").stdout
    assert files_holding(secret, rig.root, server.folder) == []

    rig.cli("delete", "job")
    found = requests.get(
        f"{server.uri}/api/2.0/mlflow/experiments/get-by-name?experiment_name=job", timeout=60
    )
    assert found.status_code == 404


def test_a_job_ends_while_the_server_hangs_and_resume_catches_up(rig, server):
    os.killpg(server.daemon.process.pid, signal.SIGSTOP)
    try:
        rig.cli(*rig.run("--tracking-uri", server.uri, name="hung"))
    finally:
        os.killpg(server.daemon.process.pid, signal.SIGCONT)
    status = rig.status("hung")
    assert status["state"] == "finished"
    assert any("MLflow is behind" in note for note in status["notes"])

    # Killed between creating a trial's run and ending it.
    ending = "driver:http.client.send:run_uuid.*FINISHED"
    rig.cli("resume", "hung", expect=1, TUNER_PROBE_KILL=ending)
    assert [run.info.status for run in rig.runs("hung")[1]] == ["RUNNING"]
    rig.cli("resume", "hung")
    rig.assert_whole(4, "hung")


def test_a_database_password_stays_out_of_everything_even_when_it_is_wrong(rig, postgres, server):
    wrong = postgres.uri.replace(Postgres.PASSWORD, "wr0ng/s3cret")
    printed = rig.cli(*rig.run("--tracking-uri", wrong, name="direct", trials=1))
    assert any("MLflow is behind" in note for note in rig.status("direct")["notes"])
    rig.cli("resume", "direct", "--tracking-uri", postgres.uri)
    assert not any("MLflow is behind" in note for note in rig.status("direct")["notes"])
    assert list(rig.workspace.artifacts.rglob("tuner.json"))  # a bare database stores no files
    assert "s3cret" not in printed.stdout + printed.stderr
    assert files_holding("s3cret", rig.root) == []
