"""The views of the holdout: forecasts, errors by step and by series, and calibration."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tuner.data import Dataset
from tuner.evaluation.metrics import SCALE_FREE, Truth, observed_mean
from tuner.report import wording
from tuner.report.chart import FEW_POINTS, Axis, Chart, Plane, forecast_chart, thinned

SHOWN_STEPS = 60  # of forecasts that follow each other in one chart
SHOWN_SERIES = 4
LISTED_SERIES = 15


@dataclass(frozen=True)
class Holdout:
    truth: Truth
    forecast: np.ndarray  # (N, H, 1 + Q)
    baseline: np.ndarray  # the same, of the better naive model
    dataset: Dataset
    metric: str
    gap: int

    @property
    def is_scaled(self) -> bool:
        """Whether errors are divided by each series' own scale, as the job's metric does."""
        several = len(self.names) > 1
        return several and self.metric in SCALE_FREE and bool(self.truth.absolute_scale.any())

    @cached_property
    def names(self) -> list[str]:
        return self.dataset.series_names()

    @cached_property
    def errors(self) -> np.ndarray:
        """(2, N, H) of the model and the baseline. NaN where there is no truth or no scale."""
        points = np.stack([self.forecast[..., 0], self.baseline[..., 0]])
        scale = self.truth.absolute_scale[:, None]
        unit = np.where(scale > 0, scale, np.nan) if self.is_scaled else 1
        return np.abs(points - self.truth.y) / unit

    @cached_property
    def ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """The series' rows, worst first, and their (2, series) mean errors."""
        counts = np.bincount(self.truth.rows, (~np.isnan(self.errors[0])).sum(axis=1))
        totals = [np.bincount(self.truth.rows, np.nansum(e, axis=1)) for e in self.errors]
        rows = np.flatnonzero(counts)
        means = np.array(totals)[:, rows] / counts[rows]
        order = np.argsort(-means[0], kind="stable")
        return rows[order], means[:, order]

    def forecast_charts(self) -> list[tuple[str, int, Chart]]:
        """Names, ranks and charts from across the ranking, so that the picture does not flatter."""
        rows = self.ranking[0][::-1]
        return [
            (self.names[rows[rank]], rank + 1, self._forecast_chart(rows[rank]))
            for rank in thinned(len(rows), SHOWN_SERIES)
        ]

    def steps_chart(self) -> Chart:
        errors = observed_mean(self.errors, 1)
        steps = self.gap + 1 + np.arange(errors.shape[1])
        plane = Plane(Axis(steps[0] - 0.5, steps[-1] + 0.5), Axis(0, 1.1 * errors.max() or 1))
        draw = (plane.line, plane.dots) if len(steps) <= FEW_POINTS else (plane.line,)
        styled = zip(("forecast", "reference"), errors, strict=True)
        shapes = [shape(style, steps, values) for style, values in styled for shape in draw]
        return Chart(shapes, plane.x.round_ticks(finest=1), plane.y.round_ticks())

    def series_table(self) -> dict[str, Any]:
        rows, (errors, references) = self.ranking
        worst = zip(rows[:LISTED_SERIES], errors, references, strict=False)
        return {
            "count": len(rows),
            "beaten": int((errors < references).sum()),
            "rows": [(self.names[row], error, reference) for row, error, reference in worst],
        }

    def calibration_chart(self) -> Chart:
        """A truth that equals its quantile, as counts often do, is half below and half above."""
        seen, levels = self.truth.seen, 100 * np.array(self.truth.levels)
        below = (np.sign(self.forecast[seen][:, 1:] - self.truth.y[seen][:, None]) + 1) / 2
        plane, ends = Plane(Axis(0, 100), Axis(0, 100)), np.array([0.0, 100])
        shapes = [
            draw("forecast", levels, 100 * below.mean(0)) for draw in (plane.line, plane.dots)
        ]
        ticks = plane.x.round_ticks("%")
        return Chart([plane.line("reference", ends, ends), *shapes], ticks, ticks)

    def _forecast_chart(self, row: int) -> Chart:
        origin, joined = self._joined(row)
        start = origin + self.gap
        first = max(origin - max(len(joined) // 2, 8), 0)
        values = self.dataset.panel.y[row, first : start + len(joined)]
        labels = partial(wording.times, self.dataset)
        return forecast_chart(values, first, start, joined, self.truth.levels, labels)

    def _joined(self, row: int) -> tuple[int, np.ndarray]:
        """The first origin and the values of a series' latest forecasts that do not overlap."""
        origins, horizon = self.truth.origins, self.forecast.shape[1]
        last, *earlier = np.flatnonzero(self.truth.rows == row)[::-1]
        chosen, stop = [last], origins[last] + horizon
        for position in earlier:
            origin = origins[position]
            if stop - SHOWN_STEPS <= origin <= origins[chosen[-1]] - horizon:
                chosen.append(position)
        first = origins[chosen[-1]]
        joined = np.full((stop - first, self.forecast.shape[2]), np.nan)
        for position in chosen:
            joined[origins[position] - first :][:horizon] = self.forecast[position]
        return int(first), joined
