"""Stopping, extending and deleting jobs. A `tracking_uri` is the job's own, with its login."""

import shutil
import time

from tuner.driver.tasks import CatchUp
from tuner.errors import InputError, TunerError, UnknownJobError
from tuner.jobs.launch import Driver, halt
from tuner.spec import Budget
from tuner.store import events
from tuner.store.folder import JobFolder
from tuner.system.processes import child_environment, run_module

STOP_PATIENCE = 120


def stop(folder: JobFolder, tracking_uri: str | None = None) -> None:
    """Ask the driver to stop and wait until it has. A queued or interrupted job is marked so."""
    try:
        _stop(folder, tracking_uri)
    except (OSError, TunerError):
        if not folder.path.exists():
            raise UnknownJobError(f"job {folder.name} has just been deleted") from None
        raise


def _stop(folder: JobFolder, tracking_uri: str | None) -> None:
    deadline = time.monotonic() + STOP_PATIENCE
    while folder.owner() is not None:
        folder.stop_request.touch()
        if time.monotonic() > deadline:
            raise TunerError(f"job {folder.name} (process {folder.owner()}) does not stop")
        time.sleep(0.05)
    with folder.lock(), folder.record() as record:
        if record.state.phase not in ("queued", "running", "interrupted"):
            return
        halt(record, "stopped")
    if record.state.mlflow_is_open:
        Driver(folder, CatchUp(), tracking_uri=tracking_uri).wait()


def requeue(folder: JobFolder, budget: Budget) -> None:
    """Ready a job to run again. A budget given replaces the old: trials in all, time from now."""
    with folder.lock(), folder.record() as record:
        state = record.state
        if budget.trials and budget.trials < len(state.trials):
            raise InputError(
                f"trials is {budget.trials}, but the job already has {len(state.trials)} in all"
            )
        record.append(events.Queued())
        if budget.trials or budget.time_limit:
            seconds = budget.time_limit and state.elapsed + budget.time_limit
            record.append(events.Budgeted(trials=budget.trials, seconds=seconds))


def delete(folder: JobFolder, tracking_uri: str | None = None) -> None:
    """Remove a job that is not running, and what it logged to MLflow."""
    workspace = folder.workspace
    with folder.lock():
        state = folder.state()
        folder.path.rename(workspace.jobs / f".old-{state.id}-{folder.name}")
    # Files first: on a full disk, MLflow needs the room. An earlier crash's remains go too.
    for remains in workspace.jobs.glob(".old-*"):
        shutil.rmtree(remains, ignore_errors=True)
    server = state.plan.spec.tracking_uri
    if not (state.mlflow if server else workspace.database.exists()):
        return
    run_module(
        "tuner.tracking.forget",
        workspace.path,
        state.id,
        server or "",
        environment=child_environment(workspace.cache, tracking_uri),
        failure=f"job {folder.name} is deleted, but its MLflow runs remain",
    )
