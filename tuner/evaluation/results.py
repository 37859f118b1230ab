"""What a holdout showed, as the record stores it and the status prints it."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NotRequired

from typing_extensions import TypedDict

Metrics = dict[str, float]
Conclusion = Literal["better", "worse", "no clear gain", "too little data"]


class Gain(TypedDict):
    gain: float  # the share by which the metric is lower than a reference's
    interval: list[float] | None
    conclusion: Conclusion


class Judgement(Gain):
    baselines: dict[str, float]  # the references' scores
    baseline: str  # the best of them
    verdict: str


class HoldoutResult(Judgement):
    score: float
    metrics: Metrics
    looks: int
    benchmark: NotRequired[Judgement]  # against the user's own forecast


def mean_metrics(folds: Sequence[Metrics]) -> Metrics:
    """Of the metrics that every fold has."""
    names = [name for name in (folds[0] if folds else ()) if all(name in fold for fold in folds)]
    return {name: fmean(fold[name] for fold in folds) for name in names}
