"""Places each row of a table at its series and step, and combines rows that share both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.labels import Owners, series_keys
from tuner.data.table import Table
from tuner.data.time.grid import HOUR, Grid, show_time
from tuner.data.time.times import Stamps
from tuner.data.time.zones import repeated_by_clock_change
from tuner.errors import InputError
from tuner.spec import DataOptions


@dataclass(frozen=True)
class Rows:
    table: Table
    stamps: Stamps
    owners: Owners
    grid: Grid
    options: DataOptions
    steps: np.ndarray  # (rows,)

    @classmethod
    def on_grid(
        cls, table: Table, stamps: Stamps, owners: Owners, grid: Grid, options: DataOptions
    ) -> "Rows":
        if (off := ~grid.holds(stamps.values)).any():
            if not (options.freq and options.aggregate):
                fix = "resample with --freq and --aggregate"
                fix = "start a new job with it" if table.newer else fix
                problem = f"is off the regular step ({grid.freq}). Fix it, or {fix}."
                raise table.refuse(stamps.name, off[stamps.codes], problem)
            table.note(f"Resampled to {grid.freq} by the {options.aggregate} of each step.")
        return cls(table, stamps, owners, grid, options, grid.steps(stamps.values)[stamps.codes])

    def series_of(self, row: int) -> str:
        key = series_keys(self.owners.ids, 1)[self.owners.codes[row]]
        return f"series {' / '.join(key)!r}" if key else "the series"

    def time_at(self, step: int) -> str:
        return show_time(self.grid.times(np.array([step]))[0])


class Cells:
    """The rows within steps first..stop-1, laid out as (owners, steps)."""

    def __init__(self, rows: Rows, first: int, stop: int) -> None:
        self._rows = rows
        self._shape = (rows.owners.count, stop - first)
        inside = (rows.steps >= first) & (rows.steps < stop)
        self._used: np.ndarray | slice = slice(None) if inside.all() else np.flatnonzero(inside)
        self._cells = np.multiply(rows.owners.codes[self._used], stop - first, dtype=np.int64)
        self._cells += rows.steps[self._used]
        self._cells -= first
        self.present = np.zeros(self._shape, bool)
        self.present.ravel()[self._cells] = True
        self._combine = None
        if np.count_nonzero(self.present) < len(self._cells):
            self._used = np.arange(len(rows.steps))[self._used]
            self._combine = self._rule_for_duplicates(self._used)
            order = rows.stamps.values.argsort().argsort()[rows.stamps.codes[self._used]]
            by_time = np.argsort(order, kind="stable")  # for first and last
            self._used, self._cells = self._used[by_time], self._cells[by_time]

    def fill(self, values: np.ndarray, combine: str | None = None) -> np.ndarray:
        """One value per row to (owners, steps). `combine` replaces the rule for duplicates."""
        cells, values = self._cells, values[self._used]
        if self._combine:
            groups = pd.Series(values).groupby(cells, sort=False)
            combined = groups.agg(combine or self._combine).where(groups.count() > 0)
            cells, values = combined.index.to_numpy(), combined.to_numpy()
        filled = np.full(self._shape, np.nan)
        filled.ravel()[cells] = values
        return filled

    def _rule_for_duplicates(self, used: np.ndarray) -> str:
        rows, cells = self._rows, pd.Series(self._cells)
        again = cells.duplicated().to_numpy()
        if rule := rows.options.aggregate:
            rows.table.note(f"Combined {len(cells):,} rows into {(~again).sum():,} by {rule}.")
            return rule
        times = rows.grid.times(np.unique(rows.steps[used[again]]))
        only_twice = not cells[again].duplicated().any()
        if rows.grid.duration <= HOUR and only_twice and repeated_by_clock_change(times):
            rows.table.note(
                f"Averaged {len(times)} times that a clock change repeats, the first at "
                f"{times[0]}. --timezone keeps them apart."
            )
            return "mean"
        second = int(again.argmax())
        earlier, row = used[(self._cells == self._cells[second]).argmax()], used[second]
        raise InputError(
            f"Rows {rows.table.rows[earlier]} and {rows.table.rows[row]} both give "
            f"{rows.series_of(row)} at {rows.time_at(rows.steps[row])} "
            f"({again.sum():,} duplicates in all). Name the columns that tell series apart with "
            "--id, or combine such rows with --aggregate."
        )
