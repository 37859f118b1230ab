"""Finds a first or last step that the data cover only in part, whose sum would be too low."""

import numpy as np

from tuner.data.rows import Rows

FEWEST_STEPS = 3
FEW_ROWS = 0.9  # of a typical step's


def in_partial_ends(rows: Rows, observed: np.ndarray) -> np.ndarray:
    """Which rows lie in an end step that the data start or stop inside.

    That is certain if the next time, at the usual distance between steps, would be in it too.
    """
    times = rows.stamps.values[np.unique(rows.stamps.codes[observed])].unique().sort_values()
    steps = rows.grid.steps(times)
    lasts = np.flatnonzero(np.diff(steps))
    partial = np.zeros(len(observed), bool)
    if len(lasts) + 1 < FEWEST_STEPS or len(times) < 2 * len(lasts):
        return partial
    inner = observed & (rows.steps == steps[lasts[len(lasts) // 2]])
    if np.bincount(rows.owners.codes[inner]).max() == 1 < inner.sum():
        return partial  # the series are as coarse as the step, and only fall on different days
    pauses = (times[lasts + 1] - times[lasts]).sort_values()
    pause = pauses[round(0.9 * (len(pauses) - 1))]
    counts = np.unique(rows.steps[observed], return_counts=True)[1]
    for end, beyond in ((0, times[:1] - pause), (-1, times[-1:] + pause)):
        time, usual = rows.time_at(steps[end]), np.median(counts)
        if rows.grid.steps(beyond)[0] == steps[end] and counts[end] < usual:
            partial |= rows.steps == steps[end]
            rows.table.note(f"Left out the sum at {time}: the data cover only part of that step.")
        elif counts[end] < FEW_ROWS * usual:
            rows.table.note(
                f"Suspect: the sum at {time} has {counts[end]:,} rows, where most have "
                f"{usual:,.0f}. That step may be incomplete."
            )
    return partial
