"""Parses written dates. One format must fit the whole column; none is guessed cell by cell."""

import datetime
import re

import numpy as np
import pandas as pd

from tuner.data.table import matches

MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
ISO = r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?)?"
CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)? ?(?P<offset>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?"
)
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
# Written after separators have become spaces. The value is the order that a format assumes.
FORMATS = {
    "%Y %m %d": None,
    "%d %m %Y": DAY_FIRST,
    "%m %d %Y": MONTH_FIRST,
    "%d %m %y": DAY_FIRST,
    "%m %d %y": MONTH_FIRST,
    "%y %m %d": YEAR_FIRST,
    "%Y %m": None,
    "%m %Y": None,
    "%d %b %Y": None,
    "%b %d %Y": None,
    "%Y %b %d": None,
    "%d %b %y": None,
    "%b %d %y": None,
    "%b %Y": None,
    "%Y %b": None,
    "%b %y": None,
    "%G w%V %u": None,
    "%Y": None,
}
REWRITES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"[\s,./年月日_-]+", " "),
    (r"^ | $", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"^(\d{4}) ?m(\d\d?)$", r"\1 \2"),
    (r"^(\d{4}) ?w(\d\d?)$", r"\1 w\2 1"),
    (r"^q([1-4]) ?(\d{4})$", r"\2 q\1"),
    *((rf"^(\d{{4}}) ?q{quarter + 1}$", rf"\1 {3 * quarter + 1}") for quarter in range(4)),
    (r"(\d?) ?([a-z]{3})[a-z]* ?", r"\1 \2 "),
    (r"^ | $", ""),
)


class WrittenTimes:
    """Distinct texts, split into a date, a time of day and an offset from UTC."""

    def __init__(self, texts: pd.Series) -> None:
        self.offsets = np.full(len(texts), np.nan)  # minutes
        self.two_digit_years = False
        if matches(texts, ISO).all():
            self.readings = {"": pd.DatetimeIndex(_parse(texts, "ISO8601"))}
            return
        texts = texts.astype(object).str.normalize("NFKC").str.lower()
        parts = texts.str.extract(rf"(?s)^(?P<date>.*?)(?:(?:,? +|(?<=\d)t){CLOCK})?$")
        self.offsets = parts["offset"].map(_minutes, na_action="ignore").to_numpy(float)
        codes, dates = pd.factorize(parts["date"])
        for pattern, replacement in REWRITES:
            dates = dates.str.replace(pattern, replacement, regex=True)
        # A sample finds the formats worth trying, so the column is parsed at most a few times.
        sample = dates[:: max(1, len(dates) // 50)]
        fits = {form: _parse(sample, form).notna().sum() for form in FORMATS}
        clock = _time_of_day(parts)
        self.readings = {}
        for form in (form for form in FORMATS if fits[form] == max(fits.values())):
            days = _parse(dates, form)
            if "%y" in form:
                self.two_digit_years = True
                too_late = days.year > datetime.date.today().year + 10
                days = days.where(~too_late, days - pd.DateOffset(years=100))
            self.readings.setdefault(FORMATS[form] or "", (days[codes] + clock).as_unit("us"))


def _parse(texts: pd.Series | pd.Index, form: str) -> pd.DatetimeIndex:
    parsed = pd.to_datetime(texts.to_numpy(object), format=form, errors="coerce", cache=False)
    return parsed.as_unit("us")


def _time_of_day(parts: pd.DataFrame) -> pd.TimedeltaIndex:
    """NaT where the clock is impossible. 24:00 is the next midnight."""
    hour, minute, second = (
        parts[unit].fillna("0").str.replace(",", ".").to_numpy(float)
        for unit in ("hour", "minute", "second")
    )
    halved = parts["half"].notna().to_numpy()
    possible = (hour <= np.where(halved, 12, 24)) & (minute < 60) & (second < 60)
    hour = np.where(halved, hour % 12 + 12 * (parts["half"] == "pm").to_numpy(), hour)
    microseconds = np.round((hour * 3600 + minute * 60 + second) * 1e6).astype("m8[us]")
    return pd.TimedeltaIndex(microseconds).where(possible)


def _minutes(offset: str) -> int:
    found = re.search(r"([+-])(\d\d):?(\d\d)?", offset)
    return int(f"{found[1]}1") * (60 * int(found[2]) + int(found[3] or 0)) if found else 0
