"""The history that a baseline reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Setup
from tuner.models.history import fill_targets, gather
from tuner.panel import Panel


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
        return self.at(np.arange(-self.context, 0))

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

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """(N, len(offsets)) values at any distance from the origins; NaN unless in the past."""
        columns = self.origins[:, None] + offsets
        values = self.panel.y[self.rows[:, None], np.clip(columns, 0, self.panel.length - 1)]
        return np.where((columns >= 0) & (offsets < 0), values, np.nan)

    def by_season(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values), -1, self.setup.season)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return values / np.where(self.unit > 0, self.unit, np.nan)
