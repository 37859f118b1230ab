"""Reads the data, plans a job, and gives it a folder."""

import os
import re
import secrets
import tempfile
import time
import uuid
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from tuner.data import Dataset, read_dataset
from tuner.errors import ConflictError
from tuner.export.model import Table
from tuner.jobs.options import with_space_read
from tuner.planning.plan import Plan
from tuner.planning.planner import make_plan
from tuner.planning.space import Config
from tuner.spec import DEFAULT_SECONDS, Budget, JobSpec, given, parse
from tuner.store import events
from tuner.store.folder import JobFolder, Workspace
from tuner.store.state import JobState

RECORDED_PACKAGES = ("tuner", "ray", "hyperopt", "mlflow", "numpy")
STARTS_PER_FAMILY = 5
# These describe one run or one stretch of time, so a job on newer data does not inherit them.
NOT_INHERITED = ("name", "cutoffs")


def resolve(options: dict[str, Any], earlier: JobState | None = None) -> JobSpec:
    """A spec from a user's options, over those of an earlier job. `space` may name a file."""
    chosen = with_space_read(given(options))
    inherited = earlier.plan.spec.model_dump() if earlier else {}
    replaced = Budget.model_fields if chosen.keys() & Budget.model_fields else ()
    for name in (*NOT_INHERITED, *replaced):
        inherited.pop(name, None)
    return parse(JobSpec, inherited | chosen)


def prepare(data: Table, spec: JobSpec, earlier: JobState | None = None) -> tuple[Dataset, Plan]:
    """Everything that can be checked before training. An earlier job's best trials go first."""
    source = Path(data) if isinstance(data, os.PathLike) else data
    dataset = read_dataset(source, spec, reach=spec.gap + spec.horizon)
    if not earlier:
        return dataset, make_plan(dataset, spec)
    return dataset, make_plan(dataset, spec, _starts(earlier), earlier.plan)


def create(workspace: Workspace, dataset: Dataset, plan: Plan) -> JobFolder:
    """A queued job with its own copy of the data. It appears whole or not at all."""
    name = plan.spec.name or _fresh_name(plan)
    workspace.jobs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=workspace.jobs) as scratch:
        draft = JobFolder(Path(scratch, name))
        dataset.save(draft.data)
        with draft.record() as record:
            identity = uuid.uuid4().hex
            record.append(
                events.Created(id=identity, name=name, plan=plan, versions=_versions(plan))
            )
            seconds = plan.spec.time_limit or (None if plan.spec.trials else DEFAULT_SECONDS)
            record.append(events.Budgeted(trials=plan.spec.trials, seconds=seconds))
        try:
            return JobFolder(draft.path.rename(workspace.jobs / name))
        except OSError:
            if (workspace.jobs / name).exists():
                raise ConflictError(
                    f"a job named {name} exists; choose another name, or resume or delete it"
                ) from None
            raise


def _starts(earlier: JobState) -> dict[str, list[Config]]:
    """Per family, the members of its best model and then its best trials."""
    members = earlier.result.weights if earlier.result else {}
    starts: dict[str, list[Config]] = {}
    for trial in sorted(earlier.ranked(), key=lambda trial: trial.number not in members):
        if not trial.is_baseline and len(starts.setdefault(trial.model, [])) < STARTS_PER_FAMILY:
            starts[trial.model].append(trial.params)
    return starts


def _fresh_name(plan: Plan) -> str:
    target = re.sub(r"[^a-z0-9]+", "-", plan.data["target"][0].lower())[:20].strip("-")
    return f"{target or 'job'}-{time.strftime('%m%d-%H%M')}-{secrets.token_hex(2)}"


def _versions(plan: Plan) -> dict[str, str]:
    found = {}
    needed = (name for family in plan.families.values() for name in family.traits.trains_with)
    for package in (*RECORDED_PACKAGES, *needed):
        try:
            found[package] = version(package)
        except PackageNotFoundError:  # run from a checkout, or with mlflow-skinny
            found[package] = "unknown"
    return found
