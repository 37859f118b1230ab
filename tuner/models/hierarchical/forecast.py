"""The posterior predictive in closed form.

Given the fit, the model is Gaussian, so fresh future drift is a variance that grows with each
step, and history newer than the fit updates the level through a Kalman filter. Each series is
filtered on its own values, so its forecast does not depend on which others are in the batch.
"""

from dataclasses import dataclass

import numpy as np

from tuner.family import Params, Setup
from tuner.models import baselines, calendar
from tuner.models.hierarchical.cells import invert, transform
from tuner.models.history import gather, normal_scores, standard_covariates
from tuner.panel import Arrays, Panel

UNKNOWN_LEVEL_VARIANCE = 1.0
QUADRATURE_POINTS = 15


@dataclass(frozen=True)
class HierarchicalForecaster:
    weights: Arrays
    params: Params
    setup: Setup

    @property
    def context(self) -> int:
        return int(self.params["history"])

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        w, horizon = self.weights, self.setup.horizon
        panel = calendar.with_calendar(panel, self.setup, w)
        steps = panel.start + np.arange(panel.length + horizon)
        phases = (steps - w["span"][0]) % w["seasonal"].shape[1]
        regular = w["seasonal"][panel.series][:, phases]
        regular += standard_covariates(panel, "known", w)[:, : len(steps)] @ w["effect"]
        level, level_variance = self._levels(panel, regular, rows, origins)

        series, ahead = panel.series[rows], origins[:, None] + np.arange(horizon)
        mean = level[:, None] + gather(regular, rows, origins, 0, horizon)
        variance = (
            (level_variance + w["scale"][series] ** 2)[:, None]
            + w["drift_scale"] ** 2 * np.arange(1, horizon + 1)
            + w["seasonal_variance"][series[:, None], phases[ahead]]
        )
        centre, spread = w["standardisation"][:, series, None, None]

        def at(scores: np.ndarray) -> np.ndarray:
            z = mean[..., None] + np.sqrt(variance)[..., None] * scores
            return invert(centre + spread * z, self.params["transform"])

        forecast = at(normal_scores((0.5, *self.setup.levels)))
        if self.setup.wants_mean:
            scores, shares = np.polynomial.hermite_e.hermegauss(QUADRATURE_POINTS)
            forecast[..., 0] = at(scores) @ (shares / shares.sum())
        new = (series < 0) | ~w["fitted"][series]
        if new.any():
            forecast[new] = self._unfitted(panel, rows[new], origins[new])
        return forecast

    def _levels(
        self, panel: Panel, regular: np.ndarray, rows: np.ndarray, origins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The level's mean and variance just before each origin."""
        w, series = self.weights, panel.series
        fit_end, growth = int(w["span"][1]) - panel.start, w["drift_scale"] ** 2
        # Origins inside the fit cannot use its final level: theirs is filtered from scratch.
        first = max(fit_end, 0) if origins.min() >= fit_end else 0
        centre, spread = w["standardisation"][:, series, None]
        z = transform(panel.y[:, first:], self.params["transform"]) - centre
        surprises = (z / np.where(spread > 0, spread, 1) - regular[:, first : panel.length]).T
        noise = w["scale"][series] ** 2

        level, variance = np.zeros(len(series)), np.full(len(series), UNKNOWN_LEVEL_VARIANCE)
        found, wanted = np.empty((2, len(rows))), set(origins.tolist())
        for column in range(first, origins.max() + 1):
            if column == max(fit_end, 0):
                level = w["level"][series]
                variance = w["level_variance"][series] + growth * (column - fit_end)
            if column in wanted:
                here = origins == column
                found[:, here] = level[rows[here]], variance[rows[here]]
            if column < origins.max():
                error, variance = surprises[column - first] - level, variance + growth
                seen = error == error
                gain = seen * variance / (variance + noise)
                level, variance = level + gain * np.where(seen, error, 0), variance * (1 - gain)
        return found[0], found[1]

    def _unfitted(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """A series without parameters of its own gets seasonal naive, with normal errors."""
        scores = normal_scores((0.5, *self.setup.levels)) * np.sqrt(np.pi / 2)
        weights = {"context": np.array(4 * self.setup.season), "spread": scores}
        fallback = baselines.forecaster(weights, {"kind": "seasonal_naive"}, self.setup)
        return fallback.predict(panel, rows, origins)
