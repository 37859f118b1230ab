"""From members' outputs to a forecast. Scoring and shipping both go through here.

Forecasts are (N, H, 1 + Q): the point forecast, then the quantiles.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tuner.evaluation.metrics import normal_scores
from tuner.family import Setup
from tuner.forecast.recipe import Finish
from tuner.forecast.situation import Limits

WILDEST = 10  # times a history's range: how far beyond it any member's output may go
PLAUSIBLE = 2  # likewise, for a refit to count as sound
LEAST_RANGE = 0.2  # of its size, for a history that hardly varies


def ordered(output: np.ndarray, setup: Setup, limits: Limits) -> np.ndarray:
    """One member's output, within bounds and with quantiles that never cross."""
    low, high = _reach(limits, WILDEST)
    held = np.where(np.isfinite(output), np.clip(output, low, high), np.nan)
    return finished([held], [1], Finish(), setup, replace(limits, stranger_errors=None))


def share_implausible(forecast: np.ndarray, limits: Limits) -> float:
    """Of the series, those whose point forecast strays far from anything in their history."""
    low, high = _reach(limits, PLAUSIBLE)
    is_inside = (low <= forecast[..., :1]) & (forecast[..., :1] <= high)
    is_held = (limits.floor > high.ravel()) | (limits.cap < low.ravel())
    return float(np.mean(~is_inside.all(axis=(1, 2)) & ~is_held))


def finished(
    members: Sequence[np.ndarray],
    weights: Sequence[float],
    finish: Finish,
    setup: Setup,
    limits: Limits,
) -> np.ndarray:
    """Blend, calibrate, round and bound. The point is the median, unless a mean is wanted."""
    result = blend(members, weights)
    point, quantiles = result[..., :1], result[..., 1:]
    quantiles.sort(axis=-1)
    centre = median(result, setup.levels)
    if finish.disagreement and len(members) > 1:
        medians = [(median(member, setup.levels) - centre) ** 2 for member in members]
        scores = normal_scores(setup.levels)
        apart = np.sqrt((quantiles - centre) ** 2 + scores**2 * blend(medians, weights))
        quantiles[:] = centre + np.sign(scores) * apart
    if finish.widening:
        factors = np.exp(finish.growth * log_steps(result.shape[1]))[:, None] * finish.widening
        # Values pile up at a bound, and a quantile moved just off it would leave them all out.
        is_inside = (limits.floor[:, None, None] < quantiles) & (
            quantiles < limits.cap[:, None, None]
        )
        np.copyto(quantiles, centre + (quantiles - centre) * factors, where=is_inside)
        quantiles.sort(axis=-1)
    if limits.stranger_errors is not None and (unsure := limits.doubt > 0).any():
        least = limits.doubt[unsure, None, None] * limits.stranger_errors[-result.shape[1] :]
        own = quantiles[unsure] - centre[unsure]
        quantiles[unsure] = centre[unsure] + np.where(np.abs(least) > np.abs(own), least, own)
    if not setup.wants_mean:
        point[:] = centre
    if finish.whole:
        rounded = quantiles if setup.wants_mean else result
        rounded.round(out=rounded)
    return np.clip(result, limits.floor[:, None, None], limits.cap[:, None, None]) + 0.0  # no -0.0


def log_steps(horizon: int) -> np.ndarray:
    """The logarithms of the steps ahead, about their mean."""
    logs = np.log(np.arange(1, horizon + 1))
    return logs - logs.mean()


def _reach(limits: Limits, ranges: float) -> tuple[np.ndarray, np.ndarray]:
    size = np.maximum(np.abs(limits.lowest), np.abs(limits.highest))
    room = ranges * np.maximum(limits.highest - limits.lowest, LEAST_RANGE * size)
    room = np.where(room > 0, room, np.inf)  # a history of zeros has no scale
    return (limits.lowest - room)[:, None, None], (limits.highest + room)[:, None, None]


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
