"""Keeps MLflow in step with the job's record, on a thread of its own.

The record is the truth, so an outage loses nothing: whatever is missing is logged when MLflow
answers again, by this driver or by a later one.
"""

import logging
import threading
from typing import TYPE_CHECKING

from tuner.errors import InputError
from tuner.planning.plan import Plan
from tuner.store.events import Mirrored
from tuner.store.folder import JobFolder
from tuner.store.record import Record
from tuner.system.credentials import without_password

if TYPE_CHECKING:
    from tuner.tracking.runs import JobRuns

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 1.0
RETRY_SECONDS = 3.0
PATIENCE_SECONDS = 8.0  # for a server's next answer at the end, when the job is waiting
CHECK_SECONDS = 4.0  # for its first answers, before a search starts without them


class Mirror:
    def __init__(self, folder: JobFolder, record: Record, plan: Plan) -> None:
        self.folder, self.record, self.plan = folder, record, plan
        self._runs: JobRuns | None = None
        self._ending = ""
        self._error = "it did not answer in time"
        self._caught_up = False
        self._progress = 0
        self._busy = True  # with work that no outage holds up, or that may rightly take long
        self._refusal: InputError | None = None
        self._loaded, self._tried = threading.Event(), threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raises InputError if the job's server has a fault that no waiting will mend."""
        if self.plan.spec.tracking_uri:
            self._loaded.wait()
            self._tried.wait(CHECK_SECONDS)
        if self._refusal:
            raise self._refusal

    def close(self, state: str, *, is_needed: bool = False) -> None:
        """Log what is left and end the job's run, for as long as that is getting anywhere.

        If it `is_needed`, a slow server gets as long as its requests' own timeouts allow.
        """
        self._ending = state
        self._closing.set()
        while self._thread.is_alive():
            progress = self._progress
            self._thread.join(PATIENCE_SECONDS)
            is_stalled = not self._busy and progress == self._progress
            if is_stalled and self.plan.spec.tracking_uri and not is_needed:
                break
        self.record.append(Mirrored(error="" if self._caught_up else self._error))

    def _follow(self) -> None:
        if not self.plan.spec.tracking_uri:  # importing MLflow would hold up the first trials
            self._closing.wait(INTERVAL_SECONDS)
        last_tries = 2  # the first may meet a connection from before an outage
        while last_tries and not self._caught_up:
            ending, pause = self._ending, INTERVAL_SECONDS
            try:
                self._catch_up(ending)
            except Exception as error:
                # The next attempt reconnects, and so learns what this one left half done.
                self._runs, pause = None, RETRY_SECONDS
                self._error = without_password(str(error))[:500]
                log.warning("MLflow is behind: %s", self._error)
            self._loaded.set()
            self._tried.set()
            last_tries -= bool(ending)
            self._closing.wait(pause)

    def _catch_up(self, ending: str) -> None:
        runs = self._runs = self._runs or self._connect(ending)
        self._tried.set()
        self._advance()
        for trial in list(self.record.state.trials.values()):
            if trial.state != "running" and trial.number not in runs.logged:
                runs.log_trial(trial)
                self._advance()
        if ending:
            self._busy = self.record.state.result_is_current  # there is a model to upload
            runs.log_result(ending)
            self._caught_up = True

    def _connect(self, ending: str) -> "JobRuns":
        from tuner.tracking.faults import lasting
        from tuner.tracking.runs import JobRuns

        self._loaded.set()
        self._advance()
        runs, artifact_uri = None, ""
        try:
            runs = JobRuns(self.folder, self.record, self.plan)
            self._advance()
            artifact_uri = runs.artifact_uri
            runs.log_plan()  # which shows early whether files can be stored
        except Exception as error:
            self._refusal = lasting(error, artifact_uri) if self.plan.spec.tracking_uri else None
            if runs and ending:
                runs.end(ending)
            raise self._refusal or error from None
        return runs

    def _advance(self) -> None:
        self._progress += 1
        self._busy = False
