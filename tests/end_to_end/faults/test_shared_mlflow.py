"""A team's MLflow server: it has logins, keeps its artifacts in S3, or drops requests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from servers import MlflowServer, s3_server, unreliable

from tuner.store.folder import sqlite_uri
from tuner.tracking.schema import bring_up_to_date

pytestmark = pytest.mark.slow

PASSWORD = "long-enough-password"
AUTH_SETTINGS = Path(__file__).parents[3] / "docker" / "mlflow-auth.ini"
PREDICT = """
import sys, mlflow, tuner
mlflow.set_tracking_uri(sys.argv[1])
folder = mlflow.artifacts.download_artifacts("models:/sales@champion")
print(len(tuner.load(folder, trust_code=True).predict()))
"""


@pytest.fixture
def serve(tmp_path_factory):
    servers = []

    def start(*options, **environment):
        folder = tmp_path_factory.mktemp("server")
        bring_up_to_date(database := folder / "mlflow.db")
        servers.append(MlflowServer(sqlite_uri(database), folder, *options, **environment))
        servers[-1].wait()
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


def test_artifacts_in_s3_are_tried_before_training(rig, serve):
    with s3_server() as aws:
        server = serve("--no-serve-artifacts", "--default-artifact-root", "s3://models/", **aws)
        rig.environment |= aws
        arguments = rig.run("--tracking-uri", server.uri, trials=1)
        refusal = rig.cli(*arguments, expect=2, TUNER_PROBE_DRIVER_LACKS="boto3,botocore").stderr
        assert "s3://models" in refusal and "`s3` extra" in refusal
        assert "NoSuchBucket" in rig.cli("resume", "job", expect=2).stderr
        assert rig.fits() == []
        assert [run.info.status for run in rig.runs()[0]] == ["FAILED"]

        requests.put(f"{aws['AWS_ENDPOINT_URL']}/models", timeout=60).raise_for_status()
        rig.cli("resume", "job")
        rig.assert_whole(1)
        rig.cli("export", "job", "--register", "sales")
        line = [sys.executable, "-c", PREDICT, server.uri]
        assert subprocess.check_output(line, env=os.environ | aws, text=True).split() == ["21"]


def test_a_login_is_asked_for_before_training_and_each_user_registers(rig, serve):
    secrets = {"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD}
    secrets["MLFLOW_AUTH_CONFIG_PATH"] = str(AUTH_SETTINGS)
    server, admin = serve("--app-name", "basic-auth", **secrets), ("admin", PASSWORD)
    arguments = rig.run("--tracking-uri", server.uri, name="anonymous")
    assert "MLFLOW_TRACKING_USERNAME" in rig.cli(*arguments, expect=2).stderr
    assert rig.fits() == []

    for user in ("first", "second"):
        login = {"username": user, "password": PASSWORD}
        create = f"{server.uri}/api/2.0/mlflow/users/create"
        requests.post(create, json=login, auth=admin).raise_for_status()
        rig.environment = {f"MLFLOW_TRACKING_{k.upper()}": v for k, v in login.items()}
        rig.cli(*rig.run("--tracking-uri", server.uri, name=user, trials=1))
        assert "version 1" in rig.cli("export", user, "--register", f"of-{user}").stdout


def test_a_job_logs_and_registers_although_requests_fail(rig, serve):
    with unreliable(serve().port, every=40) as proxy:
        rig.cli(*rig.run("--tracking-uri", proxy, trials=1))
        assert "version 1" in rig.cli("export", "job", "--register", "sales").stdout
        rig.assert_whole(1)
