"""What happens to every forecast on its way out: ordering, calibration and the data's own rules."""

from dataclasses import dataclass

import numpy as np

from tuner.metrics import SCALE_FREE, Truth

WIDEST, NARROWEST = 3.0, 0.4
SAMPLE_POINTS = 20_000
ORIGIN_VARIANCE = 0.5  # of a factor's logarithm, when it is measured at a single origin


@dataclass(frozen=True)
class Finish:
    nonnegative: bool = False
    widening: tuple[float, ...] = ()  # per quantile, a factor on its distance from the median
    whole: bool = False  # round to whole numbers, as the quantiles of counts are

    def apply(self, forecast: np.ndarray, levels: tuple[float, ...], mean: bool) -> np.ndarray:
        """Returns quantiles that never cross. Unless `mean`, the point forecast is their median."""
        result = forecast.astype(np.float64)
        point, quantiles = result[..., :1], result[..., 1:]
        quantiles.sort(axis=-1)
        centre = _median(result, levels, mean)
        if self.widening:
            quantiles[:] = centre + (quantiles - centre) * self.widening
            quantiles.sort(axis=-1)
        if not mean:
            point[:] = centre
        if self.whole:
            rounded = quantiles if mean else result
            rounded.round(out=rounded)
        return (np.maximum(result, 0) if self.nonnegative else result) + 0.0  # no "-0.0"


def _median(forecast: np.ndarray, levels: tuple[float, ...], mean: bool) -> np.ndarray:
    """(..., 1) the 50% quantile, or else the point forecast held between its neighbours."""
    if 0.5 in levels:
        return forecast[..., [1 + levels.index(0.5)]]
    below = sum(level < 0.5 for level in levels)
    low = forecast[..., [below]] if below else -np.inf
    high = forecast[..., [below + 1]] if below < len(levels) else np.inf
    return np.clip(forecast[..., :1], low, high)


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
    centre = _median(forecast, truth.levels, False)[:, 0]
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
