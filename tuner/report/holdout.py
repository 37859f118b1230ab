"""The report's views of the holdout: forecasts, errors by step and by series, and calibration."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data import Dataset
from tuner.evaluation.metrics import SCALE_FREE, Truth, observed_mean
from tuner.family import Setup
from tuner.report.forecast import draw_forecast
from tuner.report.style import BLUE, MUTED, WIDTH, as_svg, label, panels, shortened, thinned

SHOWN_STEPS = 100  # of forecasts that follow each other in one panel
LISTED_SERIES = 15


@dataclass(frozen=True)
class Holdout:
    truth: Truth
    forecast: np.ndarray  # (N, H, 1 + Q)
    baseline: np.ndarray  # the same, of the better naive model
    is_scaled: bool  # errors are divided by each series' own scale, as the job's metric does

    @classmethod
    def load(cls, path: Path, setup: Setup) -> "Holdout":
        with np.load(path) as stored:
            arrays = dict(stored)
        forecast, baseline = arrays.pop("forecast"), arrays.pop("baseline")
        truth = Truth(**arrays, levels=setup.levels)
        scaled = setup.metric in SCALE_FREE and bool(truth.absolute_scale.any())
        return cls(truth, forecast, baseline, scaled)

    @property
    def error_name(self) -> str:
        return "mean absolute scaled error" if self.is_scaled else "mean absolute error"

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

    def forecasts_chart(self, dataset: Dataset, names: list[str], gap: int) -> str:
        """Series from across the ranking, so that the picture is not a flattering one."""
        rows, _ = self.ranking
        ranks = thinned(len(rows), 4)[::-1]
        figure, axes = panels(len(ranks), 2 if len(ranks) == 4 else 1, 1.9)
        for panel, rank in zip(axes, ranks, strict=True):
            title = shortened(names[rows[rank]], 30)
            title += f"  (rank {len(rows) - rank:,} of {len(rows):,})" if len(rows) > 1 else ""
            origin, joined = self._joined(rows[rank])
            draw_forecast(
                panel, dataset, rows[rank], origin + gap, joined, self.truth.levels, title
            )
        return as_svg(figure)

    def steps_chart(self, gap: int) -> str:
        figure, (axes,) = panels(1, 1, 3.2, WIDTH / 2)
        shown = thinned(self.errors.shape[2])
        marker = "." if len(shown) <= 40 else ""
        for errors, colour in zip(observed_mean(self.errors, 1), (BLUE, MUTED), strict=True):
            axes.plot(gap + 1 + shown, errors[shown], color=colour, marker=marker)
        axes.set_ylim(bottom=0)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        label(axes, self.error_name.capitalize(), "steps ahead")
        return as_svg(figure)

    def series_table(self, names: list[str]) -> dict[str, Any]:
        rows, (errors, references) = self.ranking
        worst = zip(rows[:LISTED_SERIES], errors, references, strict=False)
        return {
            "count": len(rows),
            "beaten": int((errors < references).sum()),
            "rows": [
                (shortened(names[row], 60), error, reference) for row, error, reference in worst
            ],
        }

    def calibration_chart(self) -> str:
        """A truth that equals its quantile, as counts often do, is half below and half above."""
        seen = self.truth.seen
        below = (np.sign(self.forecast[seen][:, 1:] - self.truth.y[seen][:, None]) + 1) / 2
        figure, (axes,) = panels(1, 1, 3.2, WIDTH / 2)
        axes.plot([0, 100], [0, 100], color=MUTED, linestyle=":")
        axes.plot(100 * np.array(self.truth.levels), 100 * below.mean(axis=0), ".-", color=BLUE)
        axes.set(xlim=(0, 100), ylim=(0, 100))
        label(axes, "Values below the quantile, in %", "quantile, in %")
        return as_svg(figure)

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
