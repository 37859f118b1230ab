"""The compose file's own commands, environment and health checks, as processes on loopback.

Ray lets no node join a cluster that is confined to loopback. So the service runs beside the head,
which gets a core, and the `ray-node --address` of the workers and the service is not run.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from serving import Api
from support import is_alive, wait_until

DOCKER = Path(__file__).parents[3] / "docker"
COMPOSE = (DOCKER / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def test_only_the_service_and_mlflow_are_published_and_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published.keys() == {"service", "mlflow"}
    assert all(port.startswith("${PUBLISH_ON:-127.0.0.1}:") for (port,) in published.values())
    assert all("healthcheck" in service for service in SERVICES.values())


def test_every_secret_is_required_and_generated(tmp_path):
    secrets = new_secrets(tmp_path)
    settings = [pair for s in SERVICES.values() for pair in s["environment"].items()]
    values = {value for name, value in settings if re.search("PASSWORD|TOKEN|SECRET", name)}
    assert {re.fullmatch(r"\$\{(\w+):\?.*\}", value)[1] for value in values} == secrets.keys()
    assert len(set(secrets.values())) == len(secrets)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert new_secrets(tmp_path) == secrets


def new_secrets(folder):
    subprocess.run([shutil.copy(DOCKER / "make-env", folder)], check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().split())


class Stack(ExitStack):
    """Stands in for the container engine: hosts become loopback, and volumes become folders."""

    def __init__(self):
        super().__init__()
        # Short, for Ray's sockets; and open to PostgreSQL's user.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tc", dir="/tmp")))
        self.root.chmod(0o755)
        self.secrets = new_secrets(self.root) | {"PUBLIC_HOST": "team.example"}
        with ExitStack() as held:
            free = (held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(4))
            self.ports = dict(
                zip(
                    ("8000", "5000", "6379", "5432"),
                    (s.getsockname()[1] for s in free),
                    strict=True,
                )
            )
        text = re.sub(r"0\.0\.0\.0|(ray-head|mlflow|postgres)(?=:\d{4}\b)", "127.0.0.1", COMPOSE)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda m: str(self.ports[m[0]]), text)
        text = re.sub(r"\$\{(\w+):[-?](.*?)\}", lambda m: self.secrets.get(m[1], m[2]), text)
        text = text.replace("/etc/tuner", str(DOCKER))
        self.services, self.processes = yaml.safe_load(text)["services"], {}
        head, service = (self.services[name]["command"] for name in ("ray-head", "service"))
        service[: service.index("--")] = [*head, "--num-cpus=1"]

    def start(self, name):
        service, volume = self.services[name], self.root / name
        volume.mkdir()
        if name == "postgres":
            return self._start_postgres(volume)
        command = [re.sub("=/data", f"={volume}", part) for part in service["command"]]
        return self.enter_context(self._running(name, command, cwd=volume))

    def wait_for(self, name):
        _, *check = self.services[name]["healthcheck"]["test"]
        options = {"env": self._environment(name), "capture_output": True}

        def healthy():
            assert all(map(is_alive, self.processes.values()))
            return subprocess.run(check, **options).returncode == 0

        wait_until(healthy, 300)

    def _start_postgres(self, volume):
        """What the PostgreSQL image does with its variables."""
        settings, port = self.services["postgres"]["environment"], str(self.ports["5432"])
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(volume, user)
        (volume / "password").write_text(settings["POSTGRES_PASSWORD"])
        options = {"user": user, "cwd": volume, "env": self._environment("postgres"), "check": True}
        login = ["--username", settings["POSTGRES_USER"], "--pwfile=password"]
        subprocess.run(["initdb", "-N", "--auth=scram-sha-256", *login, "data"], **options)
        create = f"CREATE DATABASE {settings['POSTGRES_DB']}".encode()
        subprocess.run(["postgres", "--single", "-D", "data", "postgres"], input=create, **options)
        command = ["postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        return self.enter_context(self._running("postgres", command, cwd=volume, user=user))

    def _environment(self, name):
        postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        path = [DOCKER, Path(sys.executable).parent, *postgres, os.environ["PATH"]]
        return (
            os.environ
            | self.services[name]["environment"]
            | {
                "PATH": os.pathsep.join(map(str, path)),
                "HOME": str(self.root / name),  # empty: ray-node has to bring its own guard
                "RAY_TMPDIR": str(self.root),
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            }
        )

    @contextmanager
    def _running(self, name, command, **options):
        process = psutil.Popen(command, env=self._environment(name), **options)
        self.processes[name] = process
        try:
            yield process
        finally:
            family = [process, *process.children(recursive=True)] if is_alive(process) else []
            # PostgreSQL must free its shared memory. A container's other processes just end.
            if name == "postgres" and family:
                process.terminate()
                process.wait(60)
            for member in filter(is_alive, family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


@pytest.mark.slow
def test_a_job_runs_through_the_compose_files_commands():
    with Stack() as stack:
        stack.start("postgres")
        stack.wait_for("postgres")
        stack.start("mlflow")
        stack.start("service")
        for name in ("ray-head", "mlflow", "service"):
            stack.wait_for(name)

        with Api(f"http://127.0.0.1:{stack.ports['8000']}", stack.secrets["TUNER_TOKEN"]) as api:
            api.submit(name="team", trials=2).raise_for_status()
            status = api.ended("team")
            assert (status["state"], status["error"]) == ("finished", None)
            assert not [note for note in status["notes"] if "MLflow" in note]
            assert api.get("/jobs/team/model").raise_for_status().content.startswith(b"PK")
            spec = api.get("/jobs/team/plan").json()["spec"]
            assert spec["ray_address"] == f"127.0.0.1:{stack.ports['6379']}"

        with httpx.Client(base_url=status["mlflow"]["tracking_uri"], timeout=60) as mlflow:
            run = f"/api/2.0/mlflow/runs/get?run_id={status['mlflow']['run_id']}"
            assert mlflow.get(run).status_code == 401
            mlflow.auth = ("admin", stack.secrets["MLFLOW_PASSWORD"])
            assert mlflow.get(run).json()["run"]["info"]["status"] == "FINISHED"
            assert mlflow.get("/ajax-api/3.0/mlflow/assistant/config").status_code == 404

            # What a teammate's browser sends, and what another site's page would.
            host, search = f"team.example:{stack.ports['5000']}", "/ajax-api/2.0/mlflow/runs/search"
            query = {"experiment_ids": [status["mlflow"]["experiment_id"]]}
            for origin, code in ((host, 200), ("other.example", 403)):
                headers = {"Host": host, "Origin": f"http://{origin}"}
                assert mlflow.post(search, json=query, headers=headers).status_code == code
        assert list((stack.root / "mlflow" / "artifacts").rglob("MLmodel"))
        password = stack.secrets["MLFLOW_PASSWORD"].encode()
        stored = (path for path in (stack.root / "service").rglob("*") if path.is_file())
        assert not [path for path in stored if password in path.read_bytes()]

        # The container must end with either of its halves, so that it is restarted.
        container = stack.processes["service"]
        inside = container.children(recursive=True)
        next(process for process in container.children() if "serve" in process.cmdline()).kill()
        container.wait(60)
        wait_until(lambda: not any(map(is_alive, inside)), 60)
