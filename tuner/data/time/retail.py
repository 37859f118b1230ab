"""Retail calendars: years of 52 or 53 weeks, divided into periods of whole weeks."""

from collections.abc import Iterator

import numpy as np

from tuner.spec import Strict

PATTERNS = [(4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13, (13,) * 4]
FEWEST_PERIODS = 6
LEAP_CYCLE = 7  # years within which one has a 53rd week


class Periods(Strict):
    """Days count from 1970. A year's last period takes any 53rd week."""

    weeks: tuple[int, ...]
    first: int  # the day of period 0
    # A year begins on the weekday of `first`, on or after this day's anniversary.
    earliest: int | None = None  # None if every year has 52 weeks

    def days(self, periods: np.ndarray) -> np.ndarray:
        years, place = np.divmod(periods, len(self.weeks))
        start = self.first + 364 * years
        if self.earliest is not None:
            day = np.datetime64(self.earliest, "D")
            month = day.astype("M8[M]")
            start = ((month + 12 * years) + (day - month)).astype(np.int64)
            start += (self.first - start) % 7
        return start + 7 * np.cumsum([0, *self.weeks])[place]

    def containing(self, days: np.ndarray) -> np.ndarray:
        year = 364 if self.earliest is None else 365.2425
        nearest = np.round((days - self.first) / year * len(self.weeks)).astype(np.int64)
        return nearest - (self.days(nearest) > days)


def calendars(days: np.ndarray) -> Iterator[Periods]:
    """Those that sorted days might follow, the simplest first."""
    gaps = np.diff(days)
    if len(days) < FEWEST_PERIODS or np.mean(gaps % 7 == 0) < 0.8 or not np.ptp(gaps):
        return
    patterns = [weeks for weeks in PATTERNS if min(weeks) <= np.median(gaps) / 7 <= max(weeks)]
    yield from (Periods(weeks=weeks, first=int(days[0])) for weeks in patterns if 5 in weeks)
    for weeks in patterns:
        for first in days[1 : LEAP_CYCLE * len(weeks)].tolist():
            # After a 53rd week, a year begins as late as it can, give or take a leap day.
            yield from (Periods(weeks=weeks, first=first, earliest=first - n) for n in (6, 5))
