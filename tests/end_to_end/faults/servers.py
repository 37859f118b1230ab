"""Real Ray nodes, PostgreSQL, MLflow and S3: on loopback, silent, and ended by their ids."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import requests
from support import free_port, wait_until

from tuner.system.processes import QUIET, end_session


class Daemon:
    def __init__(self, line, log, **options):
        self.log = log
        with log.open("a") as file:
            self.process = subprocess.Popen(
                list(map(str, line)), stdout=file, stderr=file, start_new_session=True, **options
            )

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        if self.process.returncode is None:
            end_session(self.process.pid)
            self.process.wait()


class Cluster:
    """A head without cores, which takes nodes of one core each."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))  # socket paths are short
        # Without this file in its home, a head asks cloud metadata addresses where it is.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.client_environment = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
        }
        self.daemons = []
        line = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--port", port]
        line += ["--num-cpus", 0, "--num-gpus", 0, "--object-store-memory", 100 * 2**20]
        line += ["--dashboard-agent-listen-port", 0, "--min-worker-port", 0, "--max-worker-port", 0]
        try:
            self._start([*line, "--include-dashboard", "false"], {})
        except BaseException:
            self.close()
            raise

    def add_node(self, gpus=0, **environment):
        script = Path(__file__).with_name("ray_node.py")
        return self._start([sys.executable, script, self.address, gpus], environment)

    def _start(self, line, environment):
        assert "TUNER_TEST_OUTBOUND" in os.environ, "the guard must be on"
        environment |= self.client_environment | {
            "HOME": str(self.folder),
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}",  # "disabled" is sent
            "RAY_enable_metrics_collection": "0",
            "PYTHONUNBUFFERED": "1",
        }
        log = self.folder / f"{len(self.daemons)}.log"
        daemon = Daemon(line, log, env=os.environ | environment, cwd=self.folder)
        self.daemons.append(daemon)
        daemon.wait_for(lambda: "Ray runtime started" in log.read_text())
        return daemon

    def close(self):
        for daemon in self.daemons:
            daemon.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres:
    PASSWORD = "s3cret-of-postgres"

    def __init__(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
        assert programs, "install Debian's postgresql"
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        owner = {"cwd": self.folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            owner["user"] = "postgres"
            shutil.chown(self.folder, "postgres")
        data, port = self.folder / "data", free_port()
        (self.folder / "password").write_text(self.PASSWORD)
        line = [programs / "initdb", data, "-U", "tuner", "--pwfile", "password", "-A", "password"]
        subprocess.run([*line, "--no-sync", "-E", "UTF8"], check=True, capture_output=True, **owner)
        line = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        self.daemon = Daemon(line, self.folder / "log", **owner)
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        self.daemon.wait_for(lambda: not subprocess.run(ready).returncode)
        self.uri = f"postgresql+psycopg2://tuner:{self.PASSWORD}@127.0.0.1:{port}/postgres"

    def close(self):
        self.daemon.process.send_signal(signal.SIGINT)  # its children have sessions of their own
        self.daemon.process.wait()
        shutil.rmtree(self.folder)


class MlflowServer:
    def __init__(self, database, folder, *options, **environment):
        self.options, self.environment = options, environment
        self.database, self.folder, self.port = database, folder, free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        line = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", self.database]
        line += ["--artifacts-destination", self.folder / "artifacts", "--workers", 1]
        line += ["--host", "127.0.0.1", "--port", self.port, *self.options]
        lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
        environment = os.environ | QUIET | lean | {"HOME": str(self.folder)} | self.environment
        self.daemon = Daemon(line, self.folder / "mlflow.log", env=environment, cwd=self.folder)

    def answers(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.uri}/health", timeout=5).ok

    def wait(self):
        self.daemon.wait_for(self.answers)

    def kill(self):
        self.daemon.kill()


@contextmanager
def s3_server():
    """Yields the variables that point boto3 at it, and at nothing else."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        yield {
            "MLFLOW_S3_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    finally:
        server.stop()


@contextmanager
def unreliable(port, every):
    """Yields the address of a proxy that answers one request in `every` with 503."""
    numbers = count(1)

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if next(numbers) % every == 0:
                return self.send_error(503)
            server = HTTPConnection("127.0.0.1", port)
            server.request(self.command, self.path, body, dict(self.headers))
            with server.getresponse() as answer:
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())
            return server.close()

        do_GET = do_POST = do_PUT = do_PATCH = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()
