"""Adds a job's model to MLflow's registry."""

import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tuner.driver.tasks import Register
from tuner.errors import InputError
from tuner.jobs.export import fitted_model, verify
from tuner.jobs.launch import Driver, Standby
from tuner.spec import NAME_PATTERN
from tuner.store.folder import JobFolder


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    champion: int  # the version that has the alias now
    won: bool
    reason: str
    score: float | None  # on the job's holdout, if the two were compared
    champion_score: float | None


def check_model_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"register is {name!r:.60}, but takes letters, digits and . _ - only")


def register(
    folder: JobFolder,
    name: str,
    trial: int | None = None,
    *,
    force: bool = False,
    tracking_uri: str | None = None,
    verify: Callable[[Path], None] = verify,
) -> Registration:
    """The driver does it, since it may need to fit the champion's configuration."""
    check_model_name(name)
    with (
        Standby(folder.workspace, "tuner.driver.registering") as standby,
        tempfile.TemporaryDirectory() as scratch,
    ):
        verify(fitted_model(folder, trial, tracking_uri))
        task = Register(name=name, trial=trial, force=force, reply=Path(scratch, "reply.json"))
        Driver(folder, task, tracking_uri=tracking_uri, standby=standby).wait()
        return Registration(**json.loads(task.reply.read_text()))
