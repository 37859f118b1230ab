"""The table of features, and the data that it is filled from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.trees.windows import Points, Running, Spans
from tuner.panel import Arrays, Panel

DECIMALS = 4  # trees must not split on the rounding errors of running sums
STRONG_HOLIDAY = 0.4  # standard deviations


@dataclass(frozen=True)
class Source:
    """A panel whose targets are already transformed, and what training found out about it."""

    panel: Panel
    weights: Arrays
    params: Params
    setup: Setup

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.setup, int(self.weights["length"]), self.params["last_year"])

    @cached_property
    def holidays(self) -> np.ndarray | None:
        """(S, T + reach) their effects."""
        if "holidays" not in calendar.inputs_of(self.weights):
            return None
        return calendar.holiday_effects(self.panel, self.weights)[calendar.regions_of(self.panel)]

    @cached_property
    def actual(self) -> Running:
        return Running(self.panel.y)

    @cached_property
    def ordinary(self) -> Running:
        """The targets, with each marked holiday replaced by the same time a week or two before."""
        if self.holidays is None:
            return self.actual
        is_holiday = np.abs(self.holidays[:, : self.panel.length]) > STRONG_HOLIDAY
        y, week = np.where(is_holiday, np.nan, self.panel.y), calendar.steps_in(self.setup, 7)
        for _ in range(2):
            y[:, week:] = np.where((is_holiday & np.isnan(y))[:, week:], y[:, :-week], y[:, week:])
        return Running(y)


@dataclass(frozen=True)
class Table:
    """Columns of features for some points. Every array broadcasts to (N, H).

    Whatever has the target's units is measured from the recent `level`, in units of the recent
    change per step, so that one model serves series of any size at any point of a trend.
    """

    points: Points
    level: np.ndarray
    scale: np.ndarray
    columns: list[np.ndarray] = field(default_factory=list)
    priors: dict[int, float] = field(default_factory=dict)  # by column of the matrix

    def add(self, values: np.ndarray, prior: float | None = None) -> None:
        """With a `prior`, the linear start uses it too, and takes that coefficient if in doubt."""
        if prior is not None:
            self.priors[1 + len(self.columns)] = prior
        self.columns.append(values)

    def add_change(self, change: np.ndarray, prior: float | None = None) -> None:
        self.add(self.scaled(change), prior)

    def scaled(self, change: np.ndarray) -> np.ndarray:
        return change / np.where(self.scale > 0, self.scale, np.inf)

    def matrix(self) -> np.ndarray:
        """(N * H, 1 + columns), with the step ahead first."""
        columns = [self.points.steps, *self.columns]
        matrix = np.empty((len(columns), *self.points.targets.shape), np.float32)
        for place, values in zip(matrix, columns, strict=True):
            place[:] = np.round(values, DECIMALS)
        return np.ascontiguousarray(matrix.reshape(len(matrix), -1).T)
