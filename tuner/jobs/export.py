"""Copies a job's model to a folder, fitting it first if need be."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tuner.driver.tasks import Fit
from tuner.errors import ConflictError, InputError, TunerError
from tuner.export.example import sample
from tuner.export.format import MANIFEST, PRETRAINED, load
from tuner.export.pretrained import copy_whole
from tuner.jobs.launch import Driver, logs_to
from tuner.store.folder import JobFolder
from tuner.system.files import link_or_copy, replacing


def fitted_model(
    folder: JobFolder, trial: int | None = None, tracking_uri: str | None = None
) -> Path:
    """The folder of the job's best model, or of one trial, fitted on all the data."""
    if tracking_uri and not logs_to(folder, tracking_uri):
        raise InputError(
            f"tracking_uri is not where job {folder.name} logs; to move the job there, "
            f"run `tuner resume {folder.name} --tracking-uri URI`"
        )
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
        Driver(folder, Fit(trial=trial), tracking_uri=tracking_uri).wait()
    return folder.model(trial)


def export(
    folder: JobFolder,
    out: str | os.PathLike[str],
    trial: int | None = None,
    tracking_uri: str | None = None,
) -> Path:
    def copy(draft: Path) -> None:
        copy_whole(fitted_model(folder, trial, tracking_uri), draft, folder.workspace.path)

    return deliver(out, copy, trust_code=True)


def deliver(
    out: str | os.PathLike[str], fetch: Callable[[Path], None], *, trust_code: bool
) -> Path:
    """Only an earlier export is replaced, and only by one that loads and forecasts."""
    out = Path(out).expanduser().resolve()
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not (out / MANIFEST).exists()):
        raise InputError(f"{out} exists and is not an export; choose another folder")
    with replacing(out) as draft:
        fetch(draft)
        verify(draft, trust_code=trust_code)
        if out.is_dir():
            _keep_own_files(out, draft)
    return out


def _keep_own_files(old: Path, new: Path) -> None:
    """Such as a saved forecast. They are linked, not moved: a draft that fails is deleted."""

    def replaced(folder: str, names: list[str]) -> list[str]:
        ours = (name for name in names if name == PRETRAINED or (new / name).exists())
        return list(ours) if Path(folder) == old else []

    shutil.copytree(
        old, new, symlinks=True, ignore=replaced, copy_function=link_or_copy, dirs_exist_ok=True
    )


def verify(export: Path, *, trust_code: bool = True) -> None:
    try:
        model = load(export, trust_code=trust_code)
        panel = sample(model).panel
        forecast = model.fitted.forecast(panel, np.array([0]), panel.ends())
    except Exception as error:
        raise TunerError(f"the exported model does not forecast: {error}") from error
    if not np.isfinite(forecast).all():
        raise TunerError("the exported model gives forecasts that are not finite")
