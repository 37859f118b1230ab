"""The shape of a job's status, which `tuner status --json` prints and the service documents."""

from typing import NotRequired

from typing_extensions import TypedDict

from tuner.evaluation.results import HoldoutResult, Metrics
from tuner.family import Params
from tuner.store.events import Phase, TrialState


class TrialStatus(TypedDict):
    number: int
    model: str
    params: Params
    state: TrialState
    score: float | None
    fold_scores: list[float]
    seconds: float
    reason: str | None


class MemberStatus(TypedDict):
    """A baseline has no trial or parameters."""

    name: str
    model: str
    weight: float
    trial: NotRequired[int]
    params: NotRequired[Params]


class Best(TypedDict):
    model: str
    score: float
    metrics: Metrics
    members: list[MemberStatus]


class BudgetStatus(TypedDict):
    trials: int | None
    time_limit: float | None


class JobStatus(TypedDict):
    """What `tuner status --json` prints."""

    name: str
    state: Phase
    error: str | None
    pid: int | None
    created: float
    elapsed: float
    budget: BudgetStatus
    metric: str
    trials: list[TrialStatus]
    best: Best | None
    baselines: dict[str, float]
    holdout: HoldoutResult | None
    notes: list[str]
    mlflow: dict[str, str | None]
