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

from tuner.bundle import Model, Recipe, read_manifest
from tuner.cluster.pool import RayPool
from tuner.data import Dataset
from tuner.driver.champion import Contest, challenge
from tuner.driver.executor import Control, StoppedError
from tuner.driver.finishing import Finisher
from tuner.driver.loop import search
from tuner.family import JAX_MODEL
from tuner.files import remove_partial, replacing
from tuner.plan import Plan
from tuner.report import file as report
from tuner.search.scheduler import Scheduler
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore
from tuner.store.record import Record
from tuner.tracking.mirror import Mirror
from tuner.worker import Problem

log = logging.getLogger(__name__)

WRAP_UP_SECONDS = 3.0  # choosing the ensemble, the model's files, the report, the last of MLflow
REPORT = "tuner.report.page"


class Session:
    def __init__(
        self, folder: JobFolder, record: Record, stop_requested: Callable[[], bool]
    ) -> None:
        self.folder, self.record, self.state = folder, record, record.state
        self.stop_requested = stop_requested
        self.plan = Plan.model_validate(self.state.plan)
        self.dataset = Dataset.load(folder.data)
        self.problem = Problem(
            self.dataset.panel, self.plan.setup, self.plan.spec.gap, self.plan.families
        )
        self.pool = RayPool(self.problem, self.plan.spec, self.plan.families)
        remove_partial(folder.path)
        self.mirror = Mirror(folder, record, self.plan)
        self.scheduler = Scheduler(self.plan, self.state, record.append)

    def perform(self, task: str) -> str:
        """Do `search`, `finish`, `register REQUEST` or a trial's fit, by its number.

        REQUEST is a JSON file of the arguments of `register`, and is replaced by its result.
        Returns the job's state.
        """
        state = "failed" if task == "search" else self.state.phase
        if task.startswith("register "):
            self.mirror.close(state)  # first: MLflow's lazy imports are not safe from two threads
            request = Path(task.removeprefix("register "))
            request.write_text(json.dumps(self.register(**json.loads(request.read_text()))))
            return state
        try:
            if task == "search":
                state = self.run()
            elif task == "finish":
                self.finish()
            else:
                self.fit_trial(int(task))
        finally:
            self.mirror.close(state)
        return state

    def run(self) -> str:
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
            self.record.append("chosen", **result)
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
            holdout, theirs = manifest["about"]["holdout"], registered.manifest(champion)
            # On GPUs, that family has workers of its own, and the champion may use it.
            self.pool.models.add(JAX_MODEL)
            score = holdout["score"] if holdout else None
            contest = challenge(self.finisher(), Recipe.read(manifest), score, theirs)
        tags = {"job": self.state.name, "model": manifest["about"]["model"]}
        outcome = f"{'Made' if contest.won else 'Not made'} the champion: {contest.reason}."
        version = registered.add(self.folder.model(trial), outcome, tags, promote=contest.won)
        holder = int(champion.version) if champion and not contest.won else version
        return {"name": name, "version": version, "champion": holder, **asdict(contest)}

    def finisher(self, control: Control | None = None) -> Finisher:
        control = control or Control(lambda: math.inf, self.stop_requested)
        return Finisher(self.folder, self.dataset, self.problem, self.scheduler, self.pool, control)

    def _write(self, model: Model, path: Path) -> None:
        from tuner.tracking.flavor import save_model

        with replacing(path) as draft:
            save_model(model, draft)
