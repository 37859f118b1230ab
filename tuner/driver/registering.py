"""Adds a version of a fitted model to the registry, as the champion if it earns that."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.driver.champion import Contest, challenge
from tuner.driver.tasks import Register
from tuner.errors import TunerError
from tuner.export.format import Manifest, read_manifest
from tuner.export.pretrained import copy_whole
from tuner.family import Family
from tuner.store.folder import JobFolder
from tuner.store.record import Record
from tuner.store.state import JobState
from tuner.tracking import shipped
from tuner.tracking.mirror import Mirror
from tuner.tracking.registry import RegisteredModel

if TYPE_CHECKING:
    from tuner.driver.finishing import Finisher


def register(
    folder: JobFolder,
    record: Record,
    task: Register,
    finisher_for: Callable[[Sequence[Family]], "Finisher"],
) -> dict[str, Any]:
    """`finisher_for` starts workers for a champion's families, so is called only if need be."""
    state, model = record.state, folder.model(task.trial)
    Mirror(folder, record, state.plan).close(state.phase, is_needed=True)
    if state.mlflow_error:
        raise TunerError(f"cannot register {task.name} in MLflow: {state.mlflow_error}")
    registered = RegisteredModel(folder.workspace, state.plan.spec.tracking_uri, task.name)
    manifest = read_manifest(model)
    holdout = manifest.about["holdout"]

    @cache
    def against(champion: int | None) -> Contest:
        if not champion or task.force:
            return Contest(True, "it was forced" if champion else "no version had the alias")
        if not (theirs := registered.manifest(champion)):
            return Contest(False, "the champion is not a model that this tuner can refit")
        finisher = finisher_for([member.family for member in theirs.members])
        score = holdout["score"] if holdout else None
        return challenge(finisher, manifest.recipe, score, theirs.recipe)

    against(registered.champion())  # the slow part, before others have to wait for this version
    with tempfile.TemporaryDirectory() as scratch:
        copy_whole(model, whole := Path(scratch, "model"), folder.workspace.path)
        version = registered.add(whole, state.mlflow["run_id"], _tags(state, manifest))
    with registered.turn(version):
        contest = against(champion := registered.champion())
        if contest.won:
            registered.promote(champion := version)
    outcome = f"{'Made' if contest.won else 'Not made'} the champion: {contest.reason}."
    description = shipped.description(state, _weights(manifest), holdout, outcome)
    registered.conclude(version, description, won=contest.won)
    return {"name": task.name, "version": version, "champion": champion, **asdict(contest)}


def _weights(manifest: Manifest) -> dict[int, float]:
    return {member.trial: member.weight for member in manifest.members}


def _tags(state: JobState, manifest: Manifest) -> dict[str, str]:
    about, holdout = manifest.about, manifest.about["holdout"]
    scores = {"score": about["score"], "holdout_score": holdout["score"] if holdout else None}
    return {
        "job": state.name,
        "model": about["model"],
        "members": shipped.members(state, _weights(manifest)),
        "metric": manifest.setup.metric,
        **{name: f"{score:.6g}" for name, score in scores.items() if score is not None},
    }
