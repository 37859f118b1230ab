"""Forecasts from fitted trees, a few thousand series at a time."""

from dataclasses import replace

import numpy as np

from tuner.family import Params, Setup
from tuner.models.history import carry_forward
from tuner.models.trees import linear, spread
from tuner.models.trees.boosting import unpacked
from tuner.models.trees.features import table_of
from tuner.models.trees.table import Source
from tuner.models.trees.targets import Transform, effective
from tuner.models.trees.windows import Points, Spans
from tuner.panel import Arrays, Panel

CHUNK_POINTS = 30_000
CHUNK_CELLS = 1_000_000  # of history


class TreeForecaster:
    def __init__(self, weights: Arrays, params: Params, setup: Setup) -> None:
        self.weights, self.params, self.setup = weights, effective(params, setup), setup
        self.context = Spans(setup, int(weights["length"]), params["last_year"]).context
        names = weights.keys() & {"trees", "width", "zeros"}
        self.boosters = {name: unpacked(weights[name]) for name in names}

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        horizon, per_series = self.setup.horizon, len(rows) // max(len(np.unique(rows)), 1)
        series = CHUNK_CELLS // min(self.context, panel.length + 1)
        size = max(min(CHUNK_POINTS // horizon, series * per_series), 1)
        result = np.empty((len(rows), horizon, 1 + len(self.setup.levels)))
        for at in range(0, len(rows), size):
            chunk = slice(at, at + size)
            result[chunk] = self._predict(*self._visible(panel, rows[chunk], origins[chunk]))
        return result

    def _visible(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> tuple[Panel, Points]:
        """The part of the panel that these forecasts read, and their places in it."""
        series, rows = np.unique(rows, return_inverse=True)
        first = max(origins.min() - self.context - 1, 0)
        visible = panel.between(first, max(origins.max(), 1)).only(series)
        # After a gap longer than the context, the value before it is all that there is.
        blank = np.isnan(visible.y[:, 0])
        visible.y[blank, 0] = carry_forward(panel.y[series[blank], : first + 1])[:, -1]
        steps = np.arange(self.setup.horizon)[None]
        return visible, Points(rows[:, None], origins[:, None] - first, steps)

    def _predict(self, panel: Panel, points: Points) -> np.ndarray:
        weights, setup, kind = self.weights, self.setup, self.params["transform"]
        sizes = weights["sizes"][panel.series, None]
        panel = replace(panel, y=Transform(kind, sizes).forward(panel.y))
        table = table_of(Source(panel, weights, self.params, setup), points)
        x = table.matrix()
        scores = {name: np.asarray(booster.predict(x)) for name, booster in self.boosters.items()}
        point = linear.predict(x, weights, setup) + weights["share"] * scores["trees"]
        offsets = spread.offsets(
            weights, scores, np.array([0.5, *setup.levels]), not setup.wants_mean
        )
        if setup.wants_mean:
            offsets[:, 0] = 0
        z = (point[:, None] + offsets).reshape(*points.targets.shape, -1)
        level, scale = table.level[..., None], table.scale[..., None]
        result = Transform(kind, sizes[points.rows]).inverse(level + scale * z, level)
        return np.fmax(result, 0) if "zeros" in scores else result
