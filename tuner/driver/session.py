"""One run of the driver on a job: search and finish it, or only fit something for export."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from tuner.bundle import Model
from tuner.cluster.pool import RayPool
from tuner.data import Dataset
from tuner.driver.executor import Control, StoppedError
from tuner.driver.finishing import Finisher
from tuner.driver.loop import search
from tuner.files import remove_partial, replacing
from tuner.plan import Plan
from tuner.search.scheduler import Scheduler
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore
from tuner.store.record import Record
from tuner.tracking.mirror import Mirror
from tuner.worker import Problem

log = logging.getLogger(__name__)

WRAP_UP_SECONDS = 3.0  # choosing the ensemble, writing the model and the last of MLflow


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
        """Do `search`, `finish` or the fit of a trial, by its number. Returns the job's state."""
        state = "failed" if task == "search" else self.state.phase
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
        if self.state.result_is_current and self.folder.model().exists():
            return
        model, result = self.finisher(control).best()
        self._write(model, self.folder.model())
        self.record.append("chosen", **result)

    def fit_trial(self, number: int) -> None:
        self._write(self.finisher().single(self.state.trial(number)), self.folder.model(number))

    def finisher(self, control: Control | None = None) -> Finisher:
        control = control or Control(lambda: math.inf, self.stop_requested)
        return Finisher(self.folder, self.dataset, self.problem, self.scheduler, self.pool, control)

    def _write(self, model: Model, path: Path) -> None:
        from tuner.tracking.flavor import save_model

        with replacing(path) as draft:
            save_model(model, draft)
