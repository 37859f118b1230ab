"""What the routes do, apart from HTTP."""

import hashlib
import json
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tuner.analysis.explaining import Explanation, explain
from tuner.errors import ConflictError, InputError
from tuner.export.scoring import Score
from tuner.jobs import submit
from tuner.jobs.export import fitted_model, verify
from tuner.jobs.register import Registration, register
from tuner.server import tasks
from tuner.server.marks import Receipt
from tuner.server.mlflow_links import MlflowLinks
from tuner.server.offload import end_offloading, offload
from tuner.server.queue import Queue
from tuner.server.schemas import (
    ForecastRequest,
    Format,
    JobRequest,
    RefitRequest,
    RegisterRequest,
    ScoreRequest,
)
from tuner.server.settings import Settings, service_folder
from tuner.server.statuses import Statuses
from tuner.server.uploads import Uploads
from tuner.spec import JobSpec, Placement
from tuner.store.folder import JobFolder, Workspace
from tuner.views.summary import ACTIVE


class Service:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self.workspace, self.settings = workspace, settings
        self.uploads = Uploads(service_folder(workspace) / "uploads")
        self.queue = Queue(workspace, settings)
        self.statuses = Statuses(workspace)
        self.mlflow = MlflowLinks(settings)
        self._scratch = service_folder(workspace) / "scratch"
        self._fitting = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        shutil.rmtree(self._scratch, ignore_errors=True)  # left by a crash
        self._scratch.mkdir(parents=True)
        self.queue.open()
        try:
            yield
        finally:
            self.queue.close()
            self.mlflow.close()
            end_offloading()
            self.statuses.close()

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=self._scratch)

    def submit(self, request: JobRequest, key: str | None) -> tuple[JobFolder, bool]:
        """The request's job, and whether it is new."""
        receipt = Receipt(request=_digest(request.model_dump()), key=key and _digest(key))
        if earlier := self._retried(request, receipt):
            return earlier, False
        inputs = self.inputs(request)
        self.queue.require_room()
        with self.scratch() as staging:
            draft = offload(tasks.draft_job, *inputs, Workspace(Path(staging)))
            receipt.write(draft)
            with self.queue.lock:  # a retry may have overtaken this request
                earlier = self._retried(request, receipt)
                return (earlier, False) if earlier else (self.queue.admit(draft), True)

    def check(self, request: JobRequest) -> dict[str, Any]:
        return offload(tasks.check, *self.inputs(request))

    def inputs(self, request: JobRequest) -> tuple[Path, JobSpec, JobFolder | None]:
        """The request's data, its options with the service's placement, and its earlier job."""
        base = self.built_in_job(request.from_job) if request.from_job else None
        options = request.model_dump(exclude_unset=True, exclude={"dataset", "from_job"})
        spec = submit.resolve(options, base.state() if base else None)
        ours = self.settings.model_dump(include=Placement.model_fields.keys() - options.keys())
        return self.uploads.use(request.dataset, "dataset"), spec.model_copy(update=ours), base

    def built_in_job(self, name: str) -> JobFolder:
        """A job that the service may run. The command line can put others in its workspace."""
        folder = self.workspace.job(name)
        if not all(family.is_built_in for family in folder.state().plan.families.values()):
            raise ConflictError(f"job {name} has a custom model, and the service runs no such code")
        return folder

    def model(self, name: str, trial: int | None) -> Path:
        """Fitted first if need be, one at a time: these fits do not wait in the queue."""
        folder = self._idle_job(name)
        if self._state(folder) == "finished" and folder.model(trial).exists():
            return fitted_model(folder, trial)
        with self._fitting:
            return fitted_model(folder, trial, self.queue.login(folder))

    def register(self, name: str, request: RegisterRequest) -> Registration:
        folder = self._idle_job(name)
        with self._fitting:
            return register(
                folder,
                request.model,
                request.trial,
                force=request.force,
                tracking_uri=self.queue.login(folder),
                verify=partial(offload, verify),
            )

    def forecast(self, name: str, request: ForecastRequest, form: Format) -> tasks.Rows:
        history = self.uploads.use(request.history, "history") if request.history else None
        future = self.uploads.use(request.future, "future") if request.future else None
        model = self.model(name, request.trial)
        return offload(tasks.forecast, model, history, future, request, form)

    def backtest(self, name: str, trial: int | None, form: Format) -> tasks.Rows:
        return offload(tasks.backtest, JobFolder(self.model(name, trial).parent), trial, form)

    def score(self, name: str, request: ScoreRequest) -> Score:
        forecast = self.uploads.use(request.forecast, "forecast")
        actuals = self.uploads.use(request.actuals, "actuals")
        return offload(tasks.score, self.model(name, request.trial), forecast, actuals)

    def refit(self, name: str, request: RefitRequest, scratch: Path) -> Path:
        data, model = self.uploads.use(request.dataset, "dataset"), self.model(name, request.trial)
        with self._fitting:
            return offload(tasks.refitted, model, data, scratch)

    def explain(self, name: str, seconds: float | None) -> Explanation:
        folder = JobFolder(self.model(name, None).parent)
        with self._fitting:
            return offload(explain, folder, seconds)

    def _idle_job(self, name: str) -> JobFolder:
        folder = self.built_in_job(name)
        if (state := self._state(folder)) in ACTIVE:
            raise ConflictError(f"job {name} is {state}; wait for it or stop it")
        return folder

    def _retried(self, request: JobRequest, receipt: Receipt) -> JobFolder | None:
        """The job of the same key. Without a key: of the same request, if named or not yet over."""
        for folder, earlier in Receipt.in_workspace(self.workspace).items():
            same_request = earlier.request == receipt.request
            if receipt.key and earlier.key == receipt.key:
                if not same_request:
                    raise InputError("Idempotency-Key was already used for a different request")
                return folder
            may_repeat = same_request and not receipt.key
            if may_repeat and (request.name or self._state(folder) in ACTIVE):
                return folder
        return None

    def _state(self, folder: JobFolder) -> str:
        return self.statuses.of(folder.name).values["state"]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
