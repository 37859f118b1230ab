"""python -m tuner.driver JOB_FOLDER SCRATCH TASK. `jobs.launch` starts it, holding the job's lock.

TASK is one of `driver.tasks`, as JSON.
"""

import gc
import importlib
import logging
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from tuner.driver.tasks import CatchUp, Search, Task, read_task
from tuner.errors import InputError, TunerError
from tuner.execution.cluster.connection import connect
from tuner.store.events import Halted, Phase
from tuner.store.folder import JobFolder
from tuner.system.credentials import without_password
from tuner.system.files import DISK_FULL, is_disk_full
from tuner.system.processes import end_session

log = logging.getLogger("tuner.driver")

WATCH_SECONDS = 0.1
STUCK_SECONDS = 30  # after a stop request, as when a cluster's head has gone silent


class _Run:
    """This process's task, from connecting to Ray to recording how it ended."""

    def __init__(self, folder: JobFolder, scratch: Path, task: Task) -> None:
        self.folder, self.scratch, self.task = folder, scratch, task
        self.searches = isinstance(task, Search)
        self.record = folder.record()
        self.has_session = False
        self.signalled = threading.Event()
        self.ending = threading.Lock()  # taken for good by the thread that ends the process

    def perform(self) -> NoReturn:
        state = self.record.state
        if isinstance(self.task, CatchUp):
            self._mirror(state.phase)
            _leave(self.scratch, 0)
        if self.searches and not state.has_work_left and self.folder.model().exists():
            self._mirror("finished")
            self._end("finished")
        threading.Thread(target=self._stop_if_unheard, daemon=True).start()
        try:
            ending = self._work()
        except Exception as error:
            if self._stop_requested():  # work that was cut short has not failed
                self._end("stopped")
            log.exception("the driver failed")
            message = _report(error, self.folder)
            if state.mlflow_is_open and not self.has_session and message != DISK_FULL:
                self._mirror("failed")
            self._end("failed", message, isinstance(error, InputError))
        self._end(ending)

    def _work(self) -> Phase:
        address = self.record.state.plan.spec.ray_address
        connect(address, self.scratch, lambda: importlib.import_module("tuner.driver.session"))
        for number in (signal.SIGINT, signal.SIGTERM):  # after Ray, which installs its own
            signal.signal(number, lambda *_: self.signalled.set())
        from tuner.driver.session import Session

        session = Session(self.folder, self.record, self._stop_requested)
        self.has_session = True
        return session.perform(self.task)

    def _mirror(self, ending: str) -> None:
        from tuner.tracking.mirror import Mirror

        Mirror(self.folder, self.record, self.record.state.plan).close(ending)

    def _stop_requested(self) -> bool:
        return self.signalled.is_set() or self.folder.stop_request.exists()

    def _stop_if_unheard(self) -> None:
        """Only a session looks for a stop request. The record is safe to leave at any moment."""
        while not self._stop_requested():
            time.sleep(WATCH_SECONDS)
        if self.has_session:
            time.sleep(STUCK_SECONDS)
        self._end("stopped")

    def _end(self, state: Phase, error: str = "", bad_input: bool = False) -> NoReturn:
        self.ending.acquire()
        status = 2 if bad_input else int(bool(error))
        try:
            if self.searches:
                self.record.append(Halted(state=state, error=error, bad_input=bad_input))
            elif self._stop_requested():
                status = 1
                _report(TunerError("it was stopped before its work was done"), self.folder)
        except TunerError as unrecorded:
            status = status or 1
            if not error:
                _report(unrecorded, self.folder)
        if self.record.state.mlflow_is_open and self.searches and not status:
            # No session ended the job's run. A fresh process can, however stuck this one is.
            os.execv(sys.executable, [*sys.orig_argv[:-1], CatchUp().model_dump_json()])
        _leave(self.scratch, status)


def _report(error: Exception, folder: JobFolder) -> str:
    """Tell the launcher through its pipe, which works even when the disk is full."""
    if isinstance(error, TunerError):
        message = without_password(str(error))
    else:
        message = DISK_FULL if is_disk_full(error, folder.path) else without_password(repr(error))
    os.write(int(os.environ["TUNER_ERROR_FD"]), message.encode(errors="replace")[:4000])
    return message


def _leave(scratch: Path, status: int) -> NoReturn:
    """Everything is recorded by now, and Ray's own shutdown would take seconds."""
    end_session(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(status)


def _leave_with_launcher(scratch: Path) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the launcher's end of the pipe closes
    _leave(scratch, 1)


class _Discreet(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_password(super().format(record))


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    folder, scratch, task = JobFolder(Path(sys.argv[1])), Path(sys.argv[2]), read_task(sys.argv[3])
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(asctime)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    threading.Thread(target=_leave_with_launcher, args=(scratch,), daemon=True).start()
    try:
        _Run(folder, scratch, task).perform()
    except Exception as error:
        log.exception("the driver failed")
        _report(error, folder)
    finally:
        _leave(scratch, 1)


if __name__ == "__main__":
    main()
