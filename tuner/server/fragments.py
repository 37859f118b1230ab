"""The parts of pages that read data or run a model. Like the tasks, they are offloaded."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data import Dataset
from tuner.data.formats.files import load_table
from tuner.errors import InputError
from tuner.evaluation.layout import MOST_IN_OUTLOOK
from tuner.jobs import submit
from tuner.report import wording
from tuner.report.chart import history_chart
from tuner.report.findings import Findings
from tuner.report.outlook import Outlook, lacks_future, largest_first
from tuner.report.templating import environment
from tuner.server.errors import in_fields, without_paths
from tuner.server.tasks import loaded
from tuner.spec import DataOptions, JobSpec
from tuner.store.folder import JobFolder, Workspace
from tuner.views.status import JobStatus

TEMPLATES = Path(__file__).parent / "templates"
ROLES = {
    "time": "",
    "target": "to forecast",
    "id": "names the series",
    "known": "ahead of time",
    "past": "only observed",
    "static": "one per series",
    "weight": "",
    "benchmark": "my forecast",
}
MOST_COLUMNS = 500
SAMPLE_VALUES = 3
CHARTED_SERIES = 2
LISTED_SERIES = 10


def render(template: str, **values: Any) -> str:
    page = environment(TEMPLATES).get_template(template).render(in_fields=in_fields, **values)
    return page.encode(errors="replace").decode()


def preview(data: Path, spec: JobSpec, workspace: Workspace) -> str:
    """What `check` read, or its objection. Either way with the columns, to correct their roles."""
    named, plan, charts, error, columns = spec.model_dump(), None, [], None, {}
    try:
        columns = _columns(data, spec.sheet, spec.encoding)
        dataset, plan = submit.prepare(data, spec)
        named |= plan.data
        names = dataset.series_names()
        for row in largest_first(dataset)[:CHARTED_SERIES]:
            chart = history_chart(dataset.panel.y[row], lambda at: wording.times(dataset, at))
            charts.append((names[row], chart))
    except InputError as objection:
        error = without_paths(str(objection), workspace)
    roles = {name: role for role in reversed(ROLES) for name in np.ravel(named[role] or [])}
    values = {"columns": columns, "roles": roles, "ROLES": ROLES}
    return render("preview.html", plan=plan, charts=charts, error=error, **values)


def outlook(model: Path, future: Path | None, wanted: str) -> str:
    """The total, and the largest series whose names hold the `wanted` text."""
    job = JobFolder(model.parent)
    state = job.state()
    whole = _outlook(model, future, state.result and state.result.time)
    if not whole:
        return render("outlook.html", plan=state.plan, outlook=None)
    names, wanted = whole.names, wanted.strip().casefold()
    matches = [row for row in whole.by_size if wanted in names[row].casefold()]
    matches.sort(key=lambda row: names[row].casefold() != wanted)
    rows = np.array(matches[:LISTED_SERIES], int)
    part = (
        whole if np.isin(rows, whole.rows).all() else Outlook.of(loaded(model), whole.dataset, rows)
    )
    cards = list(part.cards(rows))
    return render("outlook.html", plan=state.plan, outlook=whole, cards=cards, matches=len(matches))


def findings(job: JobFolder, status: JobStatus) -> str:
    state = job.state()
    found = Findings(job, state, Dataset.load(job.data))
    return render("findings.html", job=status, plan=state.plan, findings=found)


@lru_cache(4)
def _columns(data: Path, sheet: str | None, encoding: str | None) -> dict[str, list[str]]:
    """Each one's first values."""
    table = load_table(data, DataOptions(sheet=sheet, encoding=encoding))
    shown = list(table.columns.items())[:MOST_COLUMNS]
    return {name: list(map(str, column.iloc[:SAMPLE_VALUES])) for name, column in shown}


@lru_cache(2)
def _outlook(model: Path, future: Path | None, chosen: float) -> Outlook | None:
    job = JobFolder(model.parent)
    dataset = Dataset.load(job.data)
    if future:
        dataset = dataset.with_future(future)
    elif (stored := Outlook.stored(job, job.state(), dataset)) or lacks_future(dataset):
        return stored
    return Outlook.of(loaded(model), dataset, largest_first(dataset)[:MOST_IN_OUTLOOK])
