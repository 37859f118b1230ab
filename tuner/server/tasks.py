"""The work that requests offload: whatever reads a user's file or runs a model."""

import io
import shutil
from pathlib import Path

from tuner.bundle import load
from tuner.data import write_table
from tuner.jobs import submit
from tuner.spec import JobSpec
from tuner.store.folder import JobFolder, Workspace


def draft_job(data: Path, spec: JobSpec, base: JobFolder | None, staging: Workspace) -> JobFolder:
    return submit.create(staging, *submit.prepare(data, spec, base.state() if base else None))


def archive(model: Path, scratch: Path) -> Path:
    return Path(shutil.make_archive(str(scratch / "model"), "zip", model))


def forecast(
    model: Path, history: Path | None, future: Path | None, template: bool, as_csv: bool
) -> str:
    loaded = load(model)
    frame = loaded.template(history) if template else loaded.predict(history, future)
    if as_csv:
        text = io.StringIO()
        write_table(frame, text)
        return text.getvalue()
    # pandas would write zoned times in UTC, and cannot write periods.
    times = frame.select_dtypes(exclude=["number", "bool", "object", "string", "category"])
    texts = {name: column.map(_time_text) for name, column in times.items()}
    return frame.assign(**texts).to_json(orient="records", date_format="iso", double_precision=15)


def _time_text(time: object) -> str:
    return time.isoformat() if hasattr(time, "isoformat") else str(time)
