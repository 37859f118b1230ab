"""One run of the driver on a job, with workers: search and finish it, or fit a model of it."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tuner.data import Dataset
from tuner.driver.finishing import Finisher
from tuner.driver.loop import search
from tuner.driver.refitting import Refitter
from tuner.driver.tasks import Fit, Search, Task
from tuner.errors import InputError
from tuner.execution.executor import Control, StoppedError
from tuner.execution.worker import Problem
from tuner.export.model import Model
from tuner.export.pretrained import keep
from tuner.family import Family
from tuner.report import file as report
from tuner.report.page import write_report
from tuner.search.scheduler import Scheduler
from tuner.store.events import Noted, Phase
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore
from tuner.store.record import Record
from tuner.system.files import remove_partial, replacing
from tuner.tracking.mirror import Mirror

log = logging.getLogger(__name__)

# For choosing the ensemble, the model's files, the report and the last of MLflow.
WRAP_UP_SECONDS = 3.0
WRAP_UP_SHARE = 0.01  # of the time limit besides, as longer jobs have more trials and data


class Session:
    def __init__(
        self,
        folder: JobFolder,
        record: Record,
        stop_requested: Callable[[], bool],
        guests: Sequence[Family] = (),
    ) -> None:
        """Ray must be connected. `guests` are the families of another model that will be fitted."""
        from tuner.execution.cluster.pool import RayPool  # Ray reads its switches when imported

        self.folder, self.record, self.state = folder, record, record.state
        self.stop_requested = stop_requested
        self.plan = self.state.plan
        self.dataset = Dataset.load(folder.data)
        self.problem = Problem(
            self.dataset.panel, self.plan.setup, self.plan.spec.gap, self.plan.families
        )
        models = [*self.plan.families]
        for family in self.plan.families.values():
            self._keep_pretrained(family)
        for guest in guests:
            if guest.is_built_in and guest.name not in models:
                with suppress(InputError):  # its fit then fails, and says why
                    self._keep_pretrained(guest)
                models.append(guest.name)
        self.pool = RayPool(self.problem, self.plan.spec, models, self.note)
        remove_partial(folder.path)
        self.scheduler = Scheduler(self.plan, self.state, record.append)

    def perform(self, task: Task) -> Phase:
        """Returns the job's state."""
        state: Phase = "failed" if isinstance(task, Search) else self.state.phase
        mirror = Mirror(self.folder, self.record, self.plan)
        try:
            if isinstance(task, Search):
                mirror.check()
                state = self.run()
            elif isinstance(task, Fit) and task.trial is not None:
                self.fit_trial(task.trial)
            else:
                self.finish()
        finally:
            mirror.close(state)
        return state

    def run(self) -> Phase:
        """Search, then finish. Returns the state that the job ends in."""
        for number in self.state.unfinished:  # fitted early, with what they had scored by then
            self.folder.backtest(number).unlink(missing_ok=True)
            shutil.rmtree(self.folder.model(number), ignore_errors=True)
        wrap_up = WRAP_UP_SECONDS + WRAP_UP_SHARE * (self.state.time_limit or 0)
        deadline = self.state.deadline - wrap_up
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
        if not (self.state.result_is_current and self.folder.model().exists()):
            model, result = self.finisher(control).best()
            self._write(model, self.folder.model())
            self.record.append(result)
        try:
            if not report.is_current(self.folder, self.state):
                write_report(self.folder, self.state, self.dataset)
        except Exception:  # the job is done all the same, and `tuner report` tries again
            log.exception("the report could not be written")

    def fit_trial(self, number: int) -> None:
        self._write(self.finisher().single(self.state.trial(number)), self.folder.model(number))

    def note(self, text: str) -> None:
        if text not in self.state.notes:
            self.record.append(Noted(text=text))

    def finisher(self, control: Control | None = None) -> Finisher:
        control = control or Control(lambda: math.inf, self.stop_requested)
        refitter = Refitter(self.scheduler, self.pool, control)
        return Finisher(self.folder, self.dataset, self.problem, refitter)

    def _keep_pretrained(self, family: Family) -> None:
        if pretrained := family.traits.pretrained:
            keep(pretrained, self.folder.workspace.path)

    def _write(self, model: Model, path: Path) -> None:
        from tuner.tracking.flavor import save_model

        with replacing(path) as draft:
            save_model(model, draft)
