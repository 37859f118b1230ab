"""Local time: placing it in a zone, and recognising the hour that a clock change repeats."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.table import Table
from tuner.data.time.times import Stamps
from tuner.errors import InputError


def in_zone(table: Table, stamps: Stamps, zone: str | None, owners: np.ndarray) -> Stamps:
    """Convert zoned times, and localise others. `owners` gives the series of each row."""
    times = stamps.values
    if zone is None or not isinstance(times, pd.DatetimeIndex):
        return stamps
    if times.tz is not None:
        return replace(stamps, values=times.tz_convert(zone))
    # Where a clock change skips midnight, a date still means the start of that day.
    skipped = "shift_forward" if times.is_normalized else "NaT"
    summer, winter = (
        times.tz_localize(zone, ambiguous=np.full(len(times), first), nonexistent=skipped)
        for first in (True, False)
    )
    if summer.hasnans:
        problem = f"does not exist in {zone}, whose clocks skip it. Check --timezone, or remove it."
        raise table.refuse(stamps.name, summer.isna()[stamps.codes], problem)
    rows = np.flatnonzero((summer != winter)[stamps.codes])
    if not len(rows):
        return replace(stamps, values=summer)
    if times[stamps.codes[0]] > times[stamps.codes[-1]]:
        rows = rows[::-1]  # newest first
    wall = times[stamps.codes[rows]]
    again = rows[pd.DataFrame({"id": owners[rows], "time": wall}).duplicated()]
    repeated, position = np.unique(stamps.codes[again], return_inverse=True)
    codes = stamps.codes.copy()
    codes[again] = len(times) + position
    return replace(stamps, codes=codes, values=summer.append(winter[repeated]))


def check_zone(zone: str | None) -> None:
    try:
        pd.Timestamp("2000-01-01", tz=zone)
    except (KeyError, ValueError, OSError, IndexError):
        raise InputError(f"--timezone {zone} is not a zone such as Europe/Paris.") from None


def repeated_by_clock_change(times: pd.Index) -> bool:
    """Whether zoneless times fall within one hour a year, on an autumn weekend night."""
    if not isinstance(times, pd.DatetimeIndex) or times.tz is not None:
        return False
    evening = times + pd.Timedelta(hours=1)  # some zones repeat the hour before midnight
    night = (evening.hour <= 4) & (evening.day_of_week == 6)
    autumn = (times.month == 4).all() or times.month.isin([9, 10, 11]).all()
    spans = times.to_series().groupby(times.year).agg(lambda year: year.max() - year.min())
    return bool(night.all() and autumn and (spans < pd.Timedelta(hours=1)).all())
