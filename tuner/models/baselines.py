"""Cheap forecasters that every job scores, and that its ensemble may use.

Each maps a window of history to a point forecast. Its quantiles are those of its own in-sample
errors, measured in units of the window's variation, so a new series needs no fitted state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Params, Setup, Traits
from tuner.models import local_trend
from tuner.models.history import (
    OriginSampler,
    covariate_moments,
    fill_targets,
    gather,
    standard_covariates,
)
from tuner.panel import Arrays, Panel

TRAITS = Traits(runs_on="cpu")

SAMPLE_CELLS = 3_000_000  # values in all the training windows together
MAX_RIDGE_LAGS = 512
MAX_RIDGE_COVARIATES = 512


def repeat_season(cycle: np.ndarray, horizon: int) -> np.ndarray:
    return cycle[:, np.arange(horizon) % cycle.shape[1]]


@dataclass(frozen=True)
class Windows:
    """The last `context` values before each of N origins."""

    panel: Panel
    rows: np.ndarray
    origins: np.ndarray
    context: int
    setup: Setup

    @cached_property
    def raw(self) -> np.ndarray:
        inside = self.origins[:, None] + np.arange(-self.context, 0) >= 0
        values = gather(self.panel.y, self.rows, self.origins, -self.context, 0)
        return np.where(inside, values, np.nan)

    @cached_property
    def filled(self) -> np.ndarray:
        return gather(fill_targets(self.panel.y), self.rows, self.origins, -self.context, 0)

    @cached_property
    def unit(self) -> np.ndarray:
        """(N, 1) how much the window varies from one season to the next; else from step to step."""
        season = self.setup.season
        seasonal = observed_mean(np.abs(self.raw[:, season:] - self.raw[:, :-season]), 1)
        stepwise = observed_mean(np.abs(np.diff(self.raw)), 1)
        return np.where(seasonal > 0, seasonal, stepwise)[:, None]

    def by_season(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values), -1, self.setup.season)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return values / np.where(self.unit > 0, self.unit, np.nan)


def _naive(windows: Windows, weights: Arrays) -> np.ndarray:
    return repeat_season(windows.filled[:, -1:], windows.setup.horizon)


def _seasonal_naive(windows: Windows, weights: Arrays) -> np.ndarray:
    """The latest value seen at each phase of the season, or else the last value."""
    seasons = windows.by_season(windows.raw)[:, ::-1]
    latest = np.take_along_axis(seasons, np.isnan(seasons).argmin(axis=1)[:, None], 1)[:, 0]
    cycle = np.where(np.isnan(latest), windows.filled[:, -1:], latest)
    return repeat_season(cycle, windows.setup.horizon)


def _seasonal_median(windows: Windows, weights: Arrays) -> np.ndarray:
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


def _smoothing(windows: Windows, weights: Arrays) -> np.ndarray:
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


def _local_trend(windows: Windows, weights: Arrays) -> np.ndarray:
    real, setup = np.maximum.accumulate(~np.isnan(windows.raw), axis=1), windows.setup
    return local_trend.forecast(
        windows.filled, real, setup.season, setup.horizon, weights["setting"]
    )


def _ridge_features(windows: Windows, weights: Arrays) -> np.ndarray:
    """Lags relative to the last value, and known covariates relative to their recent mean."""
    lags = windows.filled[:, -int(weights["lags"]) :]
    features = [np.nan_to_num(windows.scaled(lags - lags[:, -1:])), np.ones((len(lags), 1))]
    horizon, count = windows.setup.horizon, windows.panel.known.shape[2]
    if 0 < 2 * horizon * count <= MAX_RIDGE_COVARIATES:
        known = standard_covariates(windows.panel, "known", weights)
        around = gather(known, windows.rows, windows.origins, -horizon, horizon)
        around = around - around[:, :horizon].mean(axis=1, keepdims=True)
        features.append(around.reshape(len(lags), -1))
    return np.concatenate(features, axis=1)


def _ridge(windows: Windows, weights: Arrays) -> np.ndarray:
    change = _ridge_features(windows, weights) @ weights["coefficients"]
    return windows.filled[:, -1:] + windows.unit * change


def _fit_ridge(windows: Windows, target: np.ndarray) -> Arrays:
    """Least squares with outlying windows weighed down; the newest quarter picks the penalty."""
    lags = min(windows.context, MAX_RIDGE_LAGS, max(windows.panel.length // 3, 1))
    weights = covariate_moments(windows.panel) | {"lags": np.array(lags)}
    change = windows.scaled(target - windows.filled[:, -1:])
    usable = np.isnan(change).mean(axis=1) <= 0.2
    x, y = _ridge_features(windows, weights)[usable], fill_targets(change[usable])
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


POINTS: dict[str, Callable[[Windows, Arrays], np.ndarray]] = {
    "naive": _naive,
    "seasonal_naive": _seasonal_naive,
    "seasonal_median": _seasonal_median,
    "smoothing": _smoothing,
    "ridge": _ridge,
    "local_trend": _local_trend,
}
# Candidates for each number in a baseline's setting, tried one number at a time.
SETTINGS: dict[str, list[tuple[float, ...]]] = {
    "seasonal_median": [(8, 3, 5, 12, 24)],
    "smoothing": [(0.2, 0.005, 0.02, 0.06, 0.12, 0.35, 0.6, 1), (0.2, 0.02, 0.5, 0.9), (0, 0.5, 1)],
    "local_trend": [(0, 1), (0.85, 0.95, 0.6, 0.3), (0.5, 0, 1), (0.9, 0.7, 0.97)],
}


def _fit_setting(kind: str, windows: Windows, target: np.ndarray) -> Arrays:
    @cache
    def loss(setting: tuple[float, ...]) -> float:
        point = POINTS[kind](windows, {"setting": np.array(setting)})
        error = np.abs(windows.scaled(target - point))
        return float(observed_mean(error**2 if windows.setup.wants_mean else error))

    best = tuple(candidates[0] for candidates in SETTINGS[kind])
    for position, candidates in enumerate(SETTINGS[kind]):
        best = min(((*best[:position], v, *best[position + 1 :]) for v in candidates), key=loss)
    return {"setting": np.array(best)}


def _context(setup: Setup, length: int) -> int:
    """Whole seasons: 14 or more where the data allow, and never fewer than two."""
    wanted = min(max(14 * setup.season, 4 * setup.horizon, 32), length * 2 // 3, 4096)
    return max(wanted // setup.season, 2) * setup.season


@dataclass
class BaselineTrainer:
    panel: Panel
    kind: str
    setup: Setup

    def advance(self, steps: int) -> float:
        return 0.0

    def state(self) -> Arrays:
        return {}

    def weights(self) -> Arrays:
        panel, setup = self.panel, self.setup
        context = _context(setup, panel.length)
        cells = SAMPLE_CELLS if self.kind == "ridge" else SAMPLE_CELLS // 8
        size = min(max(cells // (context + setup.horizon), 200), 4 * panel.y.size)
        rows, origins = OriginSampler.of(panel, context).draw(np.random.default_rng(0), size, 1)
        windows = Windows(panel, rows, origins, context, setup)
        target = gather(panel.y, rows, origins, 0, setup.horizon)
        target[origins[:, None] + np.arange(setup.horizon) >= panel.length] = np.nan

        weights = {"context": np.array(context)}
        if self.kind == "ridge":
            weights |= _fit_ridge(windows, target)
        elif self.kind in SETTINGS:
            weights |= _fit_setting(self.kind, windows, target)
        errors = windows.scaled(target - POINTS[self.kind](windows, weights))[:2000]
        # A step with no error to measure takes the errors of the step before it.
        errors = np.where(np.isnan(errors).all(axis=0), fill_targets(errors), errors)
        spread = np.nanquantile(errors, (0.5, *setup.levels), axis=0).T
        return weights | {"spread": spread - spread[:, :1]}


@dataclass(frozen=True)
class BaselineForecaster:
    weights: Arrays
    kind: str
    setup: Setup

    @property
    def context(self) -> int:
        return int(self.weights["context"])

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        windows = Windows(panel, rows, origins, self.context, self.setup)
        point = POINTS[self.kind](windows, self.weights)
        return point[..., None] + windows.unit[..., None] * self.weights["spread"]


def trainer(
    panel: Panel, params: Params, setup: Setup, state: Arrays | None = None
) -> BaselineTrainer:
    return BaselineTrainer(panel, params["kind"], setup)


def forecaster(weights: Arrays, params: Params, setup: Setup) -> BaselineForecaster:
    return BaselineForecaster(weights, params["kind"], setup)
