"""Point forecasts that follow a rule, with at most a few numbers to set."""

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.models.baselines import local_trend
from tuner.models.baselines.windows import Windows, repeat_season
from tuner.panel import Arrays


def naive(windows: Windows, weights: Arrays) -> np.ndarray:
    return repeat_season(windows.filled[:, -1:], windows.setup.horizon)


def seasonal_naive(windows: Windows, weights: Arrays) -> np.ndarray:
    """The latest value seen at each phase of the season, or else the last value."""
    seasons = windows.by_season(windows.raw)[:, ::-1]
    latest = np.take_along_axis(seasons, np.isnan(seasons).argmin(axis=1)[:, None], 1)[:, 0]
    cycle = np.where(np.isnan(latest), windows.filled[:, -1:], latest)
    return repeat_season(cycle, windows.setup.horizon)


def recent_average(windows: Windows, weights: Arrays) -> np.ndarray:
    """Of whole seasons that make up four weeks, or else a dozen steps."""
    setup = windows.setup
    steps = setup.season * -(-(4 * setup.week or 12) // setup.season)
    recent = windows.at(np.arange(-steps, 0))
    is_blank = np.isnan(recent).all(axis=1)
    mean = np.where(is_blank, windows.filled[:, -1], observed_mean(recent, 1))
    return repeat_season(mean[:, None], setup.horizon)


def last_week(windows: Windows, weights: Arrays) -> np.ndarray:
    return _same_time(windows, windows.setup.week)


def last_year(windows: Windows, weights: Arrays) -> np.ndarray:
    return _same_time(windows, windows.setup.year)


def _same_time(windows: Windows, period: int) -> np.ndarray:
    values = windows.at(np.arange(windows.setup.horizon) % period - period)
    return np.where(np.isnan(values), seasonal_naive(windows, {}), values)


def seasonal_median(windows: Windows, weights: Arrays) -> np.ndarray:
    """The median (or, for a squared metric, the mean) of recent seasons at each phase."""
    seasons = np.sort(windows.by_season(windows.raw)[:, -int(weights["setting"][0]) :], axis=1)
    count = (~np.isnan(seasons)).sum(axis=1, keepdims=True)
    if windows.setup.wants_mean:
        cycle = observed_mean(seasons, 1)
    else:
        middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=1)
        cycle = np.take_along_axis(seasons, middle, 1).mean(axis=1)
    cycle = np.where(count[:, 0] > 0, cycle, windows.filled[:, -1:])
    return repeat_season(cycle, windows.setup.horizon)


def _decaying_mean(values: np.ndarray, rate: float) -> np.ndarray:
    weights = (1 - rate) ** np.arange(values.shape[1])[::-1]
    return np.moveaxis(values, 1, -1) @ (weights / weights.sum())


def smoothing(windows: Windows, weights: Arrays) -> np.ndarray:
    """Exponentially weighted level and additive season, with a share of the window's drift."""
    level_rate, season_rate, drift_share = weights["setting"]
    season, horizon = windows.setup.season, windows.setup.horizon
    seasons = windows.by_season(windows.filled)
    means = seasons.mean(axis=2, keepdims=True)
    slope = (means[:, -1] - means[:, 0]) / (windows.context - season)
    cycle = _decaying_mean(seasons - means, season_rate)
    cycle -= slope * (np.arange(season) - (season - 1) / 2)
    drift = drift_share * slope * np.arange(1 - windows.context, horizon + 1)
    adjusted = (seasons - cycle[:, None]).reshape(windows.filled.shape) - drift[:, :-horizon]
    level = _decaying_mean(adjusted, level_rate)[:, None]
    return level + drift[:, -horizon:] + repeat_season(cycle, horizon)


def damped_trend(windows: Windows, weights: Arrays) -> np.ndarray:
    real, setup = np.maximum.accumulate(~np.isnan(windows.raw), axis=1), windows.setup
    return local_trend.forecast(
        windows.filled, real, setup.season, setup.horizon, weights["setting"]
    )
