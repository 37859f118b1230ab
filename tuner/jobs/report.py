"""Finds a job's report, writing it first if it is missing or behind the job."""

from pathlib import Path

from tuner.errors import ConflictError
from tuner.report.file import is_current, path_of
from tuner.store.folder import JobFolder
from tuner.system.processes import child_environment, run_module


def report_file(folder: JobFolder) -> Path:
    """One self-contained HTML file. A job that is running or stopped gets one too."""
    state = folder.state()
    if not state.ranked():
        raise ConflictError(f"job {folder.name} has no scored model yet, so it has no report")
    if not is_current(folder, state):
        # In a process of its own, as it may load the job's data and model.
        run_module(
            "tuner.report",
            folder.path,
            environment=child_environment(folder.workspace.cache),
            failure=f"cannot write the report of job {folder.name}",
        )
    return path_of(folder)
