"""Where a workspace keeps each job's files, and the lock that gives a job one owner."""

import fcntl
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tuner.errors import ConflictError, UnknownJobError
from tuner.spec import NAME_PATTERN
from tuner.store.record import Record
from tuner.store.state import JobState

LOCK_PATIENCE = 1.0  # a status check holds the lock for an instant


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def workspace(self) -> "Workspace":
        return Workspace(self.path.parent.parent)

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def forecasts(self) -> Path:
        return self.path / "forecasts"

    def backtest(self, trial: int | None = None) -> Path:
        return self.path / ("backtest.npz" if trial is None else f"backtest-{trial}.npz")

    @property
    def outlook(self) -> Path:
        return self.path / "outlook.npz"

    @property
    def holdout(self) -> Path:
        return self.path / "holdout.npz"

    @property
    def log(self) -> Path:
        return self.path / "driver.log"

    @property
    def stop_request(self) -> Path:
        return self.path / "stop"

    def model(self, trial: int | None = None) -> Path:
        return self.path / ("model" if trial is None else f"model-{trial}")

    def record(self) -> Record:
        return Record(self.path / "record.sqlite")

    def state(self) -> JobState:
        with self.record() as record:
            return record.state

    def lock(self) -> IO[str]:
        """Own the job until the returned file, and every inherited copy of it, is closed."""
        file = (self.path / "lock").open("a+")
        deadline = time.monotonic() + LOCK_PATIENCE
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                file.close()
                raise ConflictError(f"job {self.name} is running; stop it or wait for it")
            time.sleep(0.01)
        file.truncate(0)
        return file

    def owner(self) -> int | None:
        """The process id that the lock's holder wrote (0 if none yet), or None if it is free."""
        try:
            with (self.path / "lock").open() as file:
                return None if _try_lock(file, fcntl.LOCK_SH) else int(file.read() or 0)
        except FileNotFoundError:
            return None


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@dataclass(frozen=True)
class Workspace:
    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> "Workspace":
        chosen = path or os.environ.get("TUNER_WORKSPACE") or "tuner-workspace"
        return cls(Path(chosen).expanduser().resolve())

    @property
    def jobs(self) -> Path:
        return self.path / "jobs"

    @property
    def cache(self) -> Path:
        """Compiled code and font lists: safe to delete."""
        return self.path / "cache"

    @property
    def database(self) -> Path:
        return self.path / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def tracking_uri(self) -> str:
        return sqlite_uri(self.database)

    def names(self) -> list[str]:
        records = self.jobs.glob("*/record.sqlite")
        return sorted(r.parent.name for r in records if re.fullmatch(NAME_PATTERN, r.parent.name))

    def job(self, name: str) -> JobFolder:
        if (
            not re.fullmatch(NAME_PATTERN, name)
            or not (self.jobs / name / "record.sqlite").exists()
        ):
            raise UnknownJobError(f"there is no job named {name!r:.120} in {self.path}")
        return JobFolder(self.jobs / name)
