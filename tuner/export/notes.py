"""What a forecast tells its reader about the inputs that it did not take at face value."""

import numpy as np

from tuner.data import Dataset
from tuner.data.covariates import slices
from tuner.data.table import listing
from tuner.forecast.situation import Situation
from tuner.panel import Arrays
from tuner.planning.notes import note_extremes


def notes_on(dataset: Dataset, rows: np.ndarray, situation: Situation, seen: Arrays) -> list[str]:
    """`situation` is that of the dataset's `rows`, and `seen` the model's survey."""
    cells = [(int(rows[forecast]), column) for forecast, column in situation.extremes]
    return note_extremes(dataset, cells) + _note_ranges(dataset, rows, situation.origins, seen)


def _note_ranges(
    dataset: Dataset, rows: np.ndarray, origins: np.ndarray, seen: Arrays
) -> list[str]:
    if "known_range" not in seen:
        return []
    panel, notes = dataset.panel, []
    given = panel.known[rows[:, None], origins[:, None] + np.arange(panel.reach)]
    low, high = seen["known_range"][:, panel.series[rows], None]
    is_outside = (given < low) | (given > high)
    for covariate, part in slices(dataset.schema.known):
        forecasts, steps = np.nonzero(is_outside[..., part.start])
        if covariate.levels is None and len(forecasts):
            names = np.array(dataset.series_names(), object)[rows[np.unique(forecasts)]]
            first, column = forecasts[0], part.start
            notes.append(
                f"{covariate.name!r} is outside the range seen in training in {len(steps):,} "
                f"row(s), for {listing(names)}: {given[first, steps[0], column]:.5g}, for one, "
                f"against {low[first, 0, column]:.5g} to {high[first, 0, column]:.5g}. The "
                "forecast takes the nearest value seen, as nothing is known of the effect beyond."
            )
    return notes
