"""Where forecasts start: what blank last rows mean, and which series have ended."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuner.data.calendars import dated
from tuner.data.labels import Ids, positions, series_keys
from tuner.data.schema import Schema
from tuner.data.table import listing
from tuner.data.time.grid import show_time
from tuner.panel import Panel

SHORTEST_PATIENCE = 3  # steps of silence after which a series may count as ended
LISTED_PATIENCE = 4  # times as long, for a series whose blank rows go on


@dataclass(frozen=True, eq=False)
class Ending:
    """What a table says about its end, beyond the panel. Steps are those of the grid."""

    blank: range = range(0)  # the steps after the last value of any series, up to the last row
    skipped: int = 0  # how many of those are missing values, which the forecast starts after
    ended: tuple[tuple[str, ...], ...] = ()  # keys of the series that stopped long before
    spill: np.ndarray | None = None  # (S, steps, K) known covariates beyond the panel's reach

    def to_json(self) -> dict[str, Any]:
        blank = [self.blank.start, self.blank.stop]
        return {"blank": blank, "skipped": self.skipped, "ended": self.ended}

    @classmethod
    def from_json(cls, stored: dict[str, Any], spill: np.ndarray | None) -> "Ending":
        ended = tuple(map(tuple, stored["ended"]))
        return cls(range(*stored["blank"]), stored["skipped"], ended, spill)

    def has_ended(self, ids: Ids, count: int) -> np.ndarray:
        if not self.ended:
            return np.zeros(count, bool)
        return positions(series_keys(ids, count), self.ended) >= 0

    def shared_origin(self, panel: Panel, schema: Schema) -> int:
        """The column where the series that go on are forecast from."""
        after_blanks = self.blank.start + self.skipped - panel.start if self.skipped else 0
        column, everyone = max(panel.length, after_blanks), np.arange(len(panel.y))
        if _any_open(panel, schema, column, column + panel.reach):
            return column
        return int(next_opening(panel, schema, everyone, np.full(len(everyone), column)).min())

    def given(self, steps: np.ndarray, panel: Panel, schema: Schema) -> "Ending":
        """With a future for these steps, which settles how many blank rows are in the past."""
        if not len(steps := steps[steps >= self.blank.start]):
            return self
        own_start, last = min(int(steps.min()) - self.blank.start, len(self.blank)), steps.max()
        for skipped in (max(own_start, self.skipped), self.skipped, own_start):
            stop = self.blank.start + skipped + panel.reach
            if not _any_open(panel, schema, last + 1 - panel.start, stop - panel.start):
                return replace(self, skipped=skipped)
        return self


def find_ending(
    panel: Panel, schema: Schema, ids: Ids, last_rows: np.ndarray, spill: np.ndarray | None = None
) -> Ending:
    """`last_rows` has the column of each series' last row, with a value or not."""
    length, stop = panel.length, max(panel.length, int(last_rows.max()) + 1)
    carry_covariates = not np.isnan(panel.known[:, length:stop]).all()
    too_few = _any_open(panel, schema, stop, length + panel.reach)
    ended = _has_ended(panel, schema, listed=last_rows >= length - 1)
    return Ending(
        blank=range(panel.start + length, panel.start + stop),
        skipped=stop - length if too_few and not carry_covariates else 0,
        ended=tuple(series_keys({name: labels[ended] for name, labels in ids.items()}, 0)),
        spill=spill,
    )


def next_opening(panel: Panel, schema: Schema, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """The origins, but moved on to the next open step where a forecast would have none."""
    if schema.opening is None or panel.reach >= schema.week:
        return origins
    wait = schema.is_open(panel, rows, origins[:, None] + np.arange(schema.week)).argmax(axis=1)
    return origins + np.where(wait < panel.reach, 0, wait)


def lengthened(panel: Panel, schema: Schema, length: int, spill: np.ndarray | None) -> Panel:
    """With blank columns up to `length`, and as far beyond as forecasts reach."""

    def padded(array: np.ndarray, size: int) -> np.ndarray:
        longer = np.full((len(array), size, *array.shape[2:]), np.nan, array.dtype)
        longer[:, : array.shape[1]] = array[:, :size]
        return longer

    known = panel.known if spill is None else np.concatenate([panel.known, spill], axis=1)
    y, past = padded(panel.y, length), padded(panel.past, length)
    known = padded(known, length + panel.reach)
    return dated(replace(panel, y=y, known=known, past=past, weight=None), schema)


def describe_ending(ending: Ending, panel: Panel, schema: Schema, ids: Ids) -> list[str]:
    def time(column: int) -> str:
        return show_time(schema.grid.times(np.array([panel.start + column]))[0])

    def names(chosen: np.ndarray) -> str:
        keys = series_keys({name: labels[chosen] for name, labels in ids.items()}, 0)
        return listing(" / ".join(key) for key in keys)

    ends, ended = panel.ends(), ending.has_ended(ids, len(panel.y))
    start, notes = time(ending.shared_origin(panel, schema)), []
    if ending.skipped:
        notes.append(
            f"The last {ending.skipped:,} steps have rows but no target value. They count as "
            f"missing values, so the forecast starts at {start}. To forecast them, remove the rows."
        )
    elif ending.blank and not schema.known:
        notes.append(
            f"The last {len(ending.blank):,} steps have rows but no target value. They span the "
            f"horizon, so they count as the steps to forecast, from {start}."
        )
    lagging = np.flatnonzero(~ended & (ends < ends.max()))
    latest = np.full((len(lagging), 1), ends.max() - 1)
    if len(lagging := lagging[schema.is_open(panel, lagging, latest)[:, 0]]):
        notes.append(
            f"{len(lagging):,} series have no value at {time(ends.max() - 1)}, and are forecast "
            f"from {start} like the others: {names(lagging)}."
        )
    if ended.any():
        latest_end = time(ends[ended].max() - 1)
        notes.append(
            f"{ended.sum():,} series ended long before the others, at {latest_end} or earlier, "
            f"and are forecast from their own last value: {names(ended)}."
        )
    return notes


def _has_ended(panel: Panel, schema: Schema, listed: np.ndarray) -> np.ndarray:
    """Whether a series has been silent for longer than a late or sparse one would be."""
    ends = panel.ends()
    silence, patience = panel.length - ends, max(2 * panel.reach, schema.week, SHORTEST_PATIENCE)
    rows = np.flatnonzero(silence > patience)
    row, column = np.nonzero(~np.isnan(panel.y[rows]))
    longest_gap = np.zeros(len(rows), np.int64)
    np.maximum.at(longest_gap, row[1:], np.where(np.diff(row) == 0, np.diff(column) - 1, 0))
    span = ends[rows] - np.isnan(panel.y[rows]).argmin(axis=1)
    awaited = np.where(listed[rows], np.maximum(LISTED_PATIENCE * patience, span // 2), 0)
    ended = np.zeros(len(ends), bool)
    ended[rows] = silence[rows] > np.maximum(longest_gap, awaited)
    return ended


def _any_open(panel: Panel, schema: Schema, first: int, stop: int) -> bool:
    """Whether any series is forecast at any of these columns."""
    if schema.opening is None or first >= stop:
        return first < stop
    columns = np.arange(first, min(stop, first + schema.week))
    rows = np.arange(len(panel.y))
    return bool(schema.is_open(panel, rows, np.tile(columns, (len(rows), 1))).any())
