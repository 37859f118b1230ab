"""Chooses the model to ship and its finish from out-of-fold forecasts. It trains nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import Metrics
from tuner.family import Setup
from tuner.forecast import calibration
from tuner.forecast.ensemble import choose_weights
from tuner.forecast.pipeline import blend, finished
from tuner.forecast.recipe import Finish


@dataclass(frozen=True)
class Candidate:
    number: int
    forecasts: Sequence[np.ndarray]  # per fold
    cost: float  # seconds to refit it
    is_fixed: bool  # no search picked it, so its score is not flattered


@dataclass(frozen=True)
class Scoring:
    """One fold's points, and the rules that the data before its cutoff obey."""

    truth: Truth
    floor: np.ndarray
    is_whole: bool

    def finished(
        self, members: Sequence[np.ndarray], weights: Sequence[float], finish: Finish, setup: Setup
    ) -> np.ndarray:
        rules = Finish(widening=finish.widening, whole=finish.whole and self.is_whole)
        return finished(members, weights, rules, setup, self.floor)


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
    for weights in [single] if ensemble == single else [single, ensemble]:
        blended = [
            blend([forecasts[number][fold] for number in weights], list(weights.values()))
            for fold in range(len(folds))
        ]
        found = [calibration.widening(*p, setup.metric) for p in zip(truths, blended, strict=True)]
        origins = sum(len(np.unique(truth.origins)) for truth in truths)
        widening = calibration.pooled(found, origins)
        for whole in (False, True) if folds[-1].is_whole else (False,):
            finish = Finish(widening=widening, whole=whole)
            done = [
                f.finished([b], [1], finish, setup) for f, b in zip(folds, blended, strict=True)
            ]
            score = fmean(t.score(setup.metric, f) for t, f in zip(truths, done, strict=True))
            options.append((score, weights, finish, done))
    _, weights, finish, done = min(options, key=lambda option: option[0])
    scores = [truth.scores(forecast) for truth, forecast in zip(truths, done, strict=True)]
    return Choice(weights, finish, {k: fmean(s[k] for s in scores) for k in scores[0]}, done)
