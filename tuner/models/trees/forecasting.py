"""Forecasts from fitted trees, a few thousand series at a time."""

from dataclasses import replace

import numpy as np

from tuner.family import Params, Setup
from tuner.models.trees import linear, spread
from tuner.models.trees.boosting import unpacked
from tuner.models.trees.features import Features, Points
from tuner.models.trees.targets import Transform
from tuner.models.trees.windows import Spans
from tuner.panel import Arrays, Panel

CHUNK_POINTS = 50_000
MEAN_LEVELS = (np.arange(25) + 0.5) / 25


class TreeForecaster:
    def __init__(self, weights: Arrays, params: Params, setup: Setup) -> None:
        self.weights, self.params, self.setup = weights, params, setup
        self.context = Spans(setup, int(weights["length"])).context
        names = ("trees", "width", "zeros_trees")
        self.boosters = {name: unpacked(weights[name]) for name in names if name in weights}

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        size, parts = max(CHUNK_POINTS // max(self.setup.horizon, 12), 1), []
        for at in range(0, len(rows), size):
            series, own = np.unique(rows[at : at + size], return_inverse=True)
            starts = origins[at : at + size]
            first = max(starts.min() - self.context, 0)
            visible = panel.between(first, starts.max()).only(series)
            parts.append(self._predict(visible, own, starts - first))
        return np.concatenate(parts)

    def _predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        weights, setup, kind = self.weights, self.setup, self.params["transform"]
        sizes = weights["offsets"][panel.series, None]
        panel = replace(panel, y=Transform(kind, sizes).forward(panel.y))
        points = Points(rows[:, None], origins[:, None], np.arange(setup.horizon)[None])
        table = Features(panel, weights, self.params, setup).table(points)
        x = np.ascontiguousarray(table.matrix())
        scores = {name: booster.predict(x) for name, booster in self.boosters.items()}
        point = (linear.predict(x, weights, setup.horizon) + scores["trees"])[:, None]
        chance = np.clip(scores["zeros_trees"], 0, 0.9999) if "zeros_trees" in scores else None

        def values(z: np.ndarray) -> np.ndarray:
            z = table.level[..., None] + table.scale[..., None] * z.reshape(*table.shape, -1)
            return Transform(kind, sizes[rows, None]).inverse(z)

        def quantiles(levels: np.ndarray) -> np.ndarray:
            offsets = spread.offsets(weights, levels, chance)
            if chance is None and not setup.wants_mean:
                offsets = offsets - spread.offsets(weights, np.array([0.5]), None)
            result = values(point + np.exp(scores["width"])[:, None] * offsets)
            return result if chance is None else np.fmax(result, 0)

        result = quantiles(np.array([0.5, *setup.levels]))
        if setup.wants_mean:
            result[..., 0] = (values(point) if kind == "none" else quantiles(MEAN_LEVELS)).mean(-1)
        return result
