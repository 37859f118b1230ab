"""A recipe with its members' weights: what forecasts, apart from any table or folder."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tuner.family import Forecaster
from tuner.forecast.calibration import is_nonnegative, is_whole
from tuner.forecast.pipeline import finished, ordered
from tuner.forecast.recipe import Recipe
from tuner.forecast.repairs import repaired
from tuner.forecast.situation import LONGEST_LOOK, Situation
from tuner.forecast.survey import survey
from tuner.panel import Arrays, Panel

LEAST_CONTEXT = 100


@dataclass(frozen=True, eq=False)
class Fitted:
    recipe: Recipe
    weights: list[Arrays]  # per member
    seen: Arrays  # the survey of the training data

    @classmethod
    def of(cls, recipe: Recipe, weights: list[Arrays], panel: Panel) -> "Fitted":
        """Of members that were fitted on `panel`. It keeps only the rules that those data obey."""
        whole = recipe.finish.whole and is_whole(panel.y)
        panel = repaired(panel, recipe.setup)
        finish = replace(recipe.finish, nonnegative=is_nonnegative(panel.y), whole=whole)
        return cls(replace(recipe, finish=finish), weights, survey(panel, recipe.setup))

    def forecast(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """(N, horizon, 1 + Q), by the same steps as the forecasts that were scored."""
        return self.forecast_in(self.situation(panel, rows, origins))

    def situation(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> Situation:
        # Exports of formats 1 and 2 have no survey.
        bounds = np.array([[0 if self.recipe.finish.nonnegative else -np.inf], [np.inf]])
        return Situation.of(panel, rows, origins, self.recipe.setup, {"bounds": bounds} | self.seen)

    @property
    def context(self) -> int:
        """Steps of history that tell an extreme from a pattern, whatever the members read."""
        return min(max(LEAST_CONTEXT, 2 * self.recipe.setup.year), LONGEST_LOOK)

    def forecast_in(self, situation: Situation) -> np.ndarray:
        recipe, limits = self.recipe, situation.limits
        inputs = (situation.panel, situation.rows, situation.origins)
        members = [
            ordered(forecaster.predict(*inputs)[:, recipe.gap :], recipe.setup, limits)
            for forecaster in self._forecasters
        ]
        weights = [member.weight for member in recipe.members]
        return finished(members, weights, recipe.finish, recipe.setup, limits)

    @cached_property
    def _forecasters(self) -> list[Forecaster]:
        return [
            member.family.load().forecaster(weights, member.params, self.recipe.setup)
            for member, weights in zip(self.recipe.members, self.weights, strict=True)
        ]
