"""Learns from out-of-fold forecasts how much to widen or narrow their bands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tuner.evaluation.metrics import SCALE_FREE, Truth
from tuner.forecast.pipeline import log_steps, median
from tuner.forecast.recipe import Finish

WIDEST, NARROWEST = 3.0, 0.4
SAMPLE_POINTS = 20_000
ORIGIN_VARIANCE = 0.5  # of a factor's logarithm, when it is measured at a single origin
NARROWING_DOUBT = 3
FEWEST_STEPS = 4  # for early and late steps to be calibrated apart


def is_nonnegative(y: np.ndarray) -> bool:
    return not (y < 0).any()


def is_whole(y: np.ndarray) -> bool:
    return not (np.abs(y - np.round(y)) > 0).any()


def widening(truth: Truth, forecast: np.ndarray, metric: str) -> tuple[float, ...]:
    """Per quantile, the factor on its distance from the median that minimises the pinball loss."""
    points = np.flatnonzero(truth.seen)
    if len(points) > SAMPLE_POINTS:
        points = np.random.default_rng(0).choice(points, SAMPLE_POINTS, replace=False)
    forecast = forecast.reshape(-1, forecast.shape[-1])[points].astype(np.float64)
    centre = median(forecast, truth.levels)[:, 0]
    error = truth.y.ravel()[points] - centre
    unit = truth.absolute_scale[points // truth.y.shape[1]]
    unit = np.where(unit > 0, unit, np.inf) if metric in SCALE_FREE and unit.any() else 1.0

    factors = []
    for level, quantile in zip(truth.levels, forecast[:, 1:].T, strict=True):
        distance = quantile - centre
        weights = np.abs(distance) / unit
        used = weights > 0
        best = 1.0
        if used.any():
            ratios, share = error[used] / distance[used], max(level, 1 - level)
            best = np.quantile(ratios, share, weights=weights[used], method="inverted_cdf")
        factors.append(float(np.clip(best, NARROWEST, WIDEST)))
    return tuple(factors)


def calibrated(
    finish: Finish, truths: Sequence[Truth], forecasts: Sequence[np.ndarray], metric: str
) -> Finish:
    """With the widening that the folds call for, as far as chance does not explain it.

    Series share their shocks, so the evidence grows with the origins, not with the points. A
    quantile and its mirror image get one factor: the bias of a few folds seldom lasts.
    """
    origins, levels = sum(len(np.unique(truth.origins)) for truth in truths), truths[0].levels
    mirrors = [np.argmin(np.abs(np.add(levels, level - 1))) for level in levels]
    emphasis = np.abs(np.subtract(levels, 0.5)) ** 2 + 1e-9  # the outer ones are measured best

    def logs(steps: slice) -> np.ndarray:
        pairs = zip(truths, forecasts, strict=True)
        found = np.log([widening(t.steps(steps), f[:, steps], metric) for t, f in pairs]).mean(0)
        return (found + found[mirrors]) / 2

    def shrunk(value: np.ndarray, variance: float) -> np.ndarray:
        return value**3 / (value**2 + variance / origins)

    each = logs(slice(None))
    shared = np.average(each, weights=emphasis)
    # The future holds surprises that the folds did not, so narrowing takes more evidence.
    variance = ORIGIN_VARIANCE * (NARROWING_DOUBT if shared < 0 else 1)
    factors = np.exp(shrunk(shared, variance) + shrunk(each - shared, ORIGIN_VARIANCE))
    growth, horizon = 0.0, truths[0].y.shape[1]
    if horizon >= FEWEST_STEPS:
        early, late, steps = slice(horizon // 3), slice(horizon // 2, None), log_steps(horizon)
        change = shrunk(np.average(logs(late) - logs(early), weights=emphasis), ORIGIN_VARIANCE)
        growth = float(np.clip(change / (steps[late].mean() - steps[early].mean()), -0.2, 0.5))
    return replace(finish, widening=tuple(factors.tolist()), growth=growth)
