"""The outlook: what a model forecasts from the end of the data, in numbers and charts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.evaluation.metrics import band, observed_mean
from tuner.export.format import read_model
from tuner.export.model import Model
from tuner.report import wording
from tuner.report.chart import Chart, forecast_chart, history_steps
from tuner.store.folder import JobFolder
from tuner.store.state import JobState

MOST_STEPS = 100  # in a table
RECENT_STEPS = 100  # that give a series' size
MISSING_SHARE = 0.1  # of a total's usual size, at which a step of its history is left blank


@dataclass(frozen=True)
class Card:
    """One series, or the total."""

    name: str
    sum: float  # of the forecast, over its steps
    steps: int
    chart: Chart
    table: list[tuple[str, ...]]  # the time, the forecast, and the band's edges if there is one


@dataclass(frozen=True, eq=False)
class Outlook:
    model: Model
    dataset: Dataset
    rows: np.ndarray  # (N,) of the series that were forecast, which may be only the largest
    starts: np.ndarray  # (N,) the panel column of each forecast's first step
    forecast: np.ndarray  # (N, H, 1 + Q)
    _times: dict[bytes, list[str]] = field(default_factory=dict)

    @classmethod
    def stored(cls, folder: JobFolder, state: JobState, dataset: Dataset) -> "Outlook | None":
        """What the job forecast as it finished. No model is run."""
        if not (state.result_is_current and folder.outlook.exists()):
            return None
        model, dataset = read_model(folder.model()), dataset.at_origin()
        with np.load(folder.outlook) as saved:
            starts = saved["origins"] + model.gap
            return cls(model, dataset, saved["rows"], starts, saved["forecast"])

    @classmethod
    def of(cls, model: Model, dataset: Dataset, rows: np.ndarray) -> "Outlook":
        dataset = dataset.at_origin()
        dataset.require_future()
        origins = dataset.origins()[rows]
        forecast = model.fitted.forecast(dataset.panel, rows, origins)
        return cls(model, dataset, rows, origins + model.gap, forecast)

    @property
    def levels(self) -> tuple[float, ...]:
        """Those of the band: one quantile makes none."""
        levels = self.model.setup.levels
        return levels if len(levels) > 1 else ()

    @cached_property
    def names(self) -> list[str]:
        return self.dataset.series_names()

    @property
    def period(self) -> list[str]:
        """The first and the last time of the latest forecasts."""
        start = self.starts.max()
        is_open = self._is_open[self.starts == start].any(axis=0)
        return self._labels(start + np.flatnonzero(is_open | ~is_open.any())[[0, -1]])

    @cached_property
    def by_size(self) -> np.ndarray:
        """All rows: those that were forecast by their forecast's size, then the others."""
        order = np.lexsort((-np.abs(self.forecast[..., 0]).mean(axis=1), self._has_ended))
        return pd.unique(np.concatenate([self.rows[order], largest_first(self.dataset)]))

    def cards(self, rows: np.ndarray) -> Iterator[Card]:
        """Of those of `rows` that were forecast, in that order."""
        positions = dict(zip(self.rows.tolist(), range(len(self.rows)), strict=True))
        for row in filter(positions.__contains__, rows.tolist()):
            at = positions[row]
            name = self.names[row] + " (ended)" * bool(self._has_ended[at])
            values = self.dataset.panel.y[row, self._history(self.starts[at])]
            forecast = np.where(self._is_open[at, :, None], self.forecast[at], np.nan)
            yield self._card(name, values, self.starts[at], forecast, self.levels)

    @cached_property
    def total(self) -> Card | None:
        """Of the series that have not ended. Separate target columns need not share a unit."""
        is_live, start = ~self._has_ended, self.starts.max()
        if (count := int(is_live.sum())) < 2 or len(self.dataset.schema.target) > 1:
            return None
        live, levels = (
            self.dataset.only(self.rows[is_live]),
            self.levels if self.model.errors else (),
        )
        sums = self.model.outlook(live, self.forecast[is_live]).sums([], 1, levels)
        forecast = np.full((self.forecast.shape[1], 1 + len(levels)), np.nan)
        forecast[self._is_open[is_live].any(axis=0)] = sums.iloc[:, 1:]
        name = f"Total of all {count:,} series"
        if count < len(self.names):
            which = "still running" if len(self.rows) == len(self.names) else "largest"
            name = f"Total of the {count:,} {which} of {len(self.names):,} series"
        values = _summed(live.panel.y[:, self._history(start)])
        return self._card(name, values, start, forecast, levels)

    @cached_property
    def _has_ended(self) -> np.ndarray:
        return self.dataset.ended()[self.rows]

    @cached_property
    def _is_open(self) -> np.ndarray:
        return self.dataset.is_open(self.rows, self.starts, self.forecast.shape[1])

    def _history(self, start: int) -> slice:
        shown = history_steps(self.forecast.shape[1], self.dataset.schema.season)
        return slice(max(min(start, self.dataset.panel.length) - shown, 0), start)

    def _card(
        self,
        name: str,
        values: np.ndarray,
        start: int,
        forecast: np.ndarray,
        levels: tuple[float, ...],
    ) -> Card:
        first = self._history(start).start
        chart = forecast_chart(values, first, start, forecast, levels, self._labels)
        steps = np.flatnonzero(~np.isnan(forecast[:, 0]))
        numbers = forecast[steps][:, [0, *(1 + at for at in band(levels) if levels)]]
        spell = f"{{:z,.{wording.decimals(numbers)}f}}".format
        listed = zip(self._labels(start + steps[:MOST_STEPS]), numbers.tolist(), strict=False)
        table = [(time, *map(spell, step)) for time, step in listed]
        return Card(name, float(numbers[:, 0].sum()), len(steps), chart, table)

    def _labels(self, columns: np.ndarray) -> list[str]:
        """Most series share their times, and pandas is slow to spell them."""
        if (key := columns.tobytes()) not in self._times:
            self._times[key] = wording.times(self.dataset, columns)
        return self._times[key]


def lacks_future(dataset: Dataset) -> bool:
    try:
        dataset.require_future()
    except InputError:
        return True
    return False


def awaits_model(folder: JobFolder, state: JobState, dataset: Dataset) -> bool:
    """Whether a job stored no forecast, though its model can give one and runs no user's code."""
    is_built_in = all(family.is_built_in for family in state.plan.families.values())
    can_forecast = is_built_in and state.result_is_current and folder.model().exists()
    return can_forecast and not folder.outlook.exists() and not lacks_future(dataset)


def largest_first(dataset: Dataset) -> np.ndarray:
    """All rows, by the size of their latest values."""
    size = observed_mean(np.abs(dataset.panel.y[:, -RECENT_STEPS:]), 1)
    return np.argsort(-size, kind="stable")


def _summed(y: np.ndarray) -> np.ndarray:
    """(T,) A gap in a large series would pass for a dip. A series that starts late has none."""
    size, seen = observed_mean(np.abs(y), 1), ~np.isnan(y)
    lacking = size @ (np.logical_or.accumulate(seen, axis=1) & ~seen)
    is_blank = (lacking > MISSING_SHARE * size.sum()) | ~seen.any(axis=0)
    return np.where(is_blank, np.nan, np.nansum(y, axis=0))
