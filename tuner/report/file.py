"""Where a job keeps its report, and whether that still shows what the record says."""

from pathlib import Path

from tuner.analysis.explaining import explanation_file
from tuner.store.folder import JobFolder
from tuner.store.state import JobState

DOCTYPE = "<!doctype html>"


def path_of(folder: JobFolder) -> Path:
    return folder.path / "report.html"


def first_line(folder: JobFolder, state: JobState) -> str:
    """It changes whenever a trial ends, or a model is chosen or explained."""
    ended = len(state.trials) + len(state.baselines) - len(state.unfinished)
    chosen = state.result.time if state.result else 0
    explanation = explanation_file(folder)
    explained = explanation.stat().st_mtime_ns if explanation.exists() else 0
    return f"{DOCTYPE}<!-- {ended} {chosen} {explained} -->\n"


def is_current(folder: JobFolder, state: JobState) -> bool:
    try:
        with path_of(folder).open(encoding="utf-8") as file:
            return file.readline() == first_line(folder, state)
    except OSError:
        return False
