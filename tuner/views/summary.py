"""Views of a job's state that every interface shows: its plan, status and leaderboard."""

from typing import Any

from tuner.planning.plan import Plan
from tuner.store.folder import JobFolder
from tuner.store.state import JobState, Trial
from tuner.views.status import Best, JobStatus, MemberStatus, TrialStatus

ACTIVE = ("queued", "running")


def check(plan: Plan) -> dict[str, Any]:
    """What `tuner check --json` prints."""
    spaces = {
        family: {name: dimension.as_yaml() for name, dimension in space.dimensions.items()}
        for family, space in plan.spaces.items()
    }
    found = {
        "horizon": plan.spec.horizon,
        "metric": plan.setup.metric,
        "folds": plan.fold_dates,
        "spaces": spaces,
    }
    return {**plan.data, **found, "resources": plan.resources, "notes": plan.notes}


def status(folder: JobFolder, state: JobState | None = None) -> JobStatus:
    # The lock is read first: a driver records how it ended before it lets go.
    owner = folder.owner()
    state = state or folder.state()
    if state.phase == "running" and owner is None:
        owner = folder.owner()
        state = state if owner is not None else folder.state()  # it may have ended meanwhile
    phase = "interrupted" if state.phase == "running" and owner is None else state.phase
    plan, result = state.plan, state.current_result
    trials = [t for t in state.trials.values() if phase == "running" or t.state != "running"]
    tracking_uri = plan.spec.tracking_uri or folder.workspace.tracking_uri
    notes = state.notes + (result.notes if result else [])
    if state.mlflow_error and phase not in ACTIVE:
        notes.append(f"MLflow is behind; `tuner resume` catches it up. ({state.mlflow_error})")
    return {
        "name": folder.name,
        "state": phase,
        "error": state.error or None,
        "pid": (owner or None) if phase == "running" else None,
        "created": state.created,
        "elapsed": round(state.elapsed, 1),
        "budget": {"trials": state.trial_limit, "time_limit": state.time_limit},
        "metric": plan.setup.metric,
        "trials": [_describe(trial) for trial in trials],
        "best": _best(state),
        "baselines": _baselines(state),
        "holdout": result.holdout if result else None,
        "notes": notes,
        "mlflow": {
            "tracking_uri": tracking_uri,
            "experiment_id": None,
            "run_id": None,
            **state.mlflow,
        },
    }


def _baselines(state: JobState) -> dict[str, float]:
    """With the user's own forecast, if they named one."""
    scores = {t.model: t.score for t in state.baselines.values() if t.score is not None}
    if benchmark := state.plan.benchmark:
        scores[state.plan.benchmark_name] = benchmark[state.plan.setup.metric]
    return scores


def _describe(trial: Trial) -> TrialStatus:
    return {
        "number": trial.number,
        "model": trial.model,
        "params": trial.params,
        "state": trial.state,
        "score": trial.score,
        "fold_scores": [result.score for _, result in sorted(trial.folds.items())],
        "seconds": round(trial.seconds, 2),
        "reason": trial.reason or None,
    }


def _best(state: JobState) -> Best | None:
    """What was chosen or, until then, the leader so far."""
    if chosen := state.current_result:
        members = [_member(state.trial(n), weight) for n, weight in chosen.weights.items()]
        return Best(model=chosen.model, score=chosen.score, metrics=chosen.metrics, members=members)
    leader = next(iter(state.ranked()), None)
    if not leader or leader.score is None:
        return None
    members = [_member(leader, 1.0)]
    return Best(model=leader.model, score=leader.score, metrics=leader.metrics, members=members)


def _member(trial: Trial, weight: float) -> MemberStatus:
    member = MemberStatus(name=trial.label, model=trial.model, weight=weight)
    if not trial.is_baseline:
        member["trial"], member["params"] = trial.number, trial.params
    return member


def leaderboard(state: JobState) -> list[dict[str, Any]]:
    """Whatever was scored on every fold, best first. `weight` is its part in the best model."""
    result = state.current_result
    weights = result.weights if result else {}
    rows: list[dict[str, Any]] = [
        {
            "name": trial.label,
            "model": trial.model,
            "trial": None if trial.is_baseline else trial.number,
            "score": trial.score,
            "weight": weights.get(trial.number, 0.0),
            "seconds": round(trial.seconds, 2),
            **trial.metrics,
            "params": {} if trial.is_baseline else trial.params,
        }
        for trial in state.ranked()
    ]
    if benchmark := state.plan.benchmark:
        head: dict[str, Any] = {
            "name": state.plan.benchmark_name,
            "model": "benchmark",
            "trial": None,
        }
        score = benchmark[state.plan.setup.metric]
        rows.append(
            {**head, "score": score, "weight": 0.0, "seconds": 0.0, **benchmark, "params": {}}
        )
    if result and result.model == "ensemble":
        seconds = sum(row["seconds"] for row in rows if row["weight"])
        head = {"name": "ensemble", "model": "ensemble", "trial": None, "score": result.score}
        rows.insert(0, {**head, "weight": 1.0, "seconds": seconds, **result.metrics, "params": {}})
    return sorted(rows, key=lambda row: row["score"])
