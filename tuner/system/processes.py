"""Child processes: the environment that keeps them quiet, and ending all that one started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tuner.errors import TunerError
from tuner.system.credentials import tracking_environment, without_password

DYING_SECONDS = 10
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # the mirror retries, and without duplicating a run
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # a user's own file must not shadow a library
}
# The caller's MLflow session is not the job's.
NOT_INHERITED = (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_REGISTRY_URI",
    "MLFLOW_RUN_ID",
    "TUNER_TOKEN",
    "TUNER_TRACKING_URI",
)


def child_environment(cache: Path, tracking_uri: str | None = None) -> dict[str, str]:
    """`tracking_uri` may carry credentials, which a command line would show."""
    inherited = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    caches = {
        "MPLCONFIGDIR": str(cache / "matplotlib"),
        "JAX_COMPILATION_CACHE_DIR": str(cache / "jax"),
        "JAX_COMPILATION_CACHE_MAX_SIZE": str(256 * 2**20),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return inherited | QUIET | caches | (tracking_environment(tracking_uri) if tracking_uri else {})


def run_module(
    module: str, *arguments: str | Path, environment: dict[str, str], failure: str
) -> None:
    """`python -m`. If it fails, the error is `failure` and the last line that it printed."""
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        cause = without_password(done.stderr.strip().rpartition("\n")[2])
        raise TunerError(f"{failure}: {cause:.300}")


def end_session(leader: int) -> None:
    """Kill every process, other than this one, in the session that `leader` began."""
    deadline = time.monotonic() + DYING_SECONDS
    while time.monotonic() < deadline:  # one that is dying may just have started another
        found = False
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                process = psutil.Process(pid) if os.getsid(pid) == leader else None
                if process and pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                    found = True
                    os.kill(pid, signal.SIGKILL)
        if not found:
            return
        time.sleep(0.01)
