"""One run of the driver on a job: search and finish it, or fit or register a model of it."""

import importlib
import json
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tuner.data import Dataset
from tuner.driver.champion import Contest, challenge
from tuner.driver.finishing import Finisher
from tuner.driver.loop import search
from tuner.driver.refitting import Refitter
from tuner.driver.tasks import Fit, Register, Search, Task
from tuner.execution.cluster.pool import RayPool
from tuner.execution.executor import Control, StoppedError
from tuner.execution.worker import Problem
from tuner.export.format import read_manifest
from tuner.export.model import Model
from tuner.report import file as report
from tuner.search.scheduler import Scheduler
from tuner.store.events import Noted, Phase
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore
from tuner.store.record import Record
from tuner.system.files import remove_partial, replacing
from tuner.tracking.mirror import Mirror

log = logging.getLogger(__name__)

WRAP_UP_SECONDS = 3.0  # choosing the ensemble, the model's files, the report, the last of MLflow
REPORT = "tuner.report.page"


class Session:
    def __init__(
        self, folder: JobFolder, record: Record, stop_requested: Callable[[], bool]
    ) -> None:
        self.folder, self.record, self.state = folder, record, record.state
        self.stop_requested = stop_requested
        self.plan = self.state.plan
        self.dataset = Dataset.load(folder.data)
        self.problem = Problem(
            self.dataset.panel, self.plan.setup, self.plan.spec.gap, self.plan.families
        )
        self.pool = RayPool(self.problem, self.plan.spec, self.plan.families, self.note)
        remove_partial(folder.path)
        self.mirror = Mirror(folder, record, self.plan)
        self.scheduler = Scheduler(self.plan, self.state, record.append)

    def perform(self, task: Task) -> Phase:
        """Returns the job's state."""
        state: Phase = "failed" if isinstance(task, Search) else self.state.phase
        if isinstance(task, Register):
            self.mirror.close(state)  # first: MLflow's lazy imports are not safe from two threads
            task.reply.write_text(json.dumps(self.register(task.name, task.trial, task.force)))
            return state
        try:
            if isinstance(task, Search):
                state = self.run()
            elif isinstance(task, Fit) and task.trial is not None:
                self.fit_trial(task.trial)
            else:
                self.finish()
        finally:
            self.mirror.close(state)
        return state

    def run(self) -> Phase:
        """Search, then finish. Returns the state that the job ends in."""
        deadline = self.state.deadline - WRAP_UP_SECONDS
        control = Control(lambda: deadline - time.time(), self.stop_requested)
        try:
            search(self.scheduler, self.pool, ForecastStore(self.folder.forecasts), control)
            # A job that resumes with its time spent still gets its best trials refitted.
            deadline = max(deadline, time.time() + self.scheduler.reserve(self.pool.slots))
            self.finish(control)
        except StoppedError:
            return "stopped"
        return "finished"

    def finish(self, control: Control | None = None) -> None:
        # Imported while the workers refit, as the driver has nothing else to do then.
        drawing = threading.Thread(target=importlib.import_module, args=[REPORT], daemon=True)
        drawing.start()
        if not (self.state.result_is_current and self.folder.model().exists()):
            model, result = self.finisher(control).best()
            self._write(model, self.folder.model())
            self.record.append(result)
        drawing.join()
        try:
            if not report.is_current(self.folder, self.state):
                importlib.import_module(REPORT).write_report(self.folder, self.state, self.dataset)
        except Exception:  # the job is done all the same, and `tuner report` tries again
            log.exception("the report could not be written")

    def fit_trial(self, number: int) -> None:
        self._write(self.finisher().single(self.state.trial(number)), self.folder.model(number))

    def register(self, name: str, trial: int | None, force: bool) -> dict[str, Any]:
        """Add a version of a fitted model, which becomes the champion if it earns that."""
        from tuner.tracking.registry import RegisteredModel

        registered = RegisteredModel(self.folder.workspace, self.plan.spec.tracking_uri, name)
        manifest, champion = read_manifest(self.folder.model(trial)), registered.champion()
        if not champion or force:
            contest = Contest(True, "it was forced" if champion else "no version had the alias")
        else:
            holdout, theirs = manifest.about["holdout"], registered.manifest(champion)
            recipe = theirs.recipe if theirs else None
            score = holdout["score"] if holdout else None
            contest = challenge(self.finisher(), manifest.recipe, score, recipe)
        tags = {"job": self.state.name, "model": manifest.about["model"]}
        outcome = f"{'Made' if contest.won else 'Not made'} the champion: {contest.reason}."
        version = registered.add(self.folder.model(trial), outcome, tags, promote=contest.won)
        holder = int(champion.version) if champion and not contest.won else version
        return {"name": name, "version": version, "champion": holder, **asdict(contest)}

    def note(self, text: str) -> None:
        if text not in self.state.notes:
            self.record.append(Noted(text=text))

    def finisher(self, control: Control | None = None) -> Finisher:
        control = control or Control(lambda: math.inf, self.stop_requested)
        refitter = Refitter(self.scheduler, self.pool, control)
        return Finisher(self.folder, self.dataset, self.problem, refitter)

    def _write(self, model: Model, path: Path) -> None:
        from tuner.tracking.flavor import save_model

        with replacing(path) as draft:
            save_model(model, draft)
