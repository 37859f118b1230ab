"""Runs the jobs that hold a ticket, oldest first. All that it must remember is on disk."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tuner.errors import ConflictError, TunerError
from tuner.jobs import control
from tuner.jobs.launch import Driver, halt, logs_to
from tuner.server.errors import QueueFullError
from tuner.server.marks import Ticket
from tuner.server.settings import Settings
from tuner.spec import Budget
from tuner.store.folder import JobFolder, Workspace
from tuner.store.state import JobState
from tuner.views.summary import ACTIVE

log = logging.getLogger(__name__)

MAX_FRUITLESS_STARTS = 3
IDLE_SECONDS = 2.0
UNFINISHED = (*ACTIVE, "interrupted")


class _ClosingError(Exception):
    """Breaks off the wait for a driver, which ends the driver."""


class Queue:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self.workspace, self.settings = workspace, settings
        self.lock = threading.Condition()  # held for every change to tickets and to who runs
        self._held: list[JobFolder] = []  # being run, stopped or deleted
        self._closing = False
        self._runners = [
            threading.Thread(target=self._run_jobs, daemon=True)
            for _ in range(settings.concurrency)
        ]

    def open(self) -> None:
        for runner in self._runners:
            runner.start()

    def close(self) -> None:
        """End the drivers. Their jobs keep their tickets, so the next service resumes them."""
        with self.lock:
            self._closing = True
            self.lock.notify_all()
        for runner in self._runners:
            runner.join()

    def require_room(self) -> None:
        with self.lock:
            places = self.settings.concurrency + self.settings.max_queue
            if len(Ticket.in_workspace(self.workspace)) >= places:
                raise QueueFullError(
                    f"the queue is full: {self.settings.max_queue} job(s) wait; try again later"
                )

    def admit(self, draft: JobFolder) -> JobFolder:
        """Move a new job into the workspace, where it appears with its ticket or not at all."""
        folder = JobFolder(self.workspace.jobs / draft.name)
        with self.lock:
            self.require_room()
            if folder.path.exists():
                raise ConflictError(f"name: a job named {folder.name} exists; choose another")
            Ticket(issued=time.time()).write(draft)
            self.workspace.jobs.mkdir(exist_ok=True)
            draft.path.rename(folder.path)
            self.lock.notify()
        return folder

    def resume(self, folder: JobFolder, budget: Budget) -> None:
        with self.lock:
            waiting = Ticket.read(folder) and folder.state().phase in UNFINISHED
            if not waiting:
                self.require_room()
            control.requeue(folder, budget)
            if not waiting:
                Ticket(issued=time.time()).write(folder)
            self.lock.notify()

    def stop(self, folder: JobFolder) -> None:
        with self._holding(folder):
            control.stop(folder, self.login(folder))
            with self.lock:
                if folder.state().phase not in UNFINISHED:  # it may have been resumed already
                    Ticket.remove(folder)

    def delete(self, folder: JobFolder) -> None:
        with self._holding(folder):
            control.delete(folder, self.login(folder))

    def login(self, folder: JobFolder) -> str | None:
        """The service's MLflow URI with its credentials, only for a job that logs there."""
        uri = self.settings.tracking_uri
        return uri if uri and logs_to(folder, uri) else None

    @contextmanager
    def _holding(self, folder: JobFolder) -> Iterator[None]:
        """Keep a job from starting, without holding up the others."""
        with self.lock:
            self._held.append(folder)
        try:
            yield
        finally:
            with self.lock:
                self._held.remove(folder)

    def _run_jobs(self) -> None:
        while driver := self._next_driver():
            folder = driver.folder
            try:
                driver.wait(self._leave_if_closing)
            except _ClosingError:
                self._forgive(folder)
            except TunerError as error:
                log.warning("job %s: %s", folder.name, error)
            except Exception:
                log.exception("lost track of job %s", folder.name)
            with self.lock:
                self._held.remove(folder)

    def _leave_if_closing(self, state: JobState) -> None:
        if self._closing:
            raise _ClosingError

    def _forgive(self, folder: JobFolder) -> None:
        """A start that the service itself cut short says nothing against the job."""
        with self.lock, suppress(OSError):
            if ticket := Ticket.read(folder):
                Ticket(issued=ticket.issued).write(folder)

    def _next_driver(self) -> Driver | None:
        """Waits for a job to start. None once the queue closes."""
        with self.lock:
            while not self._closing:
                tickets = Ticket.in_workspace(self.workspace)
                waiting = tickets.keys() - self._held
                for folder in sorted(waiting, key=lambda folder: tickets[folder].issued):
                    try:
                        if driver := self._start(folder, tickets[folder]):
                            self._held.append(folder)
                            return driver
                    except Exception:  # one damaged job must not hold up the others
                        log.exception("cannot start job %s", folder.name)
                self.lock.wait(IDLE_SECONDS)
        return None

    def _start(self, folder: JobFolder, ticket: Ticket) -> Driver | None:
        if folder.owner() is not None:  # the command line has it, or a dying driver does
            return None
        state = folder.state()
        if state.phase not in UNFINISHED:
            Ticket.remove(folder)
            return None
        ended = sum(trial.state != "running" for trial in state.trials.values())
        starts = 0 if ended > ticket.trials_ended else ticket.fruitless_starts
        if starts >= MAX_FRUITLESS_STARTS:
            _give_up(folder)
            return None
        Ticket(issued=ticket.issued, fruitless_starts=starts + 1, trials_ended=ended).write(folder)
        log.info("starting job %s", folder.name)
        return Driver(folder, tracking_uri=self.login(folder))


def _give_up(folder: JobFolder) -> None:
    error = (
        f"the driver died {MAX_FRUITLESS_STARTS} times without ending a trial, "
        "perhaps out of memory; resume the job to try again"
    )
    with folder.lock(), folder.record() as record:
        halt(record, "failed", error)
    Ticket.remove(folder)
