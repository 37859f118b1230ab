"""From members' outputs to a forecast. Scoring and shipping both go through here.

Forecasts are (N, H, 1 + Q): the point forecast, then the quantiles.
"""

from collections.abc import Sequence

import numpy as np

from tuner.family import Setup
from tuner.forecast.recipe import Finish


def ordered(output: np.ndarray, setup: Setup, floor: np.ndarray) -> np.ndarray:
    """One member's output, with quantiles that neither cross nor go below each (N,) floor."""
    return finished([output], [1], Finish(), setup, floor)


def finished(
    members: Sequence[np.ndarray],
    weights: Sequence[float],
    finish: Finish,
    setup: Setup,
    floor: np.ndarray,
) -> np.ndarray:
    """Blend, calibrate, round and bound. The point is the median, unless a mean is wanted."""
    result = blend(members, weights)
    point, quantiles = result[..., :1], result[..., 1:]
    quantiles.sort(axis=-1)
    centre = median(result, setup.levels)
    if finish.widening:
        quantiles[:] = centre + (quantiles - centre) * finish.widening
        quantiles.sort(axis=-1)
    if not setup.wants_mean:
        point[:] = centre
    if finish.whole:
        rounded = quantiles if setup.wants_mean else result
        rounded.round(out=rounded)
    return np.maximum(result, floor[:, None, None]) + 0.0  # no "-0.0"


def blend(forecasts: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Averaging ordered quantiles keeps them ordered."""
    total = np.zeros(forecasts[0].shape)
    for forecast, weight in zip(forecasts, weights, strict=True):
        total += weight * forecast
    return total


def median(forecast: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """(..., 1) the 50% quantile, or else the point forecast held between its neighbours."""
    if 0.5 in levels:
        return forecast[..., [1 + levels.index(0.5)]]
    below = sum(level < 0.5 for level in levels)
    low = forecast[..., [below]] if below else -np.inf
    high = forecast[..., [below + 1]] if below < len(levels) else np.inf
    return np.clip(forecast[..., :1], low, high)
