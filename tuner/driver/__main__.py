"""python -m tuner.driver SCRATCH PRELOAD [ORDER]. `jobs.launch` starts it.

It imports the module PRELOAD, then reads an order (see `driver.tasks`) from its standard input, a
socket that also brings the job's lock and its log.
"""

import gc
import importlib
import json
import logging
import os
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tuner.driver.tasks import CatchUp, Order, Register, Search, Task
from tuner.errors import InputError, TunerError
from tuner.execution.cluster.connection import await_lost_head, connect
from tuner.family import Family
from tuner.store.events import Halted, Phase
from tuner.store.folder import JobFolder
from tuner.system.credentials import without_password
from tuner.system.files import DISK_FULL, is_disk_full
from tuner.system.processes import end_session

if TYPE_CHECKING:
    from tuner.driver.session import Session

log = logging.getLogger("tuner.driver")

LONGEST_ORDER = 2**16  # bytes
WATCH_SECONDS = 0.1
STUCK_SECONDS = 30  # after a stop request, as when a cluster's head has gone silent


class _Run:
    """This process's task, from connecting to Ray to recording how it ended."""

    def __init__(self, folder: JobFolder, scratch: Path, task: Task) -> None:
        self.folder, self.scratch, self.task = folder, scratch, task
        self.searches = isinstance(task, Search)
        self.record = folder.record()
        self.is_connected = self.has_session = False
        self.signalled = threading.Event()
        self.ending = threading.Lock()  # taken for good by the thread that ends the process

    def perform(self) -> NoReturn:
        state = self.record.state
        if isinstance(self.task, CatchUp):
            self._mirror(state.phase)
            _leave(self.scratch, self.task.status)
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
            self._end("failed", message, bad_input=isinstance(error, InputError))
        self._end(ending)

    def _work(self) -> Phase:
        if not isinstance(self.task, Register):
            return self._session().perform(self.task)
        from tuner.driver.registering import register
        from tuner.tracking.store import retrying

        with retrying():  # unlike the mirror's work, this cannot be left to a later driver
            reply = register(
                self.folder, self.record, self.task, lambda guests: self._session(guests).finisher()
            )
        self.task.reply.write_text(json.dumps(reply))
        return self.record.state.phase

    def _session(self, guests: Sequence[Family] = ()) -> "Session":
        if not self.is_connected:
            self._connect()
        from tuner.driver.session import Session

        session = Session(self.folder, self.record, self._stop_requested, guests)
        self.has_session = True
        return session

    def _connect(self) -> None:
        address = self.record.state.plan.spec.ray_address
        connect(address, self.scratch, lambda: importlib.import_module("tuner.driver.session"))
        self.is_connected = True
        for number in (signal.SIGINT, signal.SIGTERM):  # after Ray, which installs its own
            signal.signal(number, lambda *_: self.signalled.set())
        if address:
            threading.Thread(target=self._fail_without_head, daemon=True).start()

    def _fail_without_head(self) -> None:
        """Calls to Ray would hang for a minute, and then end the process without a word."""
        head = await_lost_head()
        lost = f"the head of the Ray cluster at {head} is gone; once it is back, run `tuner resume`"
        self._end("failed", _report(TunerError(lost), self.folder), is_stuck=True)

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

    def _end(
        self, state: Phase, error: str = "", *, bad_input: bool = False, is_stuck: bool = False
    ) -> NoReturn:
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
        if self.record.state.mlflow_is_open and self.searches and (is_stuck or not status):
            # No session ended the job's run. A fresh process can, however stuck this one is.
            order = Order(folder=self.folder.path, task=CatchUp(status=status))
            os.execv(sys.executable, [*sys.orig_argv, order.model_dump_json()])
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


def _receive_order(scratch: Path) -> Order:
    with socket.socket(fileno=os.dup(sys.stdin.fileno())) as launcher:
        text, files, _, _ = socket.recv_fds(launcher, LONGEST_ORDER, 2)
    if not files:  # the launcher had no job after all
        _leave(scratch, 0)
    _lock, log_file = files
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log_file, stream.fileno())
    return Order.model_validate_json(text)


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    scratch, (preload, *given) = Path(sys.argv[1]), sys.argv[2:]
    if preload and not given:
        with suppress(Exception):  # it will fail again, once there is a log to say so in
            importlib.import_module(preload)
    order = Order.model_validate_json(given[0]) if given else _receive_order(scratch)
    os.environ.update(order.environment)
    folder = JobFolder(order.folder)
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(asctime)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    threading.Thread(target=_leave_with_launcher, args=(scratch,), daemon=True).start()
    try:
        _Run(folder, scratch, order.task).perform()
    except Exception as error:
        log.exception("the driver failed")
        _report(error, folder)
    finally:
        _leave(scratch, 1)


if __name__ == "__main__":
    main()
