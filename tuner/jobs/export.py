"""Copies a job's model out of its workspace, fitting it first if need be."""

import os
import shutil
from pathlib import Path

from tuner.bundle import MANIFEST, load
from tuner.errors import ConflictError, InputError
from tuner.files import replacing
from tuner.jobs.launch import Driver
from tuner.store.folder import JobFolder


def fitted_model(folder: JobFolder, trial: int | None = None) -> Path:
    """The folder of the job's best model, or of one trial, fitted on all the data."""
    state = folder.state()
    if trial is None:
        if not state.ranked():
            raise ConflictError(f"job {folder.name} has no scored model yet; resume it first")
        ready = state.result_is_current
    elif trial not in state.trials:
        raise InputError(f"job {folder.name} has no trial {trial}")
    elif state.trials[trial].state == "failed":
        raise InputError(f"trial {trial} failed: {state.trials[trial].reason}")
    else:
        ready = True
    if not (ready and folder.model(trial).exists()):
        Driver(folder, "finish" if trial is None else str(trial)).wait()
    return folder.model(trial)


def export(folder: JobFolder, out: str | os.PathLike[str], trial: int | None = None) -> Path:
    """Only an earlier export is replaced, and only by one that loads and forecasts."""
    out = Path(out).resolve()
    if out.exists() and not (
        out.is_dir() and ((out / MANIFEST).exists() or not any(out.iterdir()))
    ):
        raise InputError(f"{out} exists and is not an export; choose another folder")
    source = fitted_model(folder, trial)
    with replacing(out) as draft:
        shutil.copytree(source, draft)
        load(draft, trust_code=True)
    return out
