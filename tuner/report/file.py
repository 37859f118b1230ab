"""Where a job keeps its report, and whether that still shows what the record says."""

from pathlib import Path

from tuner.store.folder import JobFolder
from tuner.store.state import JobState


def path_of(folder: JobFolder) -> Path:
    return folder.path / "report.html"


def first_line(state: JobState) -> str:
    """It changes whenever a trial ends or a model is chosen."""
    ended = len(state.trials) + len(state.baselines) - len(state.unfinished)
    chosen = state.result.time if state.result else 0
    return f"<!doctype html><!-- {ended} {chosen} -->\n"


def is_current(folder: JobFolder, state: JobState) -> bool:
    try:
        with path_of(folder).open(encoding="utf-8") as file:
            return file.readline() == first_line(state)
    except OSError:
        return False
