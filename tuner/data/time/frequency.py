"""Finds the grid that a set of times lies on, or builds the one that --freq asks for."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tuner.data.time.grid import (
    DAY,
    HALF_MONTHS,
    HOUR,
    MINUTE,
    MONTH_END,
    SECOND,
    WEEK,
    Grid,
    Unit,
    show_time,
    wall_clock,
)
from tuner.data.time.retail import calendars
from tuner.data.time.timetype import zone_name
from tuner.errors import InputError

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ALIASES: dict[str, tuple[Unit, int]] = {
    "": ("integer", 1),
    "ms": ("elapsed", 1000),
    "s|sec|seconds?": ("elapsed", SECOND),
    "t|min|minutes?": ("elapsed", MINUTE),
    "h|hours?|hourly": ("elapsed", HOUR),
    "d|days?|daily": ("wall", DAY),
    "b|business": ("business", 1),
    "w|weeks?|weekly": ("wall", WEEK),
    "b?m[se]?|months?|monthly": ("month", 1),
    "b?q[se]?|quarters?|quarterly": ("month", 3),
    "b?[ya][se]?|years?|yearly|annual": ("month", 12),
}
MAX_PERIODS = 2000  # of a retail calendar
STRAY_SHARE = 0.1  # fewer times off the usual step than this are mistakes, not a finer step


def strictly_increasing(times: pd.Index) -> bool:
    return times.is_monotonic_increasing and not (times[1:] == times[:-1]).any()


def distinct_times(times: pd.Index) -> pd.Index:
    return times if strictly_increasing(times) else times.unique().sort_values()


def infer_grid(times: pd.Index) -> Grid:
    """The coarsest grid that holds the times, or all but a few strays. Needs two distinct times."""
    times = distinct_times(times)
    shares = []
    for grid in _candidates(times):
        if (share := grid.holds(times).mean()) == 1:
            return grid
        shares.append((share, grid))
    share, nearest = max(shares, key=lambda pair: pair[0])
    if share > 1 - STRAY_SHARE or nearest.unit == "month":
        return nearest
    unit: Unit = "integer" if nearest.unit == "integer" else "wall"
    divisor = int(np.gcd.reduce(np.diff(Grid(unit=unit).ticks(times))))
    if unit == "wall" and divisor < DAY:
        unit, divisor = "elapsed", int(np.gcd.reduce(np.diff(times.asi8)))
    finest = _aligned(times, unit, divisor)
    is_a_step = divisor == DAY or (np.diff(finest.steps(times)) == 1).any()
    return finest if is_a_step else nearest


def regularity(times: pd.Index) -> float:
    """The share of its grid's steps that the times fill: 1 if evenly spaced, 0 if on no grid."""
    times = distinct_times(times)
    if len(times) < 2:
        return 1
    grid = infer_grid(times)
    return len(times) / (np.ptp(grid.steps(times)) + 1) if grid.holds(times).all() else 0


def requested_grid(times: pd.Index, freq: str, resample: bool) -> Grid:
    """A grid of the given step: through the times if they lie on one, else calendar bins."""
    times = distinct_times(times)
    retail = next(_retail(times), None)
    if retail and retail.freq == freq:
        return retail
    grid = _grid_of(times, freq, resample)
    if retail and retail.holds(times).all() and not grid.holds(times).all():
        if resample and not np.ptp(grid.steps(times) - retail.steps(times)):
            return grid
        if grid.season == retail.season:
            return retail
        raise InputError(f"Steps of {freq} would cut the {retail.freq} periods. Drop --freq.")
    if grid.unit == "month" and resample and len(times) > 1:
        merged = np.diff(grid.steps(times)) == 0
        if merged.any() and np.diff(times.asi8).min() > 0.75 * grid.duration:
            raise InputError(
                f"Resampling to {freq} would merge {show_time(times[merged.argmax()])} with the "
                "next time, about a step later. Date each row by the month that it stands for."
            )
    return grid


def _grid_of(times: pd.Index, freq: str, resample: bool) -> Grid:
    unit, step, alias, anchor = _parse(freq)
    if (unit == "integer") == isinstance(times, pd.DatetimeIndex):
        example = "a number such as 1" if unit != "integer" else "a step such as 15min, h or MS"
        raise InputError(f"--freq {freq} does not suit the time column, which needs {example}.")
    own = list(_variants(times, unit, step))
    nearest = max(own, key=lambda grid: grid.holds(times).sum())
    if nearest.holds(times).all() or not resample or unit == "integer":
        return nearest
    bins = Grid(unit=unit, step=step, zone=zone_name(times.tz))
    if unit == "half-month":
        day = next(day for day, name in HALF_MONTHS.items() if name == alias)
        return bins.model_copy(update={"day": day})
    if unit == "month":
        closing = re.fullmatch("b?[mqya]e?", alias) is not None
        month = MONTHS.index(anchor) if anchor in MONTHS else 11 * closing
        label = {"day": MONTH_END, "lead": step - 1} if closing else {}
        return bins.model_copy(update={"origin": month, "weekdays_only": alias[0] == "b", **label})
    if step % WEEK == 0 and alias.startswith("w"):
        weekday = WEEKDAYS.index(anchor) if anchor in WEEKDAYS else 6
        return bins.model_copy(update={"origin": (weekday + 4) * DAY, "lead": step - DAY})
    if step > HOUR:
        bins = bins.model_copy(update={"unit": "wall"})
    return bins.model_copy(update={"origin": int(bins.ticks(times[:1].normalize())[0])})


def _parse(freq: str) -> tuple[Unit, int, str, str]:
    if (name := freq.strip().upper()) in HALF_MONTHS.values():
        return "half-month", 1, name, ""
    if found := re.fullmatch(r"([1-9]\d{0,5})? ?([A-Za-z]*)(?:-([A-Za-z]{3}))?", freq.strip()):
        alias, anchor = found[2].lower(), (found[3] or "").lower()
        for pattern, (unit, size) in ALIASES.items():
            shadows_month_start = pattern == "ms" and found[2] != "ms"
            known_anchor = anchor in ("", *WEEKDAYS, *MONTHS)
            if re.fullmatch(pattern, alias) and known_anchor and not shadows_month_start:
                return unit, int(found[1] or 1) * size, alias, anchor
    raise InputError(f"--freq {freq} is not a step such as 15min, h, D, B, W, SMS, MS, QS or YS.")


def _candidates(times: pd.Index) -> Iterator[Grid]:
    if not isinstance(times, pd.DatetimeIndex):
        yield _aligned(times, "integer", _commonest(np.diff(times)))
        return
    gaps = np.diff(times.asi8)
    usual = _commonest(gaps)
    if usual >= 26 * DAY:
        months = np.diff(Grid(unit="month").ticks(times))
        commonest = max(1, _commonest(months))
        fitting = max(1, int(np.gcd.reduce(months)))
        for step in (commonest, fitting) if np.mean(months % commonest) > 0.1 else (commonest,):
            yield from _variants(times, "month", step)
    if usual >= DAY - HOUR and times.tz is not None:
        usual = _commonest(np.diff(wall_clock(times)).astype(np.int64))
    spans_weekends = gaps.sum() > WEEK and len(times) > 5
    if usual == DAY and spans_weekends and (times.day_of_week < 5).all():
        yield from _variants(times, "business", 1)
    yield from _variants(times, "wall" if usual % DAY == 0 else "elapsed", usual)
    if 12 * DAY < usual < 18 * DAY:
        yield from _variants(times, "half-month", 1)
    yield from _retail(times)


def _retail(times: pd.Index) -> Iterator[Grid]:
    """The retail calendar that holds the times, or all but a few, if there is one."""
    if not isinstance(times, pd.DatetimeIndex) or len(times) > MAX_PERIODS:
        return
    days = wall_clock(times).astype("M8[D]").astype(np.int64)
    shares = {one: np.mean(one.days(one.containing(days)) == days) for one in calendars(days)}
    if shares and shares[best := max(shares, key=shares.__getitem__)] > 1 - STRAY_SHARE / 2:
        yield _aligned(times, "month", 1).model_copy(update={"unit": "retail", "periods": best})


def _variants(times: pd.Index, unit: Unit, step: int) -> Iterator[Grid]:
    """The grids of one step that data are commonly laid on, the likeliest first."""
    grid = _aligned(times, unit, step)
    if unit == "half-month":
        yield from (grid.model_copy(update={"day": day}) for day in HALF_MONTHS)
        return
    if unit == "month":
        ends = times.is_month_end.mean() > 0.5
        yield grid.model_copy(update={"day": MONTH_END if ends else _commonest(times.day)})
        for day in (MONTH_END, 1):
            yield grid.model_copy(update={"day": day, "weekdays_only": True})
        return
    yield grid
    if grid.zone and unit in ("wall", "elapsed"):
        yield _aligned(times, "wall" if unit == "elapsed" else "elapsed", step)


def _aligned(times: pd.Index, unit: Unit, step: int) -> Grid:
    """The grid of this step that passes through the most times."""
    zone = None if unit == "integer" else zone_name(times.tz)
    time_of_day = 0
    if unit in ("business", "half-month", "month"):
        time_of_day = _commonest(wall_clock(times).astype(np.int64) % DAY)
    origin = _commonest(Grid(unit=unit).ticks(times) % step)
    return Grid(unit=unit, step=step, origin=origin, zone=zone, time_of_day=time_of_day)


def _commonest(numbers: np.ndarray | pd.Index) -> int:
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()])
