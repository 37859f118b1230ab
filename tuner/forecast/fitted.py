"""A recipe with its members' weights: what forecasts, apart from any table or folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.family import Forecaster
from tuner.forecast.pipeline import finished, ordered
from tuner.forecast.recipe import Recipe
from tuner.panel import Arrays, Panel


@dataclass(frozen=True, eq=False)
class Fitted:
    recipe: Recipe
    weights: list[Arrays]  # per member
    seen: Arrays  # what the training data held, apart from any one member

    def forecast(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """(N, horizon, 1 + Q), by the same steps as the forecasts that were scored."""
        recipe, setup = self.recipe, self.recipe.setup
        # A series that has turned negative since the fit is no longer held above zero.
        is_free = np.any(panel.y[rows] < 0, axis=1) | (not recipe.finish.nonnegative)
        floor = np.where(is_free, -np.inf, 0)
        members = [
            ordered(forecaster.predict(panel, rows, origins)[:, recipe.gap :], setup, floor)
            for forecaster in self._forecasters
        ]
        weights = [member.weight for member in recipe.members]
        return finished(members, weights, recipe.finish, setup, floor)

    @cached_property
    def _forecasters(self) -> list[Forecaster]:
        return [
            member.family.load().forecaster(weights, member.params, self.recipe.setup)
            for member, weights in zip(self.recipe.members, self.weights, strict=True)
        ]
