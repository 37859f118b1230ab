"""The rows that a fit learns from: pairs of a target and a step ahead."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import SCALE_FREE, naive_error
from tuner.models.history import OriginSampler
from tuner.models.trees.features import table_of
from tuner.models.trees.table import Source, Table
from tuner.models.trees.windows import Points

FOLDS = 5
STRETCHES = 30  # of time, at most, that the folds are made of
HEAVIEST = 3  # times a series' usual row


@dataclass(frozen=True)
class Rows:
    x: np.ndarray  # (N, features)
    z: np.ndarray  # (N,) the target, from the recent level and in units of the recent change
    weight: np.ndarray  # (N,) with a mean of 1
    folds: np.ndarray  # (N,)
    is_zero: np.ndarray  # (N,)
    priors: dict[int, float]
    targets: int  # how many distinct values the rows forecast

    @classmethod
    def drawn(cls, source: Source, rng: np.random.Generator) -> "Rows":
        points, counts = _points(source, rng)
        table, y = table_of(source, points), source.panel.y[points.rows, points.targets]
        weight = counts * _importance(source, table).ravel()
        return cls(
            x=table.matrix(),
            z=table.scaled(y - table.level).ravel(),
            weight=weight / weight.mean() if weight.any() else weight + 1,
            folds=_folds(points.targets.ravel(), source.setup.horizon),
            is_zero=y.ravel() == 0,
            priors=table.priors,
            targets=len(np.unique(points.rows * source.panel.length + points.targets)),
        )

    @property
    def is_withheld(self) -> np.ndarray:
        return self.folds == FOLDS - 1


def _points(source: Source, rng: np.random.Generator) -> tuple[Points, np.ndarray]:
    """Distinct points, and how often each was drawn."""
    panel, spans, horizon = source.panel, source.spans, source.setup.horizon
    # Rows without a profile would teach the linear start to do without it.
    sampler = OriginSampler.of(panel, max(spans.level, 2 * max(spans.periods, default=1)))
    rows, targets = sampler.draw(rng, 2 * source.params["rows"], source.params["recency"])
    steps = rng.integers(horizon, size=len(rows))
    firsts = (sampler.ends - sampler.counts)[np.searchsorted(sampler.rows, rows)]
    usable = (targets - steps >= firsts) & ~np.isnan(panel.y[rows, targets])
    shape = (*panel.y.shape, horizon)
    keys = np.ravel_multi_index((rows, targets, steps), shape)[usable][: source.params["rows"]]
    if not len(keys):  # a series' last value can always be forecast from the step before
        keys = np.ravel_multi_index((sampler.rows, sampler.ends - 1, 0), shape)
    keys, counts = np.unique(keys, return_counts=True)
    # NumPy 2.4 unravels a long column wrongly, so the axis is added afterwards.
    rows, targets, steps = np.array(np.unravel_index(keys, shape))[..., None]
    return Points(rows, targets - steps, steps), counts


def _importance(source: Source, table: Table) -> np.ndarray:
    """Each row's weight, such that the loss on the scaled target follows the job's metric.

    It also silences a window that was nearly flat, whose scaled target is huge.
    """
    panel, setup, rows = source.panel, source.setup, table.points.rows
    usual = naive_error(panel.y, 1)[rows]
    weight = np.minimum(table.scale / np.where(usual > 0, usual, np.inf), HEAVIEST)
    if setup.metric not in SCALE_FREE:  # only by the root, or a few series would be all the data
        weight *= np.sqrt(source.weights["sizes"][panel.series[rows]])
    weight **= 2 if setup.wants_mean else 1
    return weight if panel.weight is None else weight * panel.weight[rows, table.points.targets]


def _folds(targets: np.ndarray, horizon: int) -> np.ndarray:
    """Stretches of time, dealt out in turn from the newest. Nearby rows share their errors."""
    span = np.ptp(targets) + 1
    stretch = np.clip(3 * horizon, span / STRETCHES, span / FOLDS)
    return ((targets.max() - targets) // stretch).astype(int) % FOLDS
