"""What the model is told about one step of one forecast.

Whatever has the target's units is measured from the recent level, in units of the recent change
from step to step, so that one model serves series of any size at any point of a trend.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.history import carry_forward
from tuner.models.trees.windows import CYCLES, Running, Spans, either, mean_of, median_of
from tuner.panel import Arrays, Panel

DECIMALS = 4  # trees must not split on the rounding errors of running sums
STRONG_HOLIDAY = 0.4  # standard deviations; such a day is left out of levels and profiles
LAGS = 3
MEDIAN_SPAN = 13


@dataclass
class Table:
    """N forecasts by H steps. Every array broadcasts to that shape."""

    shape: tuple[int, ...]
    level: np.ndarray
    scale: np.ndarray
    columns: list[np.ndarray] = field(default_factory=list)
    priors: dict[int, float] = field(default_factory=dict)  # of the linear start's columns

    def add(self, values: np.ndarray, prior: float | None = None) -> None:
        """With a `prior`, the linear start uses it too, and takes that coefficient if in doubt."""
        if prior is not None:
            self.priors[len(self.columns)] = prior
        self.columns.append(values)

    def add_change(self, change: np.ndarray, prior: float | None = None) -> None:
        self.add(self.scaled(change), prior)

    def scaled(self, change: np.ndarray) -> np.ndarray:
        return change / np.where(self.scale > 0, self.scale, np.inf)

    def matrix(self) -> np.ndarray:
        """(N * H, features), with the step ahead first."""
        matrix = np.empty((len(self.columns), *self.shape), np.float32)
        for place, values in zip(matrix, self.columns, strict=True):
            place[:] = np.round(values, DECIMALS)
        return matrix.reshape(len(matrix), -1).T


@dataclass(frozen=True)
class Points:
    rows: np.ndarray  # (N, 1)
    origins: np.ndarray  # (N, 1)
    steps: np.ndarray  # (N, 1) or (1, H), from 0

    @cached_property
    def targets(self) -> np.ndarray:
        return self.origins + self.steps

    def recent(self, series: Running, span: int, back: np.ndarray | int = 0) -> np.ndarray:
        """The mean of the `span` steps that end `back` steps before the origin."""
        return series.mean(self.rows, self.origins - back - span, self.origins - back)

    def at_phase(self, series: Running, period: int, cycles: int) -> np.ndarray:
        """(cycles, N, H) values at the target's phase, the latest before the origin first."""
        return series.at(self.rows, self.origins + self.steps % period - period * _back(cycles))


def _back(count: int) -> np.ndarray:
    return np.arange(1, count + 1)[:, None, None]


@dataclass(frozen=True)
class Features:
    """Of a panel whose targets are already transformed."""

    panel: Panel
    weights: Arrays
    params: Params
    setup: Setup

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.setup, int(self.weights["length"]))

    @cached_property
    def holidays(self) -> np.ndarray | None:
        if "holidays" not in calendar.inputs_of(self.weights):
            return None
        return calendar.holiday_effects(self.panel, self.weights)[calendar.regions_of(self.panel)]

    @cached_property
    def raw(self) -> Running:
        return Running(self.panel.y)

    @cached_property
    def ordinary(self) -> Running:
        if self.holidays is None:
            return self.raw
        is_holiday = np.abs(self.holidays[:, : self.panel.length]) > STRONG_HOLIDAY
        return Running(np.where(is_holiday, np.nan, self.panel.y))

    def changes(self, lag: int) -> Running:
        y = self.panel.y
        earlier = np.pad(y, ((0, 0), (lag, 0)), constant_values=np.nan)[:, : y.shape[1]]
        return Running(np.abs(y - (earlier if lag > 1 else carry_forward(earlier))))

    def table(self, points: Points) -> Table:
        table = self._levels(points)
        for period in self.spans.periods:
            self._add_profile(table, points, period)
        if self.spans.years:
            self._add_last_year(table, points)
        self._add_dates(table, points)
        self._add_covariates(table, points)
        return table

    def _levels(self, points: Points) -> Table:
        spans, y, steps = self.spans, self.ordinary, self.changes(1)
        rows, origins = points.rows, points.origins
        last = np.nan_to_num(Running(carry_forward(self.panel.y)).at(rows, origins - 1))
        level = either(points.recent(y, spans.level), last)
        short, usual = (points.recent(steps, n) for n in (2 * spans.level, spans.long))
        # A series with next to no history is taken to vary as the others do.
        seen = steps.count(rows, origins - spans.long, origins)
        borrowed = self.weights["variation"][0] + self.weights["variation"][1] * np.abs(level)
        own = np.nan_to_num(either(short, usual) + usual) / 2
        scale = own + np.maximum(borrowed - own, 0) / (1 + seen) ** 2 * (seen < 4)
        table = Table(points.targets.shape, level, scale)

        table.add(points.steps)
        table.add_change(last - level, 0.5 if spans.cycle == 1 else 0)
        for lag in range(2, LAGS + 1):
            table.add_change(y.at(rows, origins - lag) - level, 0)
        for span in sorted({spans.cycle, 2 * spans.level, 4 * spans.level, spans.long} - {1}):
            if span != spans.level:
                table.add_change(points.recent(y, span) - level, 0)
        latest = y.at(rows, origins - _back(min(MEDIAN_SPAN, spans.long)))
        table.add_change(median_of(latest) - level, 0)
        table.add_change(np.fmax.reduce(latest) - level)
        table.add_change(np.fmin.reduce(latest) - level)
        table.add_change(short)
        table.add_change(points.recent(steps, max(spans.level // 4, 3)))
        if spans.periods:
            table.add_change(points.recent(self.changes(spans.periods[0]), 2 * spans.level))
        if len(self.weights["offsets"]) > 2 or self.weights["zeros"] > 0:
            table.add_change(level)
        if self.weights["zeros"] > 0:
            zeros = Running(np.where(np.isnan(self.panel.y), np.nan, self.panel.y == 0))
            table.add(points.recent(zeros, spans.level))
            table.add(points.recent(zeros, spans.long))
            table.add_change(level + 0, 0)
        return table

    def _add_profile(self, table: Table, points: Points, period: int) -> None:
        """How the target's phase stood out in recent cycles, and how unusual the last steps are."""
        y, is_season = self.ordinary, period == self.spans.cycle
        values = points.at_phase(y, period, CYCLES)
        means = points.recent(y, period, period * (_back(CYCLES) - 1))
        profile = values - means
        typical = median_of(profile)
        table.add_change(values[0] - table.level, 0)
        table.add_change(values[1] - table.level)
        table.add_change(mean_of(profile[:3]), 0.2 * is_season)
        table.add_change(mean_of(profile), 0.4 * is_season)
        table.add_change(typical, 0.3 * is_season)
        table.add_change(median_of(values[:5]) - table.level, 0)
        table.add_change(mean_of(np.abs(profile - typical)))
        for span in sorted({1, max(self.spans.cycle // 6, 1), min(self.spans.level, period)}):
            if span < period:
                before = points.recent(y, span, period * _back(4)) - means[1:5]
                table.add_change(points.recent(y, span) - means[0] - mean_of(before), 0)

    def _add_last_year(self, table: Table, points: Points) -> None:
        """How the series moved from the origin's dates to the target's in earlier years."""
        spans, year, rows = self.spans, self.setup.year, points.rows
        before = calendar.columns_a_year_before(self.panel, self.setup)
        regions = calendar.regions_of(self.panel)[rows] if len(before) > 1 else 0 * rows
        half = max(spans.level // spans.cycle // 2 * spans.cycle, spans.cycle, 3)
        skipped = points.steps // year
        column, smooth, sharp = points.targets - skipped * year, [], []
        for back in range(1, spans.years + 1):
            column = np.where(column < 0, column, before[regions, np.maximum(column, 0)])
            then = points.recent(self.ordinary, spans.level, back * year)
            centre = points.targets - (skipped + back) * year
            stop = np.minimum(centre + half - half // 2, points.origins)
            around = self.ordinary.mean(rows, stop - half, stop)
            smooth.append(around - then)
            sharp.append(
                np.where(column < points.origins, self.raw.at(rows, column), np.nan) - around
            )
        trust = 0.8 * min(12 * self.setup.horizon / year, 1)
        table.add_change(mean_of(np.array(smooth)), trust)
        table.add_change(smooth[0], 0)
        table.add_change(mean_of(np.array(sharp)), 0)
        table.add_change(smooth[0] + sharp[0])
        table.add_change(points.recent(self.ordinary, year) - table.level, 0)
        table.add_change(points.recent(self.ordinary, spans.level, year) - table.level, 0)

    def _add_dates(self, table: Table, points: Points) -> None:
        panel, inputs, targets = self.panel, calendar.inputs_of(self.weights), points.targets
        if self.params["calendar"] != "none":
            # The slowest field is the month or the quarter, which takes years to learn.
            fields = (
                panel.calendar.T if 0 < self.setup.year < calendar.WEEKS else panel.calendar.T[:-1]
            )
            for codes in fields:
                table.add(codes[targets])
        for name, unit in (("day_of_month", "M"), ("day_of_year", "Y")):
            if name in inputs:
                table.add(calendar.share_of(panel, unit)[targets])
        if self.holidays is not None:
            effect = self.holidays[points.rows, targets]
            table.add(effect)
            table.add_change(effect * self.weights["deviations"][panel.series][points.rows], 0.9)

    def _add_covariates(self, table: Table, points: Points) -> None:
        panel, spans, rows, targets = self.panel, self.spans, points.rows, points.targets
        for column, is_price in zip(self.weights["known"], self.weights["prices"], strict=True):
            values = carry_forward(panel.known[..., column]).astype(float)
            known = Running(np.log(np.maximum(values, 1e-9)) if is_price else values)
            now = known.at(rows, targets)
            changes = [
                now - points.recent(known, spans.level),
                now - points.recent(known, spans.long),
                now - known.at(rows, targets - 1),
            ]
            if spans.cycle > 1:
                changes.append(now - mean_of(points.at_phase(known, spans.cycle, 3)))
            if self.setup.year > 2 * 7 * calendar.WEEKS:
                day = round(self.setup.year / 364)
                for span in (day // 6, day):
                    table.add(known.mean(rows, targets - span, targets + 1))
                table.add(points.recent(known, day))
            if not is_price:
                table.add(now)
            for change in changes:
                table.add(np.round(change * 50) / 50 if is_price else change, 0)
        for column in self.weights["past"]:
            past = Running(carry_forward(panel.past[..., column]).astype(float))
            usual = points.recent(past, spans.long)
            table.add(points.recent(past, 1) - usual, 0)
            table.add(points.recent(past, 2, 1) - usual, 0)
            table.add(points.recent(past, spans.level) - usual, 0)
        for values in panel.static.T:
            table.add(values[rows])
        if self.params["ids"]:
            for codes in panel.groups.T:
                table.add(codes[rows])
