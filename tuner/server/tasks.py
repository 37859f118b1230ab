"""The work that requests offload: whatever reads a user's file or runs a model."""

import io
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from tuner.analysis.backtests import backtest_table
from tuner.data import write_table
from tuner.export.format import MANIFEST, PRETRAINED, load, read_manifest
from tuner.export.model import Model
from tuner.export.pretrained import copy_whole, use_kept
from tuner.export.scoring import Score
from tuner.forecast.recipe import Member
from tuner.jobs import submit
from tuner.jobs.refit import refit
from tuner.server.schemas import ForecastRequest, Format
from tuner.spec import JobSpec
from tuner.store.folder import JobFolder, Workspace
from tuner.views import summary
from tuner.views.rows import json_rows

KEPT_MODELS = 4  # by each process


@dataclass(frozen=True)
class Rows:
    content: bytes
    model: str  # that made them
    notes: list[str]


def check(data: Path, spec: JobSpec, base: JobFolder | None) -> dict[str, Any]:
    _, plan = submit.prepare(data, spec, base.state() if base else None)
    return summary.check(plan)


def draft_job(data: Path, spec: JobSpec, base: JobFolder | None, staging: Workspace) -> JobFolder:
    return submit.create(staging, *submit.prepare(data, spec, base.state() if base else None))


def loaded(model: Path) -> Model:
    """A job's model, kept with its forecasters until the job writes another."""
    return _loaded(model, (model / MANIFEST).stat().st_mtime_ns)


@lru_cache(KEPT_MODELS)
def _loaded(model: Path, written: int) -> Model:
    use_kept(model, _workspace(model))
    return load(model)


def forecast(
    folder: Path, history: Path | None, future: Path | None, wanted: ForecastRequest, form: Format
) -> Rows:
    model = loaded(folder)
    if wanted.template:
        return _rows(model.template(history), model.members, form)
    sums = wanted.model_dump(include={"by", "over", "quantiles"})
    return _rows(model.predict(history, future, **sums), model.members, form)


def backtest(job: JobFolder, trial: int | None, form: Format) -> Rows:
    return _rows(backtest_table(job, trial), read_manifest(job.model(trial)).members, form)


def score(model: Path, forecast: Path, actuals: Path) -> Score:
    return loaded(model).score(forecast, actuals)


def archive(model: Path, scratch: Path) -> Path:
    copy_whole(model, scratch / "model", _workspace(model))
    return _zipped(scratch / "model")


def refitted(model: Path, data: Path, scratch: Path) -> Path:
    refit(loaded(model), data, scratch / "model")
    return _zipped(scratch / "model")


def _workspace(model: Path) -> Path:
    return JobFolder(model.parent).workspace.path


def _zipped(folder: Path) -> Path:
    """Pretrained weights are large and hardly shrink, so they are stored as they are."""
    with zipfile.ZipFile(path := folder.with_suffix(".zip"), "w") as packed:
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(folder)
            is_weights = name.parts[0] == PRETRAINED
            packed.write(file, name, zipfile.ZIP_STORED if is_weights else zipfile.ZIP_DEFLATED)
    return path


def _rows(frame: pd.DataFrame, members: list[Member], form: Format) -> Rows:
    names = (m.family.name + (f"-{m.trial}" if m.trial >= 0 else "") for m in members)
    return Rows(_encoded(frame, form), " + ".join(names), frame.attrs.get("notes", []))


def _encoded(frame: pd.DataFrame, form: Format) -> bytes:
    if form == "json":
        return json_rows(frame)
    if form == "parquet":
        return frame.to_parquet(index=False)
    text = io.StringIO()
    write_table(frame, text)
    return text.getvalue().encode()
