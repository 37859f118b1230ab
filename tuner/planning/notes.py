"""Findings about the data, in plain words."""

from collections.abc import Sequence

import numpy as np

from tuner.data import Dataset
from tuner.data.time.grid import show_time

LISTED = 3


def note_extremes(dataset: Dataset, cells: Sequence[tuple[int, int]]) -> list[str]:
    """Of the (row, column) cells that are set aside, the latest first."""
    if not cells:
        return []
    names, latest = dataset.series_names(), sorted(cells, key=lambda cell: -cell[1])[:LISTED]
    times = dataset.times(np.array([column for _, column in latest]))
    listed = "; ".join(
        f"{dataset.panel.y[row, column]:.8g} at {show_time(time)} in {names[row]!r}"
        for (row, column), time in zip(latest, times, strict=True)
    )
    return [
        f"{len(cells):,} isolated extreme value(s) look like spikes or outliers, so models see a "
        f"usual value there: {listed}{'; ...' * (len(cells) > LISTED)}. A new level is followed "
        "once a second value confirms it."
    ]
