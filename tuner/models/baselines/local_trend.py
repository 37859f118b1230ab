"""Damped-trend smoothing of seasonally adjusted windows, with rates that suit each window.

Rather than optimising the rates of each series in turn, it runs a grid of them over all the
windows at once and averages the forecasts by likelihood.
"""

import itertools

import numpy as np

LEVEL_RATES = (0.03, 0.08, 0.15, 0.3, 0.5, 0.7, 0.9, 1.0)
TREND_SHARES = (0, 0.03, 0.1, 0.3)  # of the level's rate
SMOOTHED_STEPS = 96
TEMPERING = 0.7  # errors are not Gaussian, so their likelihood is too sure of itself
LOG_SHIFT = 0.02  # of the window's mean, so that a zero has a logarithm


def forecast(
    y: np.ndarray, real: np.ndarray, season: int, horizon: int, setting: np.ndarray
) -> np.ndarray:
    """(N, horizon) from (N, whole seasons) values, of which those not `real` are padding."""
    logged, fade, drift_share, damping = setting
    shift = LOG_SHIFT * y.mean(axis=1, keepdims=True)
    logs = (y.min(axis=1, keepdims=True) >= 0) & (shift > 0) & bool(logged)
    z = np.where(logs, np.log(np.where(logs, y + shift, 1)), y)

    shape = _seasonal_shape(z, real, season, fade)
    adjusted = z - np.tile(shape, z.shape[1] // season)
    drift = drift_share * _slope(adjusted, real)
    recent = np.s_[:, -SMOOTHED_STEPS:]
    ahead = _extrapolate(adjusted[recent], real[recent], drift, damping, horizon)
    ahead += shape[:, np.arange(horizon) % season]
    # Growth in logarithms compounds, so it may at most repeat the window's whole range.
    ceiling = z.max(axis=1, keepdims=True) + np.ptp(z, axis=1, keepdims=True)
    return np.where(logs, np.exp(np.minimum(ahead, ceiling) * logs) - shift, ahead)


def _slope(values: np.ndarray, real: np.ndarray) -> np.ndarray:
    """(N, 1) by least squares."""
    steps = np.arange(values.shape[1])
    middle = (real @ steps / np.maximum(real.sum(axis=1), 1))[:, None]
    centred = (steps - middle) * real
    rise = (centred * (values - values[:, -1:])).sum(axis=1, keepdims=True)
    return rise / np.maximum((centred**2).sum(axis=1, keepdims=True), 1e-9)


def _seasonal_shape(z: np.ndarray, real: np.ndarray, season: int, fade: float) -> np.ndarray:
    """(N, season) the usual distance from a moving average, shrunk by how much of it is noise."""
    if season == 1:
        return np.zeros((len(z), 1))
    z = z - z[:, -1:]
    sums = np.pad(z, ((0, 0), (1, 0))).cumsum(axis=1)
    average = (sums[:, season:] - sums[:, :-season]) / season
    if season % 2 == 0:
        average = (average[:, 1:] + average[:, :-1]) / 2
    # A centred average stops half a season short of each end; a straight line continues it.
    beyond = _slope(average, real[:, : average.shape[1]]) * np.arange(1, season // 2 + 1)
    trend = np.hstack([average[:, :1] - beyond[:, ::-1], average, average[:, -1:] + beyond])

    deviations = (z - trend).reshape(len(z), -1, season)
    weights = real.reshape(deviations.shape) * fade ** np.arange(deviations.shape[1])[::-1, None]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    shape = (weights * deviations).sum(axis=1)
    shape -= shape.mean(axis=1, keepdims=True)
    share = (weights**2).sum(axis=1).mean(axis=1)
    scatter = (weights * (deviations - shape[:, None]) ** 2).sum(axis=1).mean(axis=1)
    noise, power = scatter * share / np.maximum(1 - share, 0.1), (shape**2).mean(axis=1)
    return shape * np.clip(1 - noise / (power + 1e-300), 0, 1)[:, None]


def _extrapolate(
    values: np.ndarray, real: np.ndarray, drift: np.ndarray, damping: float, horizon: int
) -> np.ndarray:
    """Holt's damped method (Gardner and McKenzie, 1985) about a line of slope `drift`."""
    level_rate, trend_share = np.array([*itertools.product(LEVEL_RATES, TREND_SHARES)]).T[..., None]
    length, count = values.shape[1], real.sum(axis=1)
    line = values[:, -1:] + drift * np.arange(1 - length, horizon + 1)
    values = values - line[:, :length]
    first = np.minimum((length - count)[:, None] + np.arange(3), length - 1)
    start = np.take_along_axis(values, first, 1).mean(axis=1)

    level, trend, squares = np.zeros((3, len(level_rate), len(values)))
    # Padding equals the starting level, so it changes nothing.
    for value in np.where(real, values - start[:, None], 0).T:
        trend *= damping
        level += trend
        error = value - level
        squares += error * error
        error *= level_rate
        level += error
        trend += trend_share * error
    squares += 1e-300
    weights = (squares.min(axis=0) / squares) ** (TEMPERING * count / 2)
    level, trend = ((weights * part).sum(axis=0) / weights.sum(axis=0) for part in (level, trend))
    damped = np.cumsum(damping ** np.arange(1, horizon + 1))
    return line[:, length:] + (start + level)[:, None] + trend[:, None] * damped
