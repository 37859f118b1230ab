"""Starts a job's driver in a process of its own, and follows it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from tuner.driver.tasks import Order, Search, Task
from tuner.errors import InputError, TunerError
from tuner.store import events
from tuner.store.folder import JobFolder, Workspace, sqlite_uri
from tuner.store.record import Record
from tuner.store.state import JobState
from tuner.system.credentials import tracking_environment, without_password
from tuner.system.processes import child_environment, end_session

DRIVER = (sys.executable, "-m", "tuner.driver")
SEARCH = Search()
POLL_SECONDS = 0.25
# Ray's socket paths must fit in 107 bytes, and its workers' command lines are split at spaces.
USABLE_TEMP_FOLDER = r"[A-Za-z0-9/._-]{1,20}"


class Standby:
    """A driver's process. Started early, it imports `preload` while its job is being prepared."""

    def __init__(self, workspace: Workspace, preload: str = "tuner.data") -> None:
        usual = tempfile.gettempdir()
        parent = usual if re.fullmatch(USABLE_TEMP_FOLDER, usual) else "/tmp"
        self._scratch = Path(tempfile.mkdtemp(prefix="tuner-", dir=parent))
        reading, errors = os.pipe()
        os.set_blocking(reading, False)  # a stray descendant may hold the other end open
        self._errors = os.fdopen(reading, "rb")
        own = {"TUNER_ERROR_FD": str(errors), "TMPDIR": str(self._scratch)}
        self._socket, theirs = socket.socketpair()  # the process ends when ours closes
        with theirs:
            self.process = subprocess.Popen(
                [*DRIVER, self._scratch, preload],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=self._scratch,
                env=child_environment(workspace.cache) | own | {"PYTHONPATH": _import_path()},
                pass_fds=(errors,),
                start_new_session=True,
            )
        os.close(errors)

    def send(self, order: Order, lock: int, log: int) -> None:
        with suppress(BrokenPipeError):  # it has died, which its exit status will show
            socket.send_fds(self._socket, [order.model_dump_json().encode()], [lock, log])

    def close(self) -> str:
        """End the process and all that it started. Returns its error message, if any."""
        if self._errors.closed:
            return ""
        end_session(self.process.pid)
        self.process.wait()
        self._socket.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        with self._errors:
            return (self._errors.read() or b"").decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Driver:
    """A running driver. It ends when this process does, so it never outlives its command."""

    def __init__(
        self,
        folder: JobFolder,
        task: Task = SEARCH,
        *,
        tracking_uri: str | None = None,
        since: float | None = None,
        standby: Standby | None = None,
    ) -> None:
        """`since` is when the user's clock started; `tracking_uri` may carry credentials."""
        self.folder = folder
        tracking_uri = tracking_uri and _anchored(tracking_uri)
        login = tracking_environment(tracking_uri) if tracking_uri else {}
        order = Order(folder=folder.path, task=task, environment=login)
        # The driver is sent the lock, so the job is never without an owner.
        with folder.lock() as lock, folder.log.open("a") as log:
            with folder.record() as record:
                if isinstance(task, Search):
                    head_start = time.time() - since if since else 0
                    server = tracking_uri and without_password(tracking_uri)
                    record.append(events.Started(head_start=head_start, tracking_uri=server))
                elif record.state.phase == "running":  # or it would seem to be running again
                    halt(record, "interrupted")
            folder.stop_request.unlink(missing_ok=True)
            self._standby = standby or Standby(folder.workspace, preload="")
            self._standby.send(order, lock.fileno(), log.fileno())
            self.process = self._standby.process
            with suppress(OSError):  # on a full disk, which the driver will report
                os.write(lock.fileno(), str(self.process.pid).encode())

    def wait(self, show: Callable[[JobState], None] | None = None) -> None:
        """Block until the driver ends, and raise its error if it had one.

        Ctrl-C stops the job, and is raised again once it has; a second one ends it at once.
        """
        try:
            try:
                self._follow(show)
            except KeyboardInterrupt:
                self.folder.stop_request.touch()
                self._follow(show)
                raise
        finally:
            message = self._standby.close()
        if self.process.returncode == 2 and message:
            raise InputError(message)
        if self.process.returncode:
            name = self.folder.name
            died = f"the driver died; `tuner resume {name}` continues the job"
            raise TunerError(f"{message or died} (log: {self.folder.log})")

    def _follow(self, show: Callable[[JobState], None] | None) -> None:
        with self.folder.record() as record:
            ended = False
            while not ended:
                with suppress(subprocess.TimeoutExpired):
                    ended = self.process.wait(POLL_SECONDS) is not None
                if show:
                    show(record.refresh())


def halt(record: Record, state: events.Phase, error: str = "") -> None:
    """End a job that has no driver."""
    record.append(events.Queued())  # or the time since a crash would count as running time
    record.append(events.Halted(state=state, error=error))


def logs_to(folder: JobFolder, tracking_uri: str) -> bool:
    """Whether a URI, credentials aside, names the job's MLflow store."""
    own = folder.state().plan.spec.tracking_uri or folder.workspace.tracking_uri
    return without_password(_anchored(tracking_uri)).rstrip("/") == _anchored(own).rstrip("/")


def _anchored(uri: str) -> str:
    """The URI, still naming the same SQLite file from another directory."""
    relative = re.fullmatch(r"sqlite:///([^/].*)", uri)
    return f"{sqlite_uri(Path.cwd())}/{relative[1]}" if relative else uri


def _import_path() -> str:
    """The caller's PYTHONPATH, still valid from another directory."""
    parts = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.pathsep.join(str(Path(part).resolve()) for part in parts)
