"""The type that a time column came in, so that forecasts can go out in it."""

import datetime
from typing import Literal

import numpy as np
import pandas as pd

from tuner.spec import Strict


class TimeType(Strict):
    """`form` is a datetime's or epoch's unit, a period's frequency, or a strftime pattern.

    That of a split year, such as 2023-24, has a bar before the part for the second year.
    """

    kind: Literal["datetime", "date", "period", "steps", "digits", "epoch", "split"] = "datetime"
    form: str = "us"
    dtype: str = "int64"  # of the kinds that are integers
    zone: str | None = None

    def restore(self, times: pd.Index) -> pd.Index:
        if self.kind == "datetime":
            zoned = self.zone and times.tz is not None
            return (times.tz_convert(self.zone) if zoned else times).as_unit(self.form)
        if self.kind == "date":
            return pd.Index(times.date)
        if self.kind == "period":
            return times.tz_localize(None).to_period(self.form)
        if self.kind == "split":
            first, second = self.form.split("|")
            return times.strftime(first) + (times + pd.DateOffset(years=1)).strftime(second)
        if self.kind == "digits":
            times = times.strftime(self.form).astype(np.int64)
        elif self.kind == "epoch":
            times = pd.Index(times.as_unit(self.form).asi8)
        return times.astype(self.dtype) if _fits(times, self.dtype) else times


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """A name that pandas turns back into the zone, whichever library the zone is from."""
    if zone is None:
        return None
    if (fixed := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(fixed))
    return getattr(zone, "_filename", str(zone)).rpartition("zoneinfo/")[2]


def _fits(numbers: pd.Index, dtype: str) -> bool:
    """A forecast may count past what a narrow integer type holds."""
    largest = np.iinfo(dtype.lower().removesuffix("[pyarrow]")).max
    return bool(numbers.to_numpy().max(initial=0) <= largest)
