"""Jobs' statuses, cheap enough to poll: records stay open, so only new events are read."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tuner.errors import TunerError, UnknownJobError
from tuner.server.errors import without_paths
from tuner.server.marks import Ticket
from tuner.store.folder import JobFolder, Workspace
from tuner.store.record import Record
from tuner.store.state import JobState
from tuner.views import summary
from tuner.views.status import JobStatus

MAX_PAGE = 100
OPEN_RECORDS = 128  # three file descriptors each


@dataclass(frozen=True)
class Status:
    values: JobStatus

    @cached_property
    def text(self) -> str:
        return json.dumps(self.values)


@dataclass
class _Watched:
    record: Record
    elapsed: float | None = None
    status: Status | None = None

    def __del__(self) -> None:
        with self.record:
            pass  # leaving the block closes it


class Statuses:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._watch = lru_cache(OPEN_RECORDS)(lambda folder, incarnation: _Watched(folder.record()))
        self._lock = threading.Lock()

    def of(self, name: str) -> Status:
        with self._lock:
            folder = self.workspace.job(name)
            watched = self._watch(folder, _incarnation(folder))
            state = watched.record.refresh()
            # Each event of a running job moves its clock, so an unmoved clock means no news.
            if (
                watched.status is None
                or not watched.status.values["state"] == state.phase == "running"
                or watched.elapsed != state.elapsed
                or watched.status.values["pid"] != folder.owner()
            ):
                watched.status = Status(_status(folder, state))
                watched.elapsed = state.elapsed
            return watched.status

    def page(self, offset: int, limit: int) -> tuple[list[Status], int]:
        """Newest first, and how many jobs there are in all."""
        created = {}
        for name in self.workspace.names():
            with suppress(TunerError):  # deleted just now, or damaged
                folder = self.workspace.job(name)
                created[name] = _created(folder, _incarnation(folder))
        found = []
        for name in sorted(created, key=lambda name: -created[name])[offset : offset + limit]:
            with suppress(TunerError):
                found.append(self.of(name))
        return found, len(created)

    def close(self) -> None:
        self._watch.cache_clear()


def _incarnation(folder: JobFolder) -> int:
    """Tells a job from a deleted one of the same name. Its data are written only once."""
    try:
        return folder.data.stat().st_mtime_ns
    except FileNotFoundError:
        raise UnknownJobError(f"job {folder.name} was deleted") from None


@lru_cache(maxsize=100_000)
def _created(folder: JobFolder, incarnation: int) -> float:
    return folder.state().created


def _status(folder: JobFolder, state: JobState) -> JobStatus:
    ticket = Ticket.read(folder)
    status = summary.status(folder, state)
    if status["state"] == "interrupted" and ticket:
        status["state"] = "queued"

    def public(text: str | None) -> str | None:
        return text and without_paths(text, folder.workspace)

    for trial in status["trials"]:
        trial["reason"] = public(trial["reason"])
    status["error"] = public(status["error"])
    status["notes"] = [without_paths(note, folder.workspace) for note in status["notes"]]
    return status
