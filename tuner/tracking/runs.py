"""A job as MLflow shows it: an experiment, a parent run, and a child run per trial."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlflow  # noqa: F401  # before its submodules, or two threads that import it can deadlock
import pandas as pd
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from tuner.data import write_table
from tuner.planning.plan import Plan
from tuner.report import file as report
from tuner.store.events import Tracked
from tuner.store.folder import JobFolder
from tuner.store.record import Record
from tuner.store.state import Trial
from tuner.tracking import shipped
from tuner.tracking.store import artifact_location, open_client, retrying
from tuner.tracking.view import JOB_VIEW
from tuner.views import summary

JOB_TAG, TRIAL_TAG, STATE_TAG = "tuner.job", "tuner.trial", "state"
MODEL_TAG = "tuner.model"  # when the model that the parent run holds was chosen
RUN_STATUS = {"complete": "FINISHED", "finished": "FINISHED", "failed": "FAILED"}  # else KILLED


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


class JobRuns:
    """Every write can be repeated: runs are found by tag, and metrics keep the record's times."""

    def __init__(self, folder: JobFolder, record: Record, plan: Plan) -> None:
        self.folder, self.state, self.plan = folder, record.state, plan
        self.client = open_client(folder.workspace, plan.spec.tracking_uri)
        self._query = f"tags.`{JOB_TAG}` = '{self.state.id}'"
        self.experiment = self._experiment()
        self.runs: dict[str | None, str] = {}  # by trial number; None is the parent
        self.logged: set[int] = set()
        self.uploaded: str | None = None
        for run in self._existing():
            number = run.data.tags.get(TRIAL_TAG)
            self.runs[number] = run.info.run_id
            deleted = run.info.lifecycle_stage == "deleted"
            if number is None:
                self.uploaded = run.data.tags.get(MODEL_TAG)
                if deleted:  # it would refuse every write
                    self.client.restore_run(run.info.run_id)
            elif run.info.status != "RUNNING" or deleted:
                self.logged.add(int(number))
        self.parent = self._run(None, self.state.name, self.state.created, {})
        self.client.update_run(self.parent, "RUNNING")
        self._log(self.parent, [], self._job_params(), {STATE_TAG: "running"})
        ids = {"experiment_id": self.experiment, "run_id": self.parent}
        if self.state.mlflow != ids:
            record.append(Tracked(experiment_id=self.experiment, run_id=self.parent))

    def log_trial(self, trial: Trial) -> None:
        ended = _milliseconds(trial.ended or 0)
        metrics = [Metric("seconds", trial.seconds, ended, 0)]
        newest = max(trial.folds, default=None)
        for result in trial.results:
            time = _milliseconds(result.time)
            if result.brief or result.fold == newest:
                metrics += [Metric("train_loss", loss, time, n) for n, loss in result.curve]
            named = {f"fold_{name}": value for name, value in result.metrics.items()}
            metrics += [Metric(key, value, time, result.fold) for key, value in named.items()]
        # Only complete trials have a `score`, so sorting by it never puts a pruned one first.
        if trial.score is not None:
            scores = {"score": trial.score, **trial.metrics}
            # First, since MLflow's comparison plots start with the metric that came first.
            metrics[:0] = [Metric(name, value, ended, 0) for name, value in scores.items()]
        elif known := trial.best_known:
            metrics.append(Metric("partial_score", known[1], ended, 0))

        tags = {"mlflow.parentRunId": self.parent, TRIAL_TAG: str(trial.number)}
        run = self._run(str(trial.number), trial.label, trial.started, tags)
        described = {STATE_TAG: trial.state} | ({"reason": trial.reason} if trial.reason else {})
        self._log(run, metrics, {"model": trial.model, **trial.params}, described)
        self.client.set_terminated(run, RUN_STATUS.get(trial.state, "KILLED"), ended)
        self.logged.add(trial.number)

    def log_result(self, ending: str) -> None:
        state, tags = self.state, dict[str, str]()
        result = state.current_result
        metrics = [
            Metric(f"baseline_{trial.model}", trial.score, _milliseconds(trial.ended or 0), 0)
            for trial in state.baselines.values()
            if trial.score is not None
        ]
        if result:
            scores = {"score": result.score, **result.metrics}
            tags["best_model"] = result.model
            tags["members"] = shipped.members(state, result.weights)
            tags["mlflow.note.content"] = shipped.description(state, result.weights, result.holdout)
            if holdout := result.holdout:
                scores |= {f"holdout_{name}": value for name, value in holdout["metrics"].items()}
                scores["holdout_gain"] = holdout["gain"]
            # MLflow shows the value at the highest step, so an extended job's comes later.
            time, step = _milliseconds(result.time), len(state.trials)
            metrics += [Metric(name, value, time, step) for name, value in scores.items()]
        self._log(self.parent, metrics, {}, tags)
        try:
            with retrying():  # a model is a request per file, and one fault would restart them all
                self._log_files()
        finally:  # a store that takes no files must not leave the run open
            self.end(ending)

    def end(self, ending: str) -> None:
        self.client.set_tag(self.parent, STATE_TAG, ending)
        self.client.set_terminated(self.parent, RUN_STATUS.get(ending, "KILLED"))

    @property
    def artifact_uri(self) -> str:
        return str(self.client.get_run(self.parent).info.artifact_uri)

    def log_plan(self) -> None:
        self.client.log_dict(self.parent, summary.check(self.plan), "plan.json")

    def _log_files(self) -> None:
        state, result = self.state, self.state.current_result
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "best_config.yaml").write_text(shipped.as_space(state))
            write_table(pd.DataFrame(summary.leaderboard(state)), Path(scratch, "leaderboard.csv"))
            if report.is_current(self.folder, state):
                shutil.copy(report.path_of(self.folder), scratch)
            self.client.log_artifacts(self.parent, scratch)
        if result and self.uploaded != str(result.time):
            self.client.log_artifacts(self.parent, str(self.folder.model()), "model")
            self.client.set_tag(self.parent, MODEL_TAG, str(result.time))

    def _experiment(self) -> str:
        """The job's own experiment, under its name unless another job has that on this server."""
        state, remote = self.state, self.plan.spec.tracking_uri
        # Found by its tag, since a user may have renamed or deleted it.
        for own in self.client.search_experiments(ViewType.ALL, filter_string=self._query):
            if own.lifecycle_stage == "deleted":
                self.client.restore_experiment(own.experiment_id)
            return str(own.experiment_id)
        location = artifact_location(self.folder.workspace, remote, state.id)
        for name in (state.name, f"{state.name}-{state.id[:8]}"):
            if not self.client.get_experiment_by_name(name):
                tags = {JOB_TAG: state.id, **JOB_VIEW}
                return str(self.client.create_experiment(name, location, tags))
        raise RuntimeError(f"the experiment name {name} is taken")

    def _existing(self) -> Iterator[Run]:
        token, query = None, self._query
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _run(self, key: str | None, name: str, started: float, tags: dict[str, str]) -> str:
        if key not in self.runs:
            tags = tags | {JOB_TAG: self.state.id, "mlflow.source.name": "tuner"}
            run = self.client.create_run(self.experiment, _milliseconds(started), tags, name)
            self.runs[key] = run.info.run_id
        return self.runs[key]

    def _log(
        self, run: str, metrics: list[Metric], params: dict[str, Any], tags: dict[str, str]
    ) -> None:
        self.client.log_batch(
            run,
            metrics,
            [Param(name, str(value)) for name, value in params.items()],
            [RunTag(name, value) for name, value in tags.items()],
        )

    def _job_params(self) -> dict[str, Any]:
        plan = self.plan
        data = ("digest", "series", "observations", "start", "end", "freq", "season", "target")
        return {
            "horizon": plan.spec.horizon,
            "metric": plan.setup.metric,
            "seed": plan.spec.seed,
            "models": ",".join(plan.families),
            "folds": len(plan.validation.folds),
            **{fold["name"].replace(" ", "_"): json.dumps(fold) for fold in plan.fold_dates},
            **{f"data_{key}": summary.check(plan)[key] for key in data},
            **{f"version_{name}": version for name, version in self.state.versions.items()},
        }
