"""Times of the week at which a series never has a value, such as a shop's nights."""

from calendar import day_name

import numpy as np

from tuner.data.table import listing
from tuner.data.time.grid import A_MONDAY, DAY, MINUTE, WEEK, Grid, wall_clock
from tuner.panel import Panel
from tuner.spec import DataOptions, Strict

FEWEST_CYCLES = 3
BY_CHANCE = 0.01  # that mere gaps pass for a closure anywhere in the data


class Opening(Strict):
    """A week is cut into slots of one step, or of a minute if steps are shorter."""

    closed: tuple[str, ...]  # a 0 or 1 per slot from Monday; the first holds for all series
    of_series: tuple[int, ...] = ()  # each fitted series' position in `closed`, if they differ

    def is_open(
        self, panel: Panel, grid: Grid, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """For (N,) rows and (N, H) columns. A value in the panel opens its slot again."""
        own = self._patterns(panel.series[rows])
        steps = panel.start + np.arange(max(panel.length, columns.max(initial=0) + 1))
        slots, size = _slots(grid, steps, WEEK)
        seen = _counts(~np.isnan(panel.y)[rows], slots[: panel.length], size)
        closed = _flags(self.closed)[own] & (seen == 0)
        return ~np.take_along_axis(closed, slots[columns], axis=1)

    def describe(self, grid: Grid, series: np.ndarray, names: list[str]) -> list[str]:
        closed, patterns, notes = _flags(self.closed), self._patterns(series), []
        if closed[0].any():
            notes.append(f"No value ever falls {_in_words(closed[0], grid)}. Forecasts skip that.")
        if len(own := np.flatnonzero(patterns)):
            first = closed[patterns[own[0]]] & ~closed[0]
            notes.append(
                f"{len(own):,} series have times of the week with never a value, which their "
                f"forecasts skip: {listing(names[row] for row in own)}. {names[own[0]]!r} has "
                f"none {_in_words(first, grid)}."
            )
        return notes

    def _patterns(self, series: np.ndarray) -> np.ndarray:
        """A new series, coded -1, has the one that holds for all."""
        return np.array([*self.of_series, 0])[series] if self.of_series else np.zeros_like(series)


def find_opening(panel: Panel, grid: Grid, options: DataOptions) -> Opening | None:
    """None unless some time of the week is empty too regularly for chance."""
    seen = ~np.isnan(panel.y)
    if not 0 < grid.duration <= DAY or options.absent == "zero" or seen.all():
        return None
    steps = panel.start + np.arange(panel.length)
    shared = _closed(seen.any(axis=0, keepdims=True), grid, steps)
    each = np.vstack([shared, _closed(seen, grid, steps) | shared])
    if not each.any():
        return None
    # In sorted order `shared` comes first, as every other pattern includes it.
    packed, position = np.unique(np.packbits(each, axis=1), axis=0, return_inverse=True)
    patterns = np.unpackbits(packed, axis=1, count=each.shape[1]) + ord("0")
    return Opening(
        closed=tuple(pattern.tobytes().decode() for pattern in patterns),
        of_series=tuple(position[1:].tolist()) if len(patterns) > 1 else (),
    )


def _closed(seen: np.ndarray, grid: Grid, steps: np.ndarray) -> np.ndarray:
    """(rows, slots of the week). Nights show within days, so they are also sought by the day."""
    closed = _never(seen, grid, steps, WEEK)
    if grid.duration < DAY and DAY % grid.duration == 0:
        nightly = _never(seen, grid, steps, DAY)
        closed |= nightly[:, np.arange(closed.shape[1]) * _slot(grid) % DAY // _slot(grid)]
    return closed


def _never(seen: np.ndarray, grid: Grid, steps: np.ndarray, cycle: int) -> np.ndarray:
    """Slots of the cycle that a row missed more often than its other slots make plausible."""
    slots, size = _slots(grid, steps, cycle)
    starts = np.flatnonzero(np.diff(_since_a_monday(grid, steps) // cycle, prepend=np.nan))
    # A chance to be seen is a step within the row's span, in a cycle that has some value.
    lengths = np.diff(starts, append=len(steps))
    chance = np.repeat(np.logical_or.reduceat(seen, starts, axis=1), lengths, axis=1)
    chance &= np.logical_or.accumulate(seen, axis=1)
    chance &= np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    steps_per_slot = _slot(grid) / grid.duration
    hits, chances = (_counts(cells, slots, size) / steps_per_slot for cells in (seen, chance))
    is_open = hits > 0
    # The hit that shows a slot to be open says nothing about how often it is missed.
    trials = np.maximum(chances - 1, 0).sum(axis=1, where=is_open, keepdims=True)
    misses = (chances - hits).sum(axis=1, where=is_open, keepdims=True)
    miss_rate = np.minimum((misses + 1) / (trials + 2), 1)
    return ~is_open & (chances >= FEWEST_CYCLES) & (miss_rate**chances * hits.size < BY_CHANCE)


def _counts(cells: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
    """(rows, steps) flags to (rows, size) sums by slot."""
    order = np.argsort(slots, kind="stable")
    used, starts = np.unique(slots[order], return_index=True)
    counts = np.zeros((len(cells), size), np.int32)
    counts[:, used] = np.add.reduceat(cells[:, order], starts, axis=1, dtype=np.int32)
    return counts


def _slot(grid: Grid) -> int:
    return max(grid.duration, MINUTE)


def _slots(grid: Grid, steps: np.ndarray, cycle: int) -> tuple[np.ndarray, int]:
    """Each step's slot within the cycle, and how many slots that has."""
    return _since_a_monday(grid, steps) % cycle // _slot(grid), -(-cycle // _slot(grid))


def _since_a_monday(grid: Grid, steps: np.ndarray) -> np.ndarray:
    return (wall_clock(grid.times(steps)) - A_MONDAY).astype("m8[us]").astype(np.int64)


def _flags(patterns: tuple[str, ...]) -> np.ndarray:
    return np.frombuffer("".join(patterns).encode(), "S1").reshape(len(patterns), -1) == b"1"


def _in_words(closed: np.ndarray, grid: Grid) -> str:
    if DAY % _slot(grid):
        return f"in {closed.sum():,} of the week's {len(closed):,} steps"
    by_day = closed.reshape(7, -1)
    days = by_day.all(axis=1)
    nightly = by_day[~days].all(axis=0)
    parts = [f"on {day_name[day]}s" for day in np.flatnonzero(days).tolist()]

    def clock(slot: int) -> str:
        return "{:02}:{:02}".format(*divmod(slot * _slot(grid) // MINUTE, 60))

    closings = np.flatnonzero(nightly & ~np.roll(nightly, 1))
    openings = np.flatnonzero(~nightly & np.roll(nightly, 1))
    for closing in closings[:3]:
        opening = openings[np.searchsorted(openings, closing) % len(openings)]
        parts.append(f"from {clock(closing)} until {clock(opening)}")
    if len(closings) > 3 or (by_day[~days] & ~nightly).any():
        parts.append(f"at certain {'other ' if parts else ''}times of the week")
    return " or ".join(parts)
