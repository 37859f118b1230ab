"""The values that an export stores, and how newer history continues them."""

from dataclasses import dataclass, replace

import numpy as np

from tuner.data.labels import positions
from tuner.panel import Panel


def last_values(panel: Panel, count: int) -> Panel:
    """Each series' last `count` values, and its last `count` steps.

    All else is blank, so that a series that ended long ago keeps no other's old values with it.
    """
    seen = ~np.isnan(panel.y)
    remaining = seen[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1]
    firsts = (seen & (remaining <= count)).argmax(axis=1)
    first = int(firsts.min())
    tail = panel.between(first, panel.length)
    firsts = np.minimum(firsts, panel.length - count) - first

    def blanked(array: np.ndarray) -> np.ndarray:
        array = array.copy()
        array[np.arange(array.shape[1]) < firsts[:, None]] = np.nan
        return array

    return replace(tail, y=blanked(tail.y), known=blanked(tail.known), past=blanked(tail.past))


@dataclass(frozen=True)
class Earlier:
    stored: Panel  # of the series that both have
    rows: np.ndarray  # (N,) their positions in the newer history
    stops: np.ndarray  # (N,) the step of each one's first newer row

    @classmethod
    def of(cls, stored: Panel, series: np.ndarray, first_rows: np.ndarray) -> "Earlier":
        """`series` and `first_rows` have the code and first step of each newer series."""
        found = positions(series.tolist(), stored.series.tolist())
        rows = np.flatnonzero((found >= 0) & (series >= 0) & (first_rows > stored.start))
        return cls(stored.only(found[rows]), rows, first_rows[rows])

    def observed_steps(self) -> np.ndarray:
        steps = self.stored.start + np.arange(self.stored.length)
        return steps[(~np.isnan(self.stored.y) & (steps < self.stops[:, None])).any(axis=0)]

    def lay_under(self, name: str, newer: np.ndarray, start: int) -> None:
        """Copy a field of the stored panel into `newer`, whose column 0 is step `start`."""
        old, offset = getattr(self.stored, name), self.stored.start
        steps = np.arange(max(start, offset), min(start + newer.shape[1], offset + old.shape[1]))
        row, at = np.nonzero(steps < self.stops[:, None])
        newer[self.rows[row], steps[at] - start] = old[row, steps[at] - offset]
