"""Shows a job's runs in MLflow's UI: on its own server, or on one that is started for it."""

import socket
import subprocess
import sys
from collections.abc import Callable
from urllib.parse import urlencode

from tuner.errors import InputError, TunerError
from tuner.processes import child_environment
from tuner.store.folder import Workspace
from tuner.store.state import JobState

HOST, USUAL_PORT = "127.0.0.1", 5000
# Without this, MLflow opens in its view for language models.
VIEW = {"workflowType": "machine_learning"}
COLUMNS = ("metrics.`score`", "metrics.`partial_score`", "tags.`state`", "params.`model`")


def browse(
    workspace: Workspace, name: str | None, port: int | None, announce: Callable[[str], None]
) -> None:
    """Pass the page of a job, by default the newest, to `announce`; serve it until interrupted."""
    states = [workspace.job(job).state() for job in ([name] if name else workspace.names())]
    if not states and not workspace.database.exists():
        raise InputError(f"there are no jobs in {workspace.path}; name another with --workspace")
    state = max(states, key=lambda state: state.created, default=None)
    store = (state and state.plan["spec"]["tracking_uri"]) or workspace.tracking_uri
    if store.startswith(("http://", "https://")):
        announce(store.rstrip("/") + _page(state))
        return
    with _listen(port) as listener:
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        arguments = [str(workspace.path), store, str(listener.fileno())]
        server = subprocess.Popen(
            [sys.executable, "-m", "tuner.tracking.ui", *arguments],
            stdin=subprocess.PIPE,  # it ends when this closes, even if we are killed
            stdout=subprocess.PIPE,
            env=child_environment(workspace.cache),
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    with server:
        try:
            if server.stdout and server.stdout.readline():
                announce(address + _page(state))
            raise TunerError(f"the MLflow server ended with status {server.wait()}")
        finally:
            server.kill()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise InputError(f"cannot use port {port}: {error.strerror}; choose another") from None


def _page(state: JobState | None) -> str:
    if not state or not state.mlflow:
        return f"/#/experiments?{urlencode(VIEW)}"
    view = VIEW | {
        "searchFilter": "tags.state != 'finished'",
        "orderByKey": COLUMNS[0],
        "orderByAsc": "true",
        "selectedColumns": ",".join(COLUMNS),
    }
    return f"/#/experiments/{state.mlflow['experiment_id']}/runs?{urlencode(view)}"
