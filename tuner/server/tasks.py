"""The work that requests offload: whatever reads a user's file or runs a model."""

import io
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic_core

from tuner.data import write_table
from tuner.export.format import load
from tuner.jobs import submit
from tuner.spec import JobSpec
from tuner.store.folder import JobFolder, Workspace
from tuner.views import summary


def check(data: Path, spec: JobSpec, base: JobFolder | None) -> dict[str, Any]:
    _, plan = submit.prepare(data, spec, base.state() if base else None)
    return summary.check(plan)


def draft_job(data: Path, spec: JobSpec, base: JobFolder | None, staging: Workspace) -> JobFolder:
    return submit.create(staging, *submit.prepare(data, spec, base.state() if base else None))


def archive(model: Path, scratch: Path) -> Path:
    return Path(shutil.make_archive(str(scratch / "model"), "zip", model))


def forecast(
    model: Path, history: Path | None, future: Path | None, template: bool, as_csv: bool
) -> bytes:
    loaded = load(model)
    frame = loaded.template(history) if template else loaded.predict(history, future)
    if not as_csv:
        return json_rows(frame)
    text = io.StringIO()
    write_table(frame, text)
    return text.getvalue().encode()


def json_rows(frame: pd.DataFrame) -> bytes:
    """pandas' own would round small numbers, turn zoned times to UTC, and fail on periods."""
    columns = [_plain(column) for _, column in frame.items()]
    names = list(frame.columns)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    return pydantic_core.to_json(rows, inf_nan_mode="null")


def _plain(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "f" and not column.hasnans:
        return column.tolist()
    codes, distinct = column.factorize()  # few, beside the rows; a missing value's code is -1
    values = [*map(_plain_value, distinct.tolist()), None]
    return np.array(values, object)[codes].tolist()


def _plain_value(value: object) -> object:
    if isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
