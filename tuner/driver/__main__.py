"""python -m tuner.driver JOB_FOLDER SCRATCH TASK. `jobs.launch` starts it, holding the job's lock.

TASK is `search`, `finish` (fit the best so far) or a trial's number (fit that trial).
"""

import errno
import logging
import os
import shutil
import signal
import sqlite3
import sys
import threading
from pathlib import Path

from tuner.cluster.connection import connect
from tuner.credentials import without_password
from tuner.errors import InputError, TunerError
from tuner.processes import end_session
from tuner.store.folder import JobFolder
from tuner.store.record import Record

log = logging.getLogger("tuner.driver")


def _work(folder: JobFolder, record: Record, scratch: Path, task: str) -> str:
    address = record.state.plan["spec"]["ray_address"]
    connect(address, scratch)
    signalled = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):  # after Ray, which installs its own
        signal.signal(number, lambda *_: signalled.set())
    from tuner.driver.session import Session

    session = Session(folder, record, lambda: signalled.is_set() or folder.stop_request.exists())
    state = "failed" if task == "search" else record.state.phase
    try:
        if task == "search":
            state = session.run()
        elif task == "finish":
            session.finish()
        else:
            session.fit_trial(int(task))
    finally:
        session.mirror.close(state)
    return state


def _explain(error: Exception) -> str:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if full or (isinstance(error, sqlite3.Error) and "full" in str(error)):
        return "the disk is full. Free some space, then run `tuner resume`"
    message = str(error) if isinstance(error, TunerError | InputError) else repr(error)
    return without_password(message)


def _leave(scratch: Path, status: int) -> None:
    """Everything is recorded by now, and Ray's own shutdown would take seconds."""
    end_session(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(status)


def _leave_with_launcher(scratch: Path) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the launcher's end of the pipe closes
    _leave(scratch, 1)


def main() -> None:
    folder, scratch, task = JobFolder(Path(sys.argv[1])), Path(sys.argv[2]), sys.argv[3]
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    threading.Thread(target=_leave_with_launcher, args=(scratch,), daemon=True).start()
    status = 1
    try:
        record, state, message = folder.record(), "failed", ""
        try:
            state, status = _work(folder, record, scratch, task), 0
        except Exception as error:
            message, status = _explain(error), 2 if isinstance(error, InputError) else 1
            # The launcher reads this pipe, which works even when the disk is full.
            os.write(int(os.environ["TUNER_ERROR_FD"]), message.encode()[:4000])
            log.exception("the driver failed")
        if task == "search":
            record.append("halted", state=state, error=message, bad_input=status == 2)
    finally:
        _leave(scratch, status)


if __name__ == "__main__":
    main()
