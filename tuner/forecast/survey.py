"""What training data say about the forecasts that may follow, whatever the model.

Arrays with a place per series have one more at the end, for series that are new.
"""

import numpy as np

from tuner.family import Setup
from tuner.forecast.calibration import is_nonnegative
from tuner.panel import Arrays, Panel

PILE_SHARE, PILE_RUNS = 0.02, 5
SAMPLED_ORIGINS = 1000
SAMPLED_POINTS = 200_000


def survey(panel: Panel, setup: Setup) -> Arrays:
    """From a panel whose extremes have been mended."""
    return {
        "bounds": _bounds(panel.y),
        "known_range": _ranges(panel.known[:, : panel.length]),
        "past_range": _ranges(panel.past),
        **_strangers_errors(panel, setup),
    }


def _bounds(y: np.ndarray) -> np.ndarray:
    """(2, S + 1) zero for data that never go below it, and any end at which values pile up."""
    shared = y.reshape(1, -1)
    low = np.maximum(np.append(-_ceiling(-y), -np.inf), -_ceiling(-shared))
    high = np.minimum(np.append(_ceiling(y), np.inf), _ceiling(shared))
    return np.array([np.maximum(low, 0) if is_nonnegative(y) else low, high])


def _ceiling(y: np.ndarray) -> np.ndarray:
    """Per row, the maximum if values keep returning to it, as to 100%; else infinity."""
    top = np.fmax.reduce(y, axis=1, keepdims=True)
    at_top = y == top
    second = np.max(y, axis=1, keepdims=True, where=y < top, initial=-np.inf)
    count, runs = at_top.sum(axis=1), (at_top[:, 1:] > at_top[:, :-1]).sum(axis=1)
    # The tail of a count also repeats its maximum, but far less often than the value below it.
    least = np.maximum(PILE_SHARE * (y == y).sum(axis=1), (y == second).sum(axis=1) / 2)
    piles_up = (count >= least) & (runs >= PILE_RUNS) & np.isfinite(second[:, 0])
    return np.where(piles_up, top[:, 0], np.inf)


def _ranges(covariates: np.ndarray) -> np.ndarray:
    """(2, S + 1, columns). Where a series' own never moved, the others' range stands in."""
    low, high = np.fmin.reduce(covariates, axis=1), np.fmax.reduce(covariates, axis=1)
    shared = np.array([np.fmin.reduce(low), np.fmax.reduce(high)])[:, None]
    return np.concatenate([np.where(low < high, [low, high], shared), shared], axis=1)


def _strangers_errors(panel: Panel, setup: Setup) -> Arrays:
    """How wrong one is with a single value to go by: quantiles per step, about the median.

    They are shares of that value, unless the data have no natural zero.
    """
    size = min(SAMPLED_ORIGINS, max(SAMPLED_POINTS // setup.horizon, 100))
    is_relative = is_nonnegative(panel.y)
    usable = (panel.y > 0 if is_relative else panel.y == panel.y)[:, :-1]
    if not usable.any():
        return {}
    cells = np.random.default_rng(0).choice(np.flatnonzero(usable), size)
    rows, columns = np.divmod(cells, usable.shape[1])
    ahead = np.minimum(columns[:, None] + 1 + np.arange(setup.horizon), panel.length - 1)
    values = panel.y[rows, columns, None]
    errors = (panel.y[rows[:, None], ahead] - values) / (values if is_relative else 1)
    errors = np.sort(errors, axis=0)  # blanks last
    last = np.maximum((errors == errors).sum(axis=0) - 1, 0)
    ranks = np.rint(np.array([0.5, *setup.levels])[:, None] * last).astype(int)
    quantiles = np.nan_to_num(np.take_along_axis(errors, ranks, axis=0)).T
    return {
        "stranger_errors": quantiles[:, 1:] - quantiles[:, :1],
        "stranger_level": np.array(np.median(values) if is_relative else np.nan),
    }
