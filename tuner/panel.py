"""The arrays that models see: every series on one regular time grid."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Panel:
    """S series over T steps, in the user's units, with NaN wherever a value is missing.

    Categorical covariates arrive one-hot. `known` and `calendar` run past `y` by as many steps
    as a forecast reaches.
    """

    y: np.ndarray  # (S, T) float64
    known: np.ndarray  # (S, T + reach, K) float32
    past: np.ndarray  # (S, T, P) float32
    static: np.ndarray  # (S, C) float32
    calendar: np.ndarray  # (T + reach, F) int16: hour, weekday and so on, fastest cycle first
    calendar_sizes: np.ndarray  # (F,) how many values each calendar field takes
    series: np.ndarray  # (S,) position among the series of the job, or -1 for a new one
    groups: np.ndarray  # (S, number of id columns) each id's code, or -1 for a new value
    start: int = 0  # steps from the start of the job's data to column 0; may be negative
    days: np.ndarray | None = None  # (T + reach,) int32: each step's local date, in days from 1970
    # (R, T + reach) int16: per region, the public holiday in each step, or else, for steps of up
    # to a day, the nearest within three days. A code stands for the same holiday in every year and
    # region, and 0 for none. Codes are scattered over 1 to 32,767.
    holidays: np.ndarray | None = None
    holiday_offsets: np.ndarray | None = None  # (R, T + reach) int8: days since it; -1 on its eve
    regions: np.ndarray | None = None  # (S,) each series' row of `holidays`
    weight: np.ndarray | None = None  # (S, T) float32: each value's weight in the metric

    @property
    def length(self) -> int:
        return self.y.shape[1]

    @property
    def reach(self) -> int:
        return len(self.calendar) - self.length

    def ends(self) -> np.ndarray:
        """Per series, the column after its last value; 0 if it is empty."""
        seen = ~np.isnan(self.y)
        return np.where(seen.any(axis=1), self.length - seen[:, ::-1].argmax(axis=1), 0)

    def between(self, first: int, stop: int) -> "Panel":
        """A view of columns first..stop-1, and of what is known in advance beyond them."""
        ahead, offsets = slice(first, stop + self.reach), self.holiday_offsets
        return replace(
            self,
            y=self.y[:, first:stop],
            past=self.past[:, first:stop],
            known=self.known[:, ahead],
            calendar=self.calendar[ahead],
            start=self.start + first,
            days=None if self.days is None else self.days[ahead],
            holidays=None if self.holidays is None else self.holidays[:, ahead],
            holiday_offsets=None if offsets is None else offsets[:, ahead],
            weight=None if self.weight is None else self.weight[:, first:stop],
        )

    def only(self, rows: np.ndarray) -> "Panel":
        per_series = ("y", "known", "past", "static", "series", "groups", "regions", "weight")
        arrays = self.arrays()
        return replace(self, **{name: arrays[name][rows] for name in per_series if name in arrays})

    def arrays(self) -> dict[str, Any]:
        """The fields that are set."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def save(self, path: Path) -> None:
        is_sparse = np.isnan(self.y).mean() > 0.5  # values are slow to compress, and gain little
        (np.savez_compressed if is_sparse else np.savez)(path, **self.arrays())

    @classmethod
    def load(cls, path: Path) -> "Panel":
        with np.load(path) as stored:
            return cls(**{**stored, "start": int(stored["start"])})
