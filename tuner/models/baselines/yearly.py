"""The same weeks of earlier years, smoothed and brought to this year's level."""

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Setup
from tuner.models.baselines.rules import seasonal_naive
from tuner.models.baselines.windows import Windows
from tuner.panel import Arrays

YEARS = 3
RECENT_WEEKS, MOST_WEEKS = 4, 52  # over which this year is compared with an earlier one
MOST_COMPARED = 200  # steps
DOUBT_WEEKS = 2  # a comparison of so few weeks counts half


def memory(setup: Setup) -> int:
    return (YEARS + 1) * setup.year


def forecast(windows: Windows, weights: Arrays) -> np.ndarray:
    """The setting: the year's share against recent weeks, weeks smoothed over, a week's fading."""
    share, smoothed, fading = weights["setting"]
    setup, week = windows.setup, windows.setup.week or 1
    steps = np.arange(setup.horizon)
    recent = _mean([windows.at(steps % week - back * week) for back in range(1, RECENT_WEEKS + 1)])
    recent = np.where(np.isnan(recent), seasonal_naive(windows, {}), recent)
    years = []
    for lag in range(setup.year, (YEARS + 1) * setup.year, setup.year):
        shifts = week * np.arange(-int(smoothed), int(smoothed) + 1)
        then = _mean([windows.at(steps % setup.year - lag + shift) for shift in shifts])
        years.append(_at_this_level(windows, then, lag, fading ** (steps / week)))
    yearly = _mean(years)
    return np.where(np.isnan(yearly), recent, share * yearly + (1 - share) * recent)


def _at_this_level(windows: Windows, then: np.ndarray, lag: int, fresh: np.ndarray) -> np.ndarray:
    """The change since then is that of recent weeks at first, and fades to the whole year's."""
    week, changes = windows.setup.week or 1, []
    is_ratio = ~(windows.raw < 0).any(axis=1, keepdims=True)
    for weeks in (RECENT_WEEKS, MOST_WEEKS):
        offsets = np.unique(np.linspace(-weeks * week, -1, MOST_COMPARED).astype(int))
        now, before = windows.at(offsets), windows.at(offsets - lag)
        shared = ~np.isnan(now + before)
        evidence = weeks * shared.mean(axis=1, keepdims=True)
        now, before = (
            observed_mean(np.where(shared, v, np.nan), 1)[:, None] for v in (now, before)
        )
        is_ratio &= (now > 0) & (before > 0) | (evidence == 0)
        trust = np.minimum(
            evidence / (evidence + DOUBT_WEEKS) * (1 + DOUBT_WEEKS / RECENT_WEEKS), 1
        )
        growth = np.clip((now + 1e-300) / (np.abs(before) + 1e-300), 1 / 5, 5) - 1
        changes.append(trust * np.array([growth, now - before]))
    growth, rise = fresh * changes[0] + (1 - fresh) * changes[1]
    forecast = np.where(is_ratio, then * (1 + growth), then + rise)
    # An older year is of use only if it can be compared with this one.
    return np.where((evidence > 0) | (lag == windows.setup.year), forecast, np.nan)


def _mean(values: list[np.ndarray]) -> np.ndarray:
    stacked = np.array(values)
    return np.where(np.isnan(stacked).all(axis=0), np.nan, observed_mean(stacked, 0))
