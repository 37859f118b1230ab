"""Learns from out-of-fold forecasts how much to widen or narrow their bands."""

import numpy as np

from tuner.evaluation.metrics import SCALE_FREE, Truth
from tuner.forecast.pipeline import median

WIDEST, NARROWEST = 3.0, 0.4
SAMPLE_POINTS = 20_000
ORIGIN_VARIANCE = 0.5  # of a factor's logarithm, when it is measured at a single origin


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


def pooled(widenings: list[tuple[float, ...]], origins: int) -> tuple[float, ...]:
    """One set of factors from those of several folds, with what chance explains shrunk to 1.

    Series share their shocks, so the evidence grows with the origins, not with the points.
    """
    logs = np.log(widenings).mean(axis=0)
    trust = logs**2 / (logs**2 + ORIGIN_VARIANCE / origins)
    return tuple(np.exp(trust * logs).tolist())
