"""Chooses the model to ship and its finish from out-of-fold forecasts. It trains nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import Metrics, mean_metrics
from tuner.family import Setup
from tuner.forecast.calibration import calibrated
from tuner.forecast.ensemble import Candidate, choose_weights
from tuner.forecast.pipeline import finished
from tuner.forecast.recipe import Finish
from tuner.forecast.situation import Limits


@dataclass(frozen=True)
class Scoring:
    """One fold's points, and the rules that the data before its cutoff obey."""

    truth: Truth
    limits: Limits
    is_whole: bool

    def finished(
        self, members: Sequence[np.ndarray], weights: Sequence[float], finish: Finish, setup: Setup
    ) -> np.ndarray:
        rules = replace(finish, whole=finish.whole and self.is_whole)
        return finished(members, weights, rules, setup, self.limits)


@dataclass(frozen=True)
class Choice:
    weights: dict[int, float]  # by trial number
    finish: Finish
    metrics: Metrics  # cross-validated
    forecasts: list[np.ndarray]  # per fold, finished


def choose(
    candidates: Sequence[Candidate], folds: Sequence[Scoring], setup: Setup, budget: float
) -> Choice:
    """Candidates come best first. Quantiles of counts are rounded if that validates better."""
    truths = [fold.truth for fold in folds]
    weights = choose_weights(truths, candidates, setup.metric, budget)
    forecasts = {candidate.number: candidate.forecasts for candidate in candidates}

    def with_(finish: Finish) -> Choice:
        done = [
            fold.finished([forecasts[n][at] for n in weights], [*weights.values()], finish, setup)
            for at, fold in enumerate(folds)
        ]
        scores = [truth.scores(forecast) for truth, forecast in zip(truths, done, strict=True)]
        return Choice(weights, finish, mean_metrics(scores), done)

    plain = with_(Finish(disagreement=True))
    finish = calibrated(plain.finish, truths, plain.forecasts, setup.metric)
    options = [with_(replace(finish, whole=w)) for w in (False, True)[: 1 + folds[-1].is_whole]]
    return min(options, key=lambda option: (option.metrics[setup.metric], option.metrics["wql"]))
