"""Copies a job's model to a folder or to the registry, fitting it first if need be."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tuner.bundle import MANIFEST, load
from tuner.errors import ConflictError, InputError, TunerError
from tuner.files import replacing
from tuner.jobs.launch import Driver
from tuner.pyfunc import sample
from tuner.spec import NAME_PATTERN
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
    def copy(draft: Path) -> None:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(fitted_model(folder, trial), draft, ignore=ignored)

    return deliver(out, copy, trust_code=True)


def deliver(
    out: str | os.PathLike[str], fetch: Callable[[Path], None], *, trust_code: bool
) -> Path:
    """Only an earlier export is replaced, and only by one that loads and forecasts."""
    out = Path(out).expanduser().resolve()
    present = {entry.name for entry in out.iterdir()} if out.is_dir() else set()
    if out.is_file() or (present and MANIFEST not in present):
        raise InputError(f"{out} exists and is not an export; choose another folder")
    with replacing(out) as draft:
        fetch(draft)
        _check(draft, trust_code=trust_code)
        for name in present - {entry.name for entry in draft.iterdir()}:
            (out / name).rename(draft / name)  # the user's own, such as a saved forecast
    return out


def _check(export: Path, *, trust_code: bool = True) -> None:
    try:
        model = load(export, trust_code=trust_code)
        panel = sample(model).panel
        forecast = model.forecast(panel, np.array([0]), panel.ends())
    except Exception as error:
        raise TunerError(f"the exported model does not forecast: {error}") from error
    if not np.isfinite(forecast).all():
        raise TunerError("the exported model gives forecasts that are not finite")


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    champion: int  # the version that has the alias now
    won: bool
    reason: str
    score: float | None  # on the job's holdout, if the two were compared
    champion_score: float | None


def check_model_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"register is {name!r:.60}, but takes letters, digits and . _ - only")


def register(
    folder: JobFolder,
    name: str,
    trial: int | None = None,
    *,
    force: bool = False,
    tracking_uri: str | None = None,
) -> Registration:
    """Add the model to the job's MLflow registry. The driver does it, since it may need to fit."""
    check_model_name(name)
    source = fitted_model(folder, trial)
    _check(source)
    with tempfile.TemporaryDirectory() as scratch:
        request = Path(scratch, "request.json")
        request.write_text(json.dumps({"name": name, "trial": trial, "force": force}))
        Driver(folder, f"register {request}", tracking_uri=tracking_uri).wait()
        return Registration(**json.loads(request.read_text()))
