"""Whether the training data can show what a known covariate does.

A price that changed twice only tells periods apart, and a network would credit it with all that
differs between them. So it is muted, unless the target clearly moved when it did. Merely to
shrink it would not do: Adam grows the weights until they make up for that.
"""

import numpy as np

from tuner.models.history import carry_forward, moments
from tuner.panel import Panel

ENOUGH = 16  # crossings of its range in one series, plus the square of a t statistic
SAMPLE_CELLS = 2_000_000


def trust_in_known(panel: Panel, lag: int) -> np.ndarray:
    """(K,) whether to use each. Changes over `lag` steps, such as a season, are compared."""
    if not panel.known.size:
        return np.zeros(0, bool)
    sample = slice(None, None, -(-panel.known.size // SAMPLE_CELLS))
    y, known = panel.y[sample], carry_forward(panel.known[sample, : panel.length])
    extent = np.fmax.reduce(known, axis=1) - np.fmin.reduce(known, axis=1)
    known = known / np.where(extent > 0, extent, 1)[:, None]
    moving = np.maximum((extent > 0).sum(axis=0), 1)
    crossings = np.nansum(np.abs(np.diff(known, axis=1)), axis=(0, 1)) / moving

    spread = moments(y, 1)[1][:, None]
    y = y / np.where(spread > 0, spread, np.nan)
    evidence = crossings + _t_squared(known[:, lag:] - known[:, :-lag], y[:, lag:] - y[:, :-lag])
    return evidence >= ENOUGH


def _t_squared(causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Of the slope through zero of (S, T) effects on each of (S, T, K) causes."""
    seen = ~np.isnan(effects)
    x, y = np.nan_to_num(causes[seen]), effects[seen]
    explained = (y @ x) ** 2 / (np.square(x).sum(axis=0) + 1e-12)
    return len(y) * explained / (np.maximum(y @ y - explained, 0) + 1e-9)
