"""Mends a history before any model sees it: isolated extremes, level shifts and last blanks.

Everything here reads only the panel that it is given, so a caller cuts that at the origin.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tuner.evaluation.metrics import carry_forward, observed_mean
from tuner.family import Setup
from tuner.panel import Panel

Edits = dict[int, float]  # new values of one series, by column

FEWEST_VALUES = 12  # before that, nothing is known to be unusual
# An extreme jumps this many times as far as the series otherwise ever does; more if it rests at 0.
JUMP, JUMP_FROM_ZERO = 4, 20
# It also lies this many times the level away. An old peak may be yearly, and does less harm.
RECENT_DISTANCE, OLD_DISTANCE = 0.5, 8
INEXPLICABLE = 30  # times both the level and the usual jump: too far for a holiday or promotion
ECHO = 0.3  # of its size: a peak that is this large a period away makes both of them seasonal
SHIFT_JUMP, SHIFT_SIZE = 2.5, 0.2  # times the usual jump, and of the level
SHIFT_VALUES = 7, 28  # the fewest and most that give the level on each side
LONGEST_FILL = 2  # seasons


def extremes(panel: Panel, setup: Setup) -> dict[int, Edits]:
    """By row, the isolated extremes and what to read in their place.

    A value that its neighbours follow is a shift or growth, and one that recurs, or that comes
    with a holiday or an unusual covariate, is a pattern. Those are left alone.
    """
    y, found = panel.y, {}
    for row, usual in _jumpy_rows(y, JUMP):
        if columns := list(_isolated(panel, row, usual, setup)):
            rest = y[row].copy()
            rest[columns] = np.nan
            found[row] = {column: _stand_in(rest, column, setup.season) for column in columns}
    return found


def shifts(panel: Panel, setup: Setup) -> dict[int, Edits]:
    """By row, the values before a lasting step, moved to the level after it.

    Folds that came before the step favour slow averages, which would take months to follow it.
    """
    jumpy = _jumpy_rows(panel.y, SHIFT_JUMP)
    found = {row: _before_step(panel, row, usual, setup) for row, usual in jumpy}
    return {row: edits for row, edits in found.items() if edits}


def repaired(panel: Panel, setup: Setup) -> Panel:
    """The same panel if there is nothing to mend."""
    for find in (extremes, shifts):
        if found := find(panel, setup):
            panel = replace(panel, y=panel.y.copy())
            apply(found, panel.y)
    return panel


def apply(edits: dict[int, Edits], y: np.ndarray) -> None:
    for row, values in edits.items():
        y[row, list(values)] = list(values.values())


def last_blanks(y: np.ndarray, end: int, season: int) -> Edits:
    """Values for a short run of blanks from `end` on, or models would see a flat line there.

    A time of the season that has never had a value stays blank.
    """
    if season == 1 or not 1 < len(y) - end <= LONGEST_FILL * season:
        return {}
    columns = np.arange(end, len(y))
    values = _seasonal_guess(y[:end], columns, season)
    return {c: v for c, v in zip(columns.tolist(), values.tolist(), strict=True) if v == v}


def _jumpy_rows(y: np.ndarray, times: float) -> list[tuple[int, float]]:
    """The rows that jump so many times as far as they usually do, with that usual jump."""
    if y.shape[1] < FEWEST_VALUES:
        return []
    jumps = np.nan_to_num(np.abs(np.diff(carry_forward(y))), copy=False)
    usual = _usual_jump(jumps, (~np.isnan(y)).sum(axis=1))
    return [(row, usual[row]) for row in np.flatnonzero(jumps.max(axis=1) > times * usual).tolist()]


def _before_step(panel: Panel, row: int, usual: float, setup: Setup) -> Edits:
    seen = np.flatnonzero(~np.isnan(panel.y[row]))
    values = panel.y[row, seen]
    step = int(np.abs(np.diff(values)).argmax()) + 1
    fewest, most = SHIFT_VALUES
    count = min(max(setup.season, fewest), most)
    if step < max(count, FEWEST_VALUES) or len(values) - step < fewest:
        return {}
    before, after = np.median(values[step - count : step]), np.median(values[step:][:count])
    # It never went back, and had not been there before, as a season or a promotion has.
    is_apart = (values > (before + after) / 2) == (after > before)
    is_step = is_apart[step:].all() and not is_apart[:step].any()
    is_large = abs(after - before) > max(SHIFT_SIZE * min(abs(before), abs(after)), usual)
    # A launch, a closure or a stock-out says nothing of the level on its other side.
    if not (is_step and is_large and before and after) or _has_a_cause(panel, row, seen[step]):
        return {}
    earlier = (
        values[:step] * after / before if values.min() >= 0 else values[:step] + after - before
    )
    return dict(zip(seen[:step].tolist(), earlier.tolist(), strict=True))


def _usual_jump(jumps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Per row, the largest jump once room is made for a few extremes, at two jumps each."""
    spared = 2 * np.maximum(counts // 100, 2)
    largest = np.sort(np.partition(-jumps, spared.max(), axis=1)[:, : spared.max() + 1], axis=1)
    return -largest[np.arange(len(jumps)), spared]


def _isolated(panel: Panel, row: int, usual: float, setup: Setup) -> Iterator[int]:
    seen = np.flatnonzero(~np.isnan(panel.y[row]))
    if len(seen) < FEWEST_VALUES:
        return
    values = panel.y[row, seen]
    levels = _running_median(values)
    excess = np.zeros(panel.length)
    excess[seen] = values - levels
    for position in np.flatnonzero(np.abs(values - levels) > JUMP * usual).tolist():
        column, level = int(seen[position]), abs(levels[position])
        size = abs(excess[column])
        if level == 0 and not size > JUMP_FROM_ZERO * usual > 0:
            continue
        is_recent = position >= len(seen) - 3 or (
            column >= max(seen[-1] - 2 * setup.season, seen[0] + setup.season)
        )
        is_far = size > (RECENT_DISTANCE if is_recent else OLD_DISTANCE) * level
        if not (is_far or size > INEXPLICABLE * usual > 0) or _recurs(excess, column, setup):
            continue
        if size > INEXPLICABLE * max(level, usual) or not _has_a_cause(panel, row, column):
            yield column


def _running_median(values: np.ndarray) -> np.ndarray:
    """Of five values; of three at the ends, where two in a row are taken for a shift."""
    inner = np.median(np.lib.stride_tricks.sliding_window_view(values, 5), axis=1)
    return np.r_[[np.median(values[:3])] * 2, inner, [np.median(values[-3:])] * 2]


def _recurs(excess: np.ndarray, column: int, setup: Setup) -> bool:
    periods = [setup.season, 2 * setup.season] * (setup.season > 1) + [setup.week]
    if setup.year:  # a date falls one or two days after the same weekday, or in the next week
        day = max(setup.week // 7, 1)
        periods += [setup.year + days * day for days in (0, 1, 2, 7 if setup.week else -1)]
    others = np.array([column + sign * p for p in periods if p > 2 for sign in (-1, 1)], int)
    others = others[(others >= 0) & (others < len(excess))]
    return bool((excess[others] / excess[column] > ECHO).any())


def _has_a_cause(panel: Panel, row: int, column: int) -> bool:
    holidays, regions = panel.holidays, panel.regions
    if holidays is not None and regions is not None and holidays[regions[row], column]:
        return True
    known = panel.known[row, : panel.length].T
    distance = np.abs(known - observed_mean(known, 1)[:, None])
    return bool((distance[:, column] > 2 * observed_mean(distance, 1)).any())


def _stand_in(y: np.ndarray, column: int, season: int) -> float:
    guess = _seasonal_guess(y[:column], np.array([column]), season)[0] if season > 1 else np.nan
    seen = np.flatnonzero(~np.isnan(y))
    nearest = y[seen[np.argsort(np.abs(seen - column), kind="stable")[:3]]]
    return float(np.median(nearest) if np.isnan(guess) else guess)


def _seasonal_guess(y: np.ndarray, columns: np.ndarray, season: int) -> np.ndarray:
    """The last three seasons at those columns, moved to the level of the last values."""
    latest = np.flatnonzero(~np.isnan(y))[-5:]
    if not len(latest):
        return np.full(len(columns), np.nan)
    earlier = np.r_[latest, columns][:, None] - season * np.arange(1, 4)
    values = np.where(
        (earlier >= 0) & (earlier < len(y)), y[np.clip(earlier, 0, len(y) - 1)], np.nan
    )
    usual = np.where(np.isnan(values).all(axis=1), np.nan, observed_mean(values, 1))
    guess = usual[len(latest) :] + observed_mean(y[latest] - usual[: len(latest)])
    return np.clip(guess, np.nanmin(y), np.nanmax(y))
