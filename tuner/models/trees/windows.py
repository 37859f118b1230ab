"""Statistics of windows of history, in a time that does not depend on their length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.family import Setup
from tuner.models.calendar import WEEKS, WEEKS_MOVED, steps_in

CYCLES = 8  # of a period, that its profile is taken from
MOST_YEARS = 4


@dataclass(frozen=True)
class Spans:
    """How many steps the features look back. `length` is that of the training data."""

    setup: Setup
    length: int
    reads_years: bool

    @cached_property
    def cycle(self) -> int:
        """Means are taken over multiples of this, so that the season cancels.

        A year of weeks is too long for that, and is left to the features of earlier years.
        """
        season = self.setup.season
        return 1 if season == self.setup.year >= WEEKS or season >= self.length else season

    @cached_property
    def periods(self) -> list[int]:
        """The cycle, then the day and the week if they differ from it."""
        others = {steps_in(self.setup, days) for days in (1, 7)} - {self.cycle}
        return [period for period in (self.cycle, *sorted(others)) if 1 < period < self.length]

    @cached_property
    def level(self) -> int:
        return self.cycle * max(round(self.setup.horizon / 3 / self.cycle), 4 // self.cycle, 1)

    @cached_property
    def long(self) -> int:
        return max(CYCLES * self.level, 4 * max(self.periods, default=0))

    @cached_property
    def years(self) -> int:
        year = self.setup.year
        years = min(self.length // year, MOST_YEARS) if self.reads_years and year >= WEEKS else 0
        # A few days ahead, a single earlier year misleads more than it tells.
        return years if years > 1 or self.setup.horizon > year / 100 else 0

    @property
    def trust_in_years(self) -> float:
        """How far to follow the course of earlier years while the data cannot tell."""
        return min(12 * self.setup.horizon / self.setup.year, 1) if self.years else 0

    @property
    def context(self) -> int:
        years = self.years * self.setup.year + self.long
        longest = max(self.long + self.cycle, CYCLES * max(self.periods, default=0), years)
        return longest + steps_in(self.setup, 7 * WEEKS_MOVED)


class Running:
    """Series (S, T) with NaN for what is missing. Columns outside them are missing too."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, seen = values, ~np.isnan(values)
        shape = len(values), values.shape[1] + 1
        self._counts, self._sums = np.zeros(shape, np.int32), np.zeros(shape)
        seen.cumsum(axis=1, dtype=np.int32, out=self._counts[:, 1:])
        np.where(seen, values, 0).cumsum(axis=1, dtype=float, out=self._sums[:, 1:])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        inside = (columns >= 0) & (columns < self.values.shape[1])
        return np.where(inside, _pick(self.values, rows, columns), np.nan)

    def count(self, rows: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return _pick(self._counts, rows, stop) - _pick(self._counts, rows, first)

    def mean(self, rows: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Of columns first..stop-1; NaN if they hold nothing."""
        total = _pick(self._sums, rows, stop) - _pick(self._sums, rows, first)
        return ratio(total, self.count(rows, first, stop))


def _pick(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values[rows, np.clip(columns, 0, values.shape[1] - 1)]


@dataclass(frozen=True)
class Points:
    """N forecasts by H steps. In training, each forecast has one step of its own."""

    rows: np.ndarray  # (N, 1)
    origins: np.ndarray  # (N, 1)
    steps: np.ndarray  # (1, H) or (N, 1), from 0

    @cached_property
    def targets(self) -> np.ndarray:
        return self.origins + self.steps

    def recent(self, series: Running, span: int, back: np.ndarray | int = 0) -> np.ndarray:
        """The mean of the `span` steps that end `back` steps before the origin."""
        return series.mean(self.rows, self.origins - back - span, self.origins - back)

    def seen(self, series: Running, columns: np.ndarray) -> np.ndarray:
        """The values in `columns`; NaN at and after the origin."""
        return series.at(self.rows, np.where(columns < self.origins, columns, -1))

    def at_phase(self, series: Running, period: int, cycles: int) -> np.ndarray:
        """(cycles, N, H) values at the target's phase, the latest before the origin first."""
        return series.at(self.rows, self.origins + self.steps % period - period * one_to(cycles))


def one_to(count: int) -> np.ndarray:
    """(count, 1, 1), to lay windows along the axis that `mean_of` and `median_of` reduce."""
    return np.arange(1, count + 1)[:, None, None]


def ratio(values: np.ndarray | float, divisor: np.ndarray) -> np.ndarray:
    """NaN where the divisor is not positive."""
    return values / np.where(divisor > 0, divisor, np.nan)


def mean_of(values: np.ndarray) -> np.ndarray:
    """Along axis 0, of what is not NaN; NaN where nothing is."""
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def median_of(values: np.ndarray) -> np.ndarray:
    """Like `mean_of`, and many times quicker than np.nanmedian."""
    count = (~np.isnan(values)).sum(axis=0, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2])
    return np.take_along_axis(np.sort(values, axis=0), middle, 0).mean(axis=0)


def either(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)
