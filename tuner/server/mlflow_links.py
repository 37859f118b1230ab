"""Where a browser finds a job in MLflow."""

import threading
from contextlib import ExitStack

from tuner.errors import ConflictError
from tuner.jobs.launch import logs_to
from tuner.jobs.ui import shown
from tuner.server.settings import Settings
from tuner.store.folder import JobFolder
from tuner.tracking.view import page


class MlflowLinks:
    """A store without a server gets the UI of `tuner ui`, from its first use until `close`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._addresses: dict[str | None, str] = {}
        self._servers, self._lock = ExitStack(), threading.Lock()

    def link(self, job: JobFolder, is_local: bool) -> str:
        state, ours, public = job.state(), self.settings.tracking_uri, self.settings.mlflow_url
        store, path = state.plan.spec.tracking_uri, page(state.mlflow.get("experiment_id"))
        if public and (logs_to(job, ours) if ours else not store):
            return public.rstrip("/") + path
        if not is_local and not (store or "").startswith(("http://", "https://")):
            raise ConflictError(
                "This job's MLflow answers only on the service's machine. "
                f"Run `tuner ui {job.name}` there, and forward its port with `ssh -L`."
            )
        with self._lock:
            if store not in self._addresses:
                server = shown(job.workspace, state, 0)
                self._addresses[store] = self._servers.enter_context(server)
            return self._addresses[store] + path

    def close(self) -> None:
        self._servers.close()
