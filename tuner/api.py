"""The Python interface: `tune`, and the job that it returns."""

import html
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tuner.analysis.comparing import Comparison
from tuner.analysis.explaining import Explanation
from tuner.export.format import load
from tuner.export.model import Table
from tuner.export.pretrained import use_kept
from tuner.jobs import analysis, control, submit
from tuner.jobs.export import export, fitted_model
from tuner.jobs.launch import Driver, Standby
from tuner.jobs.register import Registration, register
from tuner.jobs.report import report_file
from tuner.spec import Budget, Placement, parse
from tuner.store.folder import JobFolder, Workspace
from tuner.store.state import JobState
from tuner.views import summary
from tuner.views.progress import Progress
from tuner.views.status import JobStatus
from tuner.views.terminal import describe_check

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

    def backtest(self, trial: int | None = None) -> pd.DataFrame:
        """The best model's or a trial's forecasts of the folds and holdout, with the actuals."""
        return analysis.backtest(self.folder, trial)

    def explain(self, *, time_limit: float | str | None = None) -> Explanation:
        """What each input is worth out of sample, and the response to each known covariate."""
        return analysis.explain(self.folder, time_limit)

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
        use_kept(model := fitted_model(self.folder), self.folder.workspace.path)
        return load(model, trust_code=True).plot(history, future, **options)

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

    def _run(
        self, tracking_uri: str | None, since: float, progress: bool, standby: Standby | None = None
    ) -> "Job":
        with Progress(self.folder) as display:
            driver = Driver(self.folder, tracking_uri=tracking_uri, since=since, standby=standby)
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
    with Standby(home) as standby:  # it starts up while the data are read
        job = Job(submit.create(home, *submit.prepare(data, spec, earlier)))
        return job._run(spec.tracking_uri, since, progress, standby)


class Check(dict[str, Any]):
    """A dict that prints as `tuner check` does."""

    def __repr__(self) -> str:
        return describe_check(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def check(
    data: Table,
    *,
    workspace: Folder | None = None,
    from_job: "str | Job | None" = None,
    **options: Any,
) -> Check:
    """What `tune` would read and run, as `tuner check --json` prints it. Trains nothing."""
    earlier = _earlier(from_job, Workspace.at(workspace))
    _, plan = submit.prepare(data, submit.resolve(options, earlier), earlier)
    return Check(summary.check(plan))


def compare(a: str | Job, b: str | Job, *, workspace: Folder | None = None) -> Comparison:
    """Two jobs on the holdout points that they share. The gain is that of `a` over `b`."""
    home = Workspace.at(workspace)
    return analysis.compare(_folder(a, home), _folder(b, home))


def _earlier(job: str | Job | None, workspace: Workspace) -> JobState | None:
    return _folder(job, workspace).state() if job else None


def _folder(job: str | Job, workspace: Workspace) -> JobFolder:
    return job.folder if isinstance(job, Job) else workspace.job(job)


def open_job(name: str, workspace: Folder | None = None) -> Job:
    """A job that is already in a workspace."""
    return Job(Workspace.at(workspace).job(name))
