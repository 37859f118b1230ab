"""Statistics of windows of history, in a time that does not depend on their length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.family import Setup
from tuner.models.calendar import WEEKS, WEEKS_MOVED

CYCLES = 8  # of a period, that its profile is taken from
MOST_YEARS = 3


@dataclass(frozen=True)
class Spans:
    """How many steps the features look back. `length` is that of the training data."""

    setup: Setup
    length: int

    @cached_property
    def periods(self) -> list[int]:
        """The season, and the day and the week if they differ from it."""
        year, season = self.setup.year, self.setup.season
        others = {round(year / steps) for steps in (WEEKS, 7 * WEEKS)} - {season}
        return [period for period in (season, *sorted(others)) if 1 < period < self.length]

    @cached_property
    def cycle(self) -> int:
        """Means are taken over multiples of this, so that the season cancels."""
        season = self.setup.season
        return 1 if season == self.setup.year >= WEEKS or season >= self.length else season

    @cached_property
    def level(self) -> int:
        return self.cycle * max(round(self.setup.horizon / 3 / self.cycle), 1, 4 // self.cycle)

    @cached_property
    def long(self) -> int:
        return max(8 * self.level, 4 * max(self.periods, default=0))

    @cached_property
    def years(self) -> int:
        year = self.setup.year
        return min(self.length // year, MOST_YEARS) if year >= WEEKS else 0

    @property
    def context(self) -> int:
        years = self.years * self.setup.year * (WEEKS + WEEKS_MOVED) // WEEKS + 2 * self.level
        return max(self.long + 1, CYCLES * max(self.periods, default=0), years)


class Running:
    """Series (S, T) with NaN for what is missing. Columns outside them are missing too."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, seen = values, ~np.isnan(values)
        self._counts = np.pad(seen.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        self._sums = np.pad(np.where(seen, values, 0).cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        inside = (columns >= 0) & (columns < self.values.shape[1])
        return np.where(inside, _pick(self.values, rows, columns), np.nan)

    def count(self, rows: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return _pick(self._counts, rows, stop) - _pick(self._counts, rows, first)

    def mean(self, rows: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Of columns first..stop-1; NaN if they hold nothing."""
        total = _pick(self._sums, rows, stop) - _pick(self._sums, rows, first)
        count = self.count(rows, first, stop)
        return total / np.where(count > 0, count, np.nan)


def _pick(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values.take(rows * values.shape[1] + np.clip(columns, 0, values.shape[1] - 1))


def mean_of(values: np.ndarray) -> np.ndarray:
    """Along axis 0, of what is not NaN; NaN where nothing is."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count > 0, count, np.nan)


def median_of(values: np.ndarray) -> np.ndarray:
    """Like `mean_of`, and many times quicker than np.nanmedian."""
    count = (~np.isnan(values)).sum(axis=0, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2])
    return np.take_along_axis(np.sort(values, axis=0), middle, 0).mean(axis=0)


def either(values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)
