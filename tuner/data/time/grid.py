"""A regular sequence of times, and the arithmetic between times and step numbers."""

from typing import Literal

import numpy as np
import pandas as pd

from tuner.data.time.retail import Periods
from tuner.spec import Strict

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH_END = 31
HALF_MONTHS = {15: "SMS", 16: "SMS-16", MONTH_END: "SME"}  # pandas' aliases, by `Grid.day`
BLOCK = 2**18  # times handled at once, which bounds the temporary arrays
A_MONDAY = np.datetime64("1970-01-05")

Unit = Literal["integer", "elapsed", "wall", "business", "half-month", "month", "retail"]


class Grid(Strict):
    """Step k lies at `origin + k * step` ticks of the unit.

    Ticks count from 1970: microseconds of elapsed time, microseconds on the wall clock, business
    days, half months or months. Retail periods count from their own first.
    Integer steps are their own ticks.
    """

    unit: Unit
    step: int = 1
    origin: int = 0
    zone: str | None = None
    time_of_day: int = 0  # microseconds, for business days and longer units
    # Of the month; shorter months use their last. For half months, the later of the two days:
    # the earlier is the 1st, or the 15th if this is the month's end.
    day: int = 1
    weekdays_only: bool = False  # a month's day moves off the weekend, within its month
    lead: int = 0  # ticks by which a step begins before its label, as a week ending on Sunday does
    periods: Periods | None = None  # of the retail unit

    def ticks(self, times: pd.Index) -> np.ndarray:
        if self.unit == "integer":
            return times.to_numpy()
        if self.unit == "elapsed":
            return times.asi8
        wall = wall_clock(times)
        if self.periods:
            return self.periods.containing(wall.astype("M8[D]").astype(np.int64))
        if self.unit == "month":
            return wall.astype("M8[M]").astype(np.int64)
        if self.unit == "half-month":
            later = times.day.to_numpy() >= min(self.day, 16)
            return 2 * wall.astype("M8[M]").astype(np.int64) + later
        if self.unit == "business":
            days = np.busday_offset(wall.astype("M8[D]"), 0, roll="backward")
            return np.busday_count(A_MONDAY, days)
        return wall.astype(np.int64)

    def steps(self, times: pd.Index) -> np.ndarray:
        """The step that each time falls in."""
        return (self.ticks(times) + self.lead - self.origin) // self.step

    def times(self, steps: np.ndarray) -> pd.Index:
        ticks = self.origin + np.asarray(steps, np.int64) * self.step
        if self.unit == "integer":
            return pd.Index(ticks)
        stamps = ticks if self.unit in ("elapsed", "wall") else self._days(ticks)
        times = pd.DatetimeIndex(stamps.astype("M8[us]") + np.timedelta64(self.time_of_day, "us"))
        if self.zone is None:
            return times
        if self.unit == "elapsed":
            return times.tz_localize("UTC").tz_convert(self.zone)
        first = np.ones(len(times), bool)
        return times.tz_localize(self.zone, ambiguous=first, nonexistent="shift_forward")

    def holds(self, times: pd.Index) -> np.ndarray:
        blocks = (times[at : at + BLOCK] for at in range(0, len(times), BLOCK))
        return np.concatenate([self.times(self.steps(block)) == block for block in blocks])

    def starting_at(self, step: int) -> "Grid":
        return self.model_copy(update={"origin": self.origin + step * self.step})

    @property
    def duration(self) -> int:
        """Roughly how many microseconds a step takes; 0 for integer steps."""
        if self.periods:
            return 52 * WEEK // self.season
        sizes = {"integer": 0, "business": DAY, "half-month": 15 * DAY, "month": 31 * DAY}
        return self.step * sizes.get(self.unit, 1)

    @property
    def freq(self) -> str:
        """The pandas alias, or the size of an integer step."""
        if self.unit == "integer":
            return str(self.step)
        if self.periods:
            return "4-4-5" if self.season == 12 else f"{self.periods.weeks[0]}W"
        if self.unit == "business":
            sizes = {"B": 1}
        elif self.unit == "half-month":
            sizes = {HALF_MONTHS[self.day]: 1}
        elif self.unit == "month":
            prefix, edge = "B" * self.weekdays_only, "E" if self.day == MONTH_END else "S"
            sizes = {f"{prefix}{letter}{edge}": n for letter, n in (("Y", 12), ("Q", 3), ("M", 1))}
        else:
            weekly = f"W-{self.times(np.zeros(1))[0].day_name()[:3].upper()}"
            sizes = {weekly: WEEK, "D": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}
            sizes |= {"ms": 1000, "us": 1}
        alias, size = next(item for item in sizes.items() if self.step % item[1] == 0)
        return f"{self.step // size if self.step > size else ''}{alias}"

    @property
    def season(self) -> int:
        """Steps in the shortest of a day, a week and a year that holds several whole ones."""
        if self.periods:
            return len(self.periods.weeks)
        cycles = {"integer": (), "business": (5,), "half-month": (24,), "month": (12,)}
        for cycle in cycles.get(self.unit, (DAY, WEEK, 52 * WEEK)):
            if cycle > self.step and cycle % self.step == 0:
                return cycle // self.step
        return 1

    def calendar(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Wall-clock codes (steps, F), fastest cycle first, and how many values each takes."""
        sizes = [size for _, size in self._cycles(np.array([first]))]
        calendar = np.empty((stop - first, len(sizes)), np.int16)
        for at in range(0, len(calendar), BLOCK):
            block = calendar[at : at + BLOCK]
            for field, (codes, _) in enumerate(self._cycles(first + at + np.arange(len(block)))):
                block[:, field] = codes
        return calendar, np.array(sizes, np.int64)

    def _cycles(self, steps: np.ndarray) -> list[tuple[np.ndarray, int]]:
        if not 0 < self.duration < 365 * DAY:
            return []
        if self.periods:  # whose dates wander across the ends of months
            return [((self.origin + steps) % self.season * 12 // self.season, 12)]
        wall = wall_clock(self.times(steps))
        ticks, month = wall.astype(np.int64), wall.astype("M8[M]").astype(np.int64) % 12
        fields = []
        if self.duration < HOUR:
            slot = max(self.step, MINUTE)
            fields.append((ticks % HOUR // slot, -(-HOUR // slot)))
        if self.duration < DAY:
            fields.append((ticks // HOUR % 24, 24))
        if self.duration < WEEK:
            fields.append(((ticks // DAY + 3) % 7, 7))
        quarterly = self.unit == "month" and self.step % 3 == 0
        return [*fields, (month // 3, 4) if quarterly else (month, 12)]

    def _days(self, ticks: np.ndarray) -> np.ndarray:
        if self.periods:
            return self.periods.days(ticks).astype("M8[D]")
        if self.unit == "business":
            return np.busday_offset(A_MONDAY, ticks)
        day: int | np.ndarray = self.day
        if self.unit == "half-month":
            ticks, later = np.divmod(ticks, 2)
            day = np.where(later, self.day, 15 if self.day == MONTH_END else 1)
        first, following = (months.astype("M8[M]").astype("M8[D]") for months in (ticks, ticks + 1))
        days = np.minimum(first + (day - 1), following - 1)
        if not self.weekdays_only:
            return days
        return np.busday_offset(days, 0, roll="backward" if self.day == MONTH_END else "forward")


def wall_clock(times: pd.Index) -> np.ndarray:
    return (times if times.tz is None else times.tz_localize(None)).to_numpy()


def show_time(time: pd.Timestamp | int) -> str:
    return str(time).removesuffix(" 00:00:00")
