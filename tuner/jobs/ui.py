"""Shows a job's runs in MLflow's UI: on its own server, or on one that is started for it."""

import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tuner.errors import InputError, TunerError
from tuner.store.folder import Workspace
from tuner.store.state import JobState
from tuner.system.processes import child_environment
from tuner.tracking.view import page

HOST, USUAL_PORT = "127.0.0.1", 5000


def browse(
    workspace: Workspace, name: str | None, port: int | None, announce: Callable[[str], None]
) -> None:
    """Pass the page of a job, by default the newest, to `announce`; serve it until interrupted."""
    states = [workspace.job(job).state() for job in ([name] if name else workspace.names())]
    if not states and not workspace.database.exists():
        raise InputError(f"there are no jobs in {workspace.path}; name another with --workspace")
    state = max(states, key=lambda state: state.created, default=None)
    with _serving(workspace, state, port) as (address, server):
        announce(address + page(state.mlflow.get("experiment_id") if state else None))
        if server:
            raise TunerError(f"the MLflow server ended with status {server.wait()}")


@contextmanager
def shown(workspace: Workspace, state: JobState | None, port: int | None) -> Iterator[str]:
    """The address of the UI that shows a job, once it answers."""
    with _serving(workspace, state, port) as (address, _):
        yield address


@contextmanager
def _serving(
    workspace: Workspace, state: JobState | None, port: int | None
) -> Iterator[tuple[str, subprocess.Popen | None]]:
    store = (state and state.plan.spec.tracking_uri) or workspace.tracking_uri
    if store.startswith(("http://", "https://")):
        yield store.rstrip("/"), None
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
            if not (server.stdout and server.stdout.readline()):
                raise TunerError(f"the MLflow server ended with status {server.wait()}")
            yield address, server
        finally:
            server.kill()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise InputError(f"cannot use port {port}: {error.strerror}; choose another") from None
