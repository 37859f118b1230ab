"""A linear model of the lags and the known covariates."""

import numpy as np

from tuner.models.baselines.windows import Windows
from tuner.models.history import covariate_moments, fill_targets, gather, standard_covariates
from tuner.panel import Arrays

MAX_LAGS = 512
MAX_COVARIATES = 512


def _features(windows: Windows, weights: Arrays) -> np.ndarray:
    """Lags relative to the last value, and known covariates relative to their recent mean."""
    lags = windows.filled[:, -int(weights["lags"]) :]
    features = [np.nan_to_num(windows.scaled(lags - lags[:, -1:])), np.ones((len(lags), 1))]
    horizon, count = windows.setup.horizon, windows.panel.known.shape[2]
    if 0 < 2 * horizon * count <= MAX_COVARIATES:
        known = standard_covariates(windows.panel, "known", weights)
        around = gather(known, windows.rows, windows.origins, -horizon, horizon)
        around = around - around[:, :horizon].mean(axis=1, keepdims=True)
        features.append(around.reshape(len(lags), -1))
    return np.concatenate(features, axis=1)


def forecast(windows: Windows, weights: Arrays) -> np.ndarray:
    change = _features(windows, weights) @ weights["coefficients"]
    return windows.filled[:, -1:] + windows.unit * change


def fit(windows: Windows, target: np.ndarray) -> Arrays:
    """Least squares with outlying windows weighed down; the newest quarter picks the penalty."""
    lags = min(windows.context, MAX_LAGS, max(windows.panel.length // 3, 1))
    weights = covariate_moments(windows.panel) | {"lags": np.array(lags)}
    change = windows.scaled(target - windows.filled[:, -1:])
    usable = np.isnan(change).mean(axis=1) <= 0.2
    x, y = _features(windows, weights)[usable], fill_targets(change[usable])
    if len(x) < 8:
        return weights | {"coefficients": np.zeros((x.shape[1], y.shape[1]))}
    size = np.abs(x[:, :lags]).mean(axis=1, keepdims=True)
    trust = 1 / np.sqrt(np.maximum(size, np.median(size) + 1e-9))
    x, y = x * trust, y * trust
    newest = windows.origins[usable] >= np.quantile(windows.origins[usable], 0.75)

    def solve(x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> list[np.ndarray]:
        values, vectors = np.linalg.eigh(x.T @ x / max(len(x), 1))
        projected = vectors.T @ (x.T @ y) / max(len(x), 1)
        return [vectors @ (projected / (values + penalty)[:, None]) for penalty in penalties]

    penalties = np.logspace(-4, 1, 6)
    fits = solve(x[~newest], y[~newest], penalties)
    best = np.argmin([np.abs(x[newest] @ fit - y[newest]).mean() for fit in fits])
    return weights | {"coefficients": solve(x, y, penalties[[best]])[0]}
