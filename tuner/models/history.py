"""NumPy helpers for reading a panel's past without looking ahead."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import carry_forward as carry_forward
from tuner.evaluation.metrics import normal_scores as normal_scores
from tuner.evaluation.metrics import observed_mean
from tuner.panel import Arrays, Panel


def fill_targets(y: np.ndarray) -> np.ndarray:
    """Targets as model inputs. No origin precedes a series' first value, so it may fill back."""
    first = y[np.arange(len(y)), np.isnan(y).argmin(axis=1)]
    filled = carry_forward(y)
    return np.where(np.isnan(filled), np.nan_to_num(first)[:, None], filled)


def gather(
    values: np.ndarray, rows: np.ndarray, origins: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Columns origin+start..origin+stop-1 of each row, repeating the edges of `values`."""
    columns = np.clip(origins[:, None] + np.arange(start, stop), 0, values.shape[1] - 1)
    return values[rows[:, None], columns]


def moments(values: np.ndarray, axis: int | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of what is not NaN; a deviation within rounding error is 0."""
    values = values.astype(np.float64, copy=False)
    mean = observed_mean(values, axis)
    deviation = np.sqrt(observed_mean((values - np.expand_dims(mean, axis)) ** 2, axis))
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 0)


def covariate_moments(panel: Panel) -> Arrays:
    """(2, S + 1, columns) mean and deviation per series, then pooled, from training steps only."""
    stats = {}
    for name in ("known", "past"):
        values = getattr(panel, name)[:, : panel.length]
        own, pooled = np.array(moments(values, 1)), np.array(moments(values, (0, 1)))
        pooled[1] = np.where(pooled[1] > 0, pooled[1], 1)
        own[0] = np.where(np.isnan(values).all(axis=1), pooled[0], own[0])
        own[1] = np.where(own[1] > 0, np.maximum(own[1], _least_deviation(values, own)), pooled[1])
        stats[f"{name}_moments"] = np.concatenate([own, pooled[:, None]], axis=1)
    return stats


def _least_deviation(values: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Or a rare move, or a tiny one beside the other series', would look like a huge one."""
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    least = np.nan_to_num(high - low) / 6
    for column in np.flatnonzero(np.fmin.reduce(low) > 0):  # such as prices
        mean, deviation = own[..., column]
        if (moved := deviation > 0).any():
            usual = np.quantile(deviation[moved] / mean[moved], 0.75)
            least[:, column] = np.maximum(least[:, column], usual * mean / 2)
    return least


def standard_covariates(panel: Panel, name: str, stats: Arrays) -> np.ndarray:
    """Known or past covariates, filled and standardised. New series take the pooled moments."""
    mean, deviation = stats[f"{name}_moments"][:, panel.series, None].astype(np.float32)
    return np.clip(np.nan_to_num((carry_forward(getattr(panel, name)) - mean) / deviation), -8, 8)


@dataclass(frozen=True)
class OriginSampler:
    """Draws training origins: each has history before it and a target at or after it."""

    rows: np.ndarray
    ends: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, panel: Panel, lookback: int) -> "OriginSampler":
        firsts, ends = np.isnan(panel.y).argmin(axis=1), panel.ends()
        # A short series gives padded windows rather than none.
        counts = ends - firsts - np.clip((ends - firsts) // 3, 1, lookback)
        rows = np.flatnonzero(counts > 0)
        if not len(rows):
            raise ValueError("no series has two values to train on")
        return cls(rows, ends[rows], counts[rows])

    def draw(
        self, rng: np.random.Generator, size: int, recency: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and origins. The newest origin is e^recency times as likely as the oldest."""
        total = np.cumsum(self.counts)
        chosen = np.searchsorted(total, rng.integers(total[-1], size=size), side="right")
        age = rng.random(size)
        if recency:
            age = -np.log1p(age * np.expm1(-recency)) / recency
        return self.rows[chosen], self.ends[chosen] - 1 - (age * self.counts[chosen]).astype(int)
