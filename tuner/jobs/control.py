"""Stopping, extending and deleting jobs."""

import shutil
import tempfile
import time
from pathlib import Path

from tuner.errors import InputError, TunerError
from tuner.spec import Budget
from tuner.store.folder import JobFolder

STOP_PATIENCE = 60


def stop(folder: JobFolder) -> None:
    """Ask the driver to stop and wait until it has. A queued or interrupted job is marked so."""
    deadline = time.monotonic() + STOP_PATIENCE
    while folder.owner() is not None:
        folder.stop_request.touch()
        if time.monotonic() > deadline:
            raise TunerError(f"job {folder.name} (process {folder.owner()}) does not stop")
        time.sleep(0.05)
    with folder.lock(), folder.record() as record:
        if record.state.phase in ("queued", "running"):
            record.append("queued")  # or the time since a crash would count as running time
            record.append("halted", state="stopped", error="", bad_input=False)


def requeue(folder: JobFolder, budget: Budget) -> None:
    """Ready a job to run again. A budget given replaces the old: trials in all, time from now."""
    with folder.lock(), folder.record() as record:
        state = record.state
        if budget.trials and budget.trials < len(state.trials):
            raise InputError(
                f"trials is {budget.trials}, but the job already has {len(state.trials)} in all"
            )
        record.append("queued")
        if budget.trials or budget.time_limit:
            seconds = budget.time_limit and state.elapsed + budget.time_limit
            record.append("budget", trials=budget.trials, seconds=seconds)


def delete(folder: JobFolder) -> None:
    """Remove a job that is not running."""
    with folder.lock(), tempfile.TemporaryDirectory(prefix=".old-", dir=folder.path.parent) as bin:
        shutil.rmtree(folder.workspace.artifacts / folder.state().id, ignore_errors=True)
        folder.path.rename(Path(bin, folder.name))
