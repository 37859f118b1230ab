"""Scores of forecasts, in the user's units. Missing truths are never scored.

A forecast is an array (N, H, 1 + Q): per forecast and step, the point forecast and Q quantiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from tuner.family import SQUARED

METRICS = ("mase", "rmsse", "mae", "mse", "rmse", "mape", "smape", "wape", "wql", "crps")
PROBABILISTIC = frozenset({"wql", "crps"})
SCALE_FREE = frozenset({"mase", "rmsse", "mape", "smape"})


def observed_mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """The mean of what is not NaN, and 0 where nothing is."""
    seen = ~np.isnan(values)
    return np.where(seen, values, 0).sum(axis) / np.maximum(seen.sum(axis), 1)


def carry_forward(values: np.ndarray) -> np.ndarray:
    """Fill gaps along axis 1 with the last value seen. Gaps before the first value stay NaN."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    steps = np.arange(values.shape[1], dtype=np.int32).reshape(-1, *[1] * (values.ndim - 2))
    return np.take_along_axis(values, np.maximum.accumulate(np.where(missing, 0, steps), 1), 1)


def naive_error(y: np.ndarray, season: int, power: int = 1) -> np.ndarray:
    """Per series, the in-sample mean |error|^power of seasonal naive; of naive if too short."""
    seasonal = np.abs(y[:, season:] - y[:, :-season]) ** power
    error = observed_mean(seasonal, 1)
    short = np.isnan(seasonal).all(axis=1)
    error[short] = observed_mean(np.abs(np.diff(y[short])) ** power, 1)
    return error


def band(levels: Sequence[float]) -> tuple[int, int]:
    """Positions of the quantiles whose coverage is reported: 10% and 90%, else the outermost."""
    if 0.1 in levels and 0.9 in levels:
        return levels.index(0.1), levels.index(0.9)
    return 0, len(levels) - 1


def normal_scores(levels: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def quantile_name(level: float) -> str:
    return f"q{round(level * 100, 4):g}"


@dataclass(frozen=True)
class Truth:
    """The points that one fold scores: N forecasts of H steps."""

    rows: np.ndarray  # (N,) the series of each forecast
    origins: np.ndarray  # (N,) the first column that its model has not seen
    y: np.ndarray  # (N, H)
    absolute_scale: np.ndarray  # (N,) the denominators of MASE and RMSSE, from training data
    squared_scale: np.ndarray
    levels: tuple[float, ...]
    weight: np.ndarray | None = None  # (N, H), if the user gave one

    def only(self, chosen: np.ndarray | slice) -> "Truth":
        arrays = (self.rows, self.origins, self.y, self.absolute_scale, self.squared_scale)
        rows, origins, y, absolute, squared = (array[chosen] for array in arrays)
        weight = None if self.weight is None else self.weight[chosen]
        return Truth(rows, origins, y, absolute, squared, self.levels, weight)

    def steps(self, chosen: slice) -> "Truth":
        weight = None if self.weight is None else self.weight[:, chosen]
        return replace(self, y=self.y[:, chosen], weight=weight)

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.where(self.seen, self.y, 0)

    @cached_property
    def _weight(self) -> np.ndarray:
        """0 where there is no value. If no value has any weight, all count alike."""
        weight = self.seen * np.nan_to_num(1.0 if self.weight is None else self.weight)
        return weight.astype(float) if weight.any() else self.seen.astype(float)

    def scores(self, forecast: np.ndarray) -> dict[str, float]:
        low, high = (forecast[..., 1 + position] for position in band(self.levels))
        y = self._filled
        return {name: self.score(name, forecast) for name in METRICS} | {
            "coverage": float(((low <= y) & (y <= high))[self.seen].mean()),
            "bias": self._mean(forecast[..., 0] - y) / (self._mean(np.abs(y)) or 1),
        }

    def score(self, metric: str, forecast: np.ndarray) -> float:
        """One metric. Percentages are fractions; a zero denominator never makes it infinite."""
        y, point = self._filled, forecast[..., 0]
        if metric in PROBABILISTIC:
            miss = y[..., None] - forecast[..., 1:]
            # Twice the mean pinball loss is the quantile approximation of CRPS.
            error = 2 * (miss * (np.array(self.levels) - (miss < 0))).mean(axis=-1)
        else:
            error = np.abs(y - point) ** (2 if metric in SQUARED else 1)
        match metric:
            case "mase":
                return self._over_series(error, self.absolute_scale, 1)
            case "rmsse":
                return self._over_series(error, self.squared_scale, 0.5)
            case "rmse":
                return self._mean(error) ** 0.5
            case "wape" | "wql":
                return self._mean(error) / (self._mean(np.abs(y)) or 1)
            case "mape" if (used := y * self._weight != 0).any():
                return float(np.average(error[used] / np.abs(y[used]), weights=self._weight[used]))
            case "smape":
                size = np.abs(y) + np.abs(point)
                return self._mean(2 * error / np.where(size > 0, size, 1))
        return self._mean(error)

    def _mean(self, values: np.ndarray) -> float:
        return float((values * self._weight).sum() / self._weight.sum())

    def _over_series(self, error: np.ndarray, scale: np.ndarray, power: float) -> float:
        """The mean of each series' mean scaled error. One without a scale counts if all do."""
        weights = self._weight.sum(axis=1)
        scale = scale if (scale * weights).any() else np.ones_like(scale)
        usable = scale > 0
        totals = (error * self._weight).sum(axis=1)[usable] / scale[usable]
        total, weight, count = (
            np.bincount(self.rows[usable], values)
            for values in (totals, weights[usable], self.seen.sum(axis=1)[usable])
        )
        used = weight > 0
        means = (total[used] / weight[used]) ** power
        return float(np.average(means, weights=weight[used] / count[used]))
