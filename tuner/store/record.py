"""A job's record: a SQLite file of events that only the holder of the job's lock appends to."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from tuner.errors import InputError
from tuner.store.state import JobState

FORMAT = 1


class Record:
    def __init__(self, path: Path | str, clock: Callable[[], float] = time.time) -> None:
        self.state, self.clock = JobState(), clock
        self._read, self._lock = 0, threading.Lock()
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        (stored,) = self._db.execute("PRAGMA user_version").fetchone()
        if stored > FORMAT:
            self._db.close()
            raise InputError(
                f"{path} has format {stored}, and this tuner reads up to {FORMAT}: upgrade tuner"
            )
        if not stored:
            self._db.executescript(
                "PRAGMA journal_mode = WAL;"
                "CREATE TABLE events (id INTEGER PRIMARY KEY, event TEXT NOT NULL);"
                f"PRAGMA user_version = {FORMAT};"
            )
        self._db.execute("PRAGMA synchronous = NORMAL")
        self.refresh()

    def refresh(self) -> JobState:
        """Take in the events that were appended since the last look."""
        with self._lock:
            query = "SELECT id, event FROM events WHERE id > ? ORDER BY id"
            for self._read, text in self._db.execute(query, (self._read,)).fetchall():  # noqa: B020
                self.state.apply(json.loads(text))
        return self.state

    def append(self, kind: str, **fields: Any) -> None:
        with self._lock:
            text = json.dumps({"kind": kind, "time": self.clock(), **fields})
            self._db.execute("INSERT INTO events (event) VALUES (?)", (text,))
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._db.close()
