"""The Python interface: `tune`, and the job that it returns."""

import html
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tuner.export.format import load
from tuner.export.model import Table
from tuner.jobs import control, submit
from tuner.jobs.export import export, fitted_model
from tuner.jobs.launch import Driver
from tuner.jobs.register import Registration, register
from tuner.jobs.report import report_file
from tuner.spec import Budget, Placement, parse
from tuner.store.folder import JobFolder, Workspace
from tuner.store.state import JobState
from tuner.views import summary
from tuner.views.progress import Progress
from tuner.views.status import JobStatus

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Folder = str | os.PathLike[str]
SHOWN_MODELS = 10


@dataclass(frozen=True, repr=False)
class Job:
    folder: JobFolder

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def status(self) -> JobStatus:
        """What `tuner status --json` prints."""
        return summary.status(self.folder)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every model that was scored on all folds, best first."""
        board = pd.DataFrame(summary.leaderboard(self.folder.state()))
        return board.astype({"trial": "Int64"}) if len(board) else board

    def export(self, out: Folder, *, trial: int | None = None) -> Path:
        """Write the best model, or one trial, fitted on all the data. Returns the folder."""
        return export(self.folder, out, trial)

    def register(
        self,
        name: str,
        *,
        trial: int | None = None,
        force: bool = False,
        tracking_uri: str | None = None,
    ) -> Registration:
        """Add a version to MLflow's registry. It takes the alias `champion` if it wins it."""
        return register(self.folder, name, trial, force=force, tracking_uri=tracking_uri)

    def report(self) -> Path:
        """The job's report, as one HTML file."""
        return report_file(self.folder)

    def plot(
        self, history: Table | None = None, future: Table | None = None, **options: Any
    ) -> "Figure":
        """Draw the best model's forecast. The arguments are those of `Model.plot`."""
        return load(fitted_model(self.folder), trust_code=True).plot(history, future, **options)

    def resume(
        self,
        *,
        trials: int | None = None,
        time_limit: float | str | None = None,
        tracking_uri: str | None = None,
        progress: bool = True,
    ) -> "Job":
        """Finish the job, or extend it to `trials` in all or by `time_limit` more."""
        since = time.time()
        parse(Placement, {"tracking_uri": tracking_uri})
        control.requeue(self.folder, parse(Budget, {"trials": trials, "time_limit": time_limit}))
        return self._run(tracking_uri, since, progress)

    def _run(self, tracking_uri: str | None, since: float, progress: bool) -> "Job":
        with Progress(self.folder) as display:
            driver = Driver(self.folder, tracking_uri=tracking_uri, since=since)
            driver.wait(display.follow if progress else None)
        return self

    def __repr__(self) -> str:
        return f"<tuner job {self.name}: {self.status['state']}>"

    def _repr_html_(self) -> str:
        """In a notebook: the verdict, and the top of the leaderboard with every baseline."""
        status, board = self.status, self.leaderboard
        verdict = status["holdout"]["verdict"] if status["holdout"] else ""
        heading = (
            f"<p><b>{html.escape(self.name)}</b>: {status['state']}. {html.escape(verdict)}</p>"
        )
        if board.empty:
            return heading
        shown = (board.index < SHOWN_MODELS) | board["trial"].isna() | (board["weight"] > 0)
        columns = ["name", status["metric"], "coverage", "seconds", "weight"]
        return heading + str(board.loc[shown, columns].to_html(float_format="{:.4g}".format))


def tune(
    data: Table,
    *,
    workspace: Folder | None = None,
    from_job: "str | Job | None" = None,
    progress: bool = True,
    **options: Any,
) -> Job:
    """Tune forecasters on a file or DataFrame, and return the finished job.

    `options` are those of `tuner run`, with underscores: `horizon=24, time_limit="2m"`. `space`
    is a file or a dict, and `from_job` is `--from`. Bad input raises `InputError` before training.
    """
    since, home = time.time(), Workspace.at(workspace)
    earlier = _earlier(from_job, home)
    spec = submit.resolve(options, earlier)
    job = Job(submit.create(home, *submit.prepare(data, spec, earlier)))
    return job._run(spec.tracking_uri, since, progress)


def check(
    data: Table,
    *,
    workspace: Folder | None = None,
    from_job: "str | Job | None" = None,
    **options: Any,
) -> dict[str, Any]:
    """What `tune` would read and run, as `tuner check --json` prints it. Trains nothing."""
    earlier = _earlier(from_job, Workspace.at(workspace))
    _, plan = submit.prepare(data, submit.resolve(options, earlier), earlier)
    return summary.check(plan)


def _earlier(job: "str | Job | None", workspace: Workspace) -> JobState | None:
    if not job:
        return None
    return (job.folder if isinstance(job, Job) else workspace.job(job)).state()


def open_job(name: str, workspace: Folder | None = None) -> Job:
    """A job that is already in a workspace."""
    return Job(Workspace.at(workspace).job(name))
