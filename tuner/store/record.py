"""A job's record: a SQLite file of events that only the holder of the job's lock appends to."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from tuner.errors import InputError, TunerError
from tuner.store.events import Event, adapter
from tuner.store.state import JobState
from tuner.system.files import DISK_FULL, is_disk_full

FORMAT = 2


class Record:
    def __init__(self, path: Path | str, clock: Callable[[], float] = time.time) -> None:
        self.state, self.clock = JobState(), clock
        self._path, self._read, self._lock = Path(path), 0, threading.Lock()
        with self._access():
            try:
                self._open("NORMAL")
            except sqlite3.OperationalError:
                # Sharing takes an index file, for which a full disk has no room.
                self._open("EXCLUSIVE")
        self.refresh()

    def _open(self, locking: str) -> None:
        self._db = sqlite3.connect(
            self._path, timeout=30, isolation_level=None, check_same_thread=False
        )
        try:
            self._db.execute(f"PRAGMA locking_mode = {locking}")
            self._prepare()
        except Exception:
            self._db.close()
            raise

    def _prepare(self) -> None:
        (stored,) = self._db.execute("PRAGMA user_version").fetchone()
        if stored > FORMAT:
            raise InputError(
                f"{self._path} has format {stored}, and this tuner reads up to {FORMAT}: "
                "upgrade tuner"
            )
        if not stored:
            self._db.executescript(
                "PRAGMA journal_mode = WAL;"
                "CREATE TABLE events (id INTEGER PRIMARY KEY, event TEXT NOT NULL);"
                f"PRAGMA user_version = {FORMAT};"
            )
        self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def _access(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                folder = self._path.parent
                if folder.exists() and is_disk_full(error, folder):
                    raise TunerError(DISK_FULL) from error
                raise TunerError(f"cannot use the job's record {self._path}: {error}") from error

    def refresh(self) -> JobState:
        """Take in the events that were appended since the last look."""
        with self._access():
            query = "SELECT id, event FROM events WHERE id > ? ORDER BY id"
            for self._read, text in self._db.execute(query, (self._read,)).fetchall():  # noqa: B020
                self.state.apply(adapter().validate_python(json.loads(text)))
        return self.state

    def append(self, event: Event) -> None:
        with self._access():
            text = json.dumps(event.model_dump() | {"time": self.clock()})
            self._db.execute("INSERT INTO events (event) VALUES (?)", (text,))
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._db.close()
