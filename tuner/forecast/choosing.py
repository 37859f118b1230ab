"""Chooses the model to ship and its finish from out-of-fold forecasts. It trains nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import Metrics, mean_metrics
from tuner.family import Setup
from tuner.forecast import calibration
from tuner.forecast.ensemble import choose_weights
from tuner.forecast.pipeline import blend, finished
from tuner.forecast.recipe import Finish
from tuner.forecast.situation import Limits


@dataclass(frozen=True)
class Candidate:
    number: int
    forecasts: Sequence[np.ndarray]  # per fold
    cost: float  # seconds to refit it
    is_fixed: bool  # no search picked it, so its score is not flattered
    least_weight: float = 0  # if the folds are too short to show its worth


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
    """The best single candidate, which comes first; or an ensemble or rounding that beats it."""
    truths = [fold.truth for fold in folds]
    forecasts = {candidate.number: candidate.forecasts for candidate in candidates}
    costs = {candidate.number: candidate.cost for candidate in candidates}
    fixed = [candidate.number for candidate in candidates if candidate.is_fixed]
    ensemble = choose_weights(truths, forecasts, setup.metric, costs, budget, fixed)

    single, options = {candidates[0].number: 1.0}, []
    for found in [single] if ensemble == single else [single, ensemble]:
        weights = _with_least_weights(found, candidates)
        blended = [
            blend([forecasts[number][fold] for number in weights], list(weights.values()))
            for fold in range(len(folds))
        ]
        factors = [
            calibration.widening(*p, setup.metric) for p in zip(truths, blended, strict=True)
        ]
        origins = sum(len(np.unique(truth.origins)) for truth in truths)
        widening = calibration.pooled(factors, origins)
        for whole in (False, True) if folds[-1].is_whole else (False,):
            finish = Finish(widening=widening, whole=whole)
            done = [
                f.finished([b], [1], finish, setup) for f, b in zip(folds, blended, strict=True)
            ]
            score = fmean(t.score(setup.metric, f) for t, f in zip(truths, done, strict=True))
            options.append((score, weights, finish, done))
    _, weights, finish, done = min(options, key=lambda option: option[0])
    scores = [truth.scores(forecast) for truth, forecast in zip(truths, done, strict=True)]
    return Choice(weights, finish, mean_metrics(scores), done)


def _with_least_weights(
    weights: dict[int, float], candidates: Sequence[Candidate]
) -> dict[int, float]:
    for candidate in candidates:
        if (least := candidate.least_weight) > (own := weights.get(candidate.number, 0)):
            others = {n: weight * (1 - least) / (1 - own) for n, weight in weights.items()}
            weights = others | {candidate.number: least}
    return dict(sorted(weights.items(), key=lambda item: -item[1]))
