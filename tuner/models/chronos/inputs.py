"""What the network is shown beside the target."""

import numpy as np

from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.history import gather, moments
from tuner.panel import Arrays, Panel

SAMPLE_CELLS = 50_000
RIDGE = 0.01


def choose(panel: Panel, params: Params, setup: Setup, most: int) -> Arrays:
    """Stands in for training. These weights turn the user's covariates into `most` variates."""
    dated = [name for name in ("holidays", "last_year") if params[name]]
    known, past = (getattr(panel, kind).shape[2] * params[kind] for kind in ("known", "past"))
    return calendar.learn(panel, setup, dated) | _mixes(panel, known, past, most)


def variates(
    panel: Panel, weights: Arrays, rows: np.ndarray, columns: np.ndarray, is_past: np.ndarray
) -> np.ndarray:
    """(N, variates, steps) at (N, steps) columns of a panel that has its calendar.

    The target comes first, and last year's target, if any, last. Both the target and past
    covariates are NaN except at the steps that are `is_past`.
    """

    def at(values: np.ndarray) -> np.ndarray:
        return values[rows[:, None], columns.clip(0, values.shape[1] - 1)]

    known, own = at(panel.known), len(weights["known_mix"])
    observed = np.dstack([at(panel.y), _mixed(at(panel.past), weights["past_mix"])])
    observed[:, ~is_past] = np.nan
    every = [observed, _mixed(known[..., :own], weights["known_mix"]), known[..., own:]]
    return np.dstack(every).transpose(0, 2, 1)


def _mixed(values: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """A variate is missing where all its columns are."""
    is_seen = (~np.isnan(values)).astype(np.float32) @ (mix != 0) > 0
    return np.where(is_seen, np.nan_to_num(values) @ mix, np.nan)


def _mixes(panel: Panel, known: int, past: int, most: int) -> Arrays:
    """(columns, variates) per kind. Each column is a variate, unless that makes too many."""
    room = {"past": min(past, max(most - known, most // 2))}
    room["known"] = min(known, most - room["past"])
    return {f"{kind}_mix": _mix(panel, getattr(panel, kind), n) for kind, n in room.items()}


def _mix(panel: Panel, values: np.ndarray, count: int) -> np.ndarray:
    """The columns that go most with the target, then one regression on all the others.

    The regression turns one-hot columns into the effect of each category.
    """
    mix = np.eye(values.shape[2])
    if count in (0, len(mix)):
        return mix[:, :count]
    steps = min(panel.length, SAMPLE_CELLS // 10)
    rows = np.arange(0, len(panel.y), -(-len(panel.y) * steps // SAMPLE_CELLS))
    y, x = (gather(v, rows, panel.ends()[rows], -steps, 0) for v in (panel.y, values))
    mean, deviation = moments(y, 1)
    y = ((y - mean[:, None]) / np.where(deviation > 0, deviation, 1)[:, None]).ravel()
    x = np.nan_to_num(x - moments(x, 1)[0][:, None]).reshape(len(y), -1)
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    spread = np.sqrt((x**2).sum(axis=0))
    spread[spread == 0] = np.inf
    x /= spread
    strongest, others = np.split(np.argsort(-np.abs(y @ x), kind="stable"), [count - 1])
    x, blend = x[:, others], np.zeros(len(mix))
    blend[others] = np.linalg.solve(x.T @ x + RIDGE * np.eye(len(others)), y @ x) / spread[others]
    return np.column_stack([mix[:, strongest], blend])
