"""Parses written dates. One format must fit the whole column; none is guessed cell by cell."""

import datetime
import re

import numpy as np
import pandas as pd

from tuner.data.table import ASCII, matches

MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
ISO = r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?)?"
CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)? ?(?P<offset>z|utc|msk|[a-z]{1,4}t|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)?"
)
YEAR = r"(?i:fy ?)?(?:1[7-9]|20)\d\d(?:\.0| ?[^\d.] ?\d\d(?:\d\d)?)?"  # also as 2023-24
DATE = r"(?:\d{1,4}[-./]\d\d?[-./]\d{2,4}|\d{8}|(?:\d\d?[ -][a-z]+|[a-z]+ \d\d?,?)\W\d\d+)"
UNTIL = " ?(?:[-\u2013/~_]|to|bis|au) ?"
TWO_DATES = rf"^[\[(]?({DATE}.*?)(?:{UNTIL}|, ){DATE}.*$"
TWO_CLOCKS = rf"^(.*\d:\d\d(?: ?[ap]m)?){UNTIL}(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)$"
# Hours from UTC. CST, IST and others that several countries use need --timezone.
ZONE_NAMES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
    **{"nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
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
    """Distinct texts, split into a date, a time of day and a zone."""

    def __init__(self, texts: pd.Series) -> None:
        self.zones = np.full(len(texts), np.nan, object)  # as written: "+01:00", "cet"
        self.two_digit_years = False
        if matches(texts, ISO).all():
            self.readings = {"": pd.DatetimeIndex(_parse(texts, "ISO8601"))}
            return
        plain = texts if matches(texts, ASCII).all() else texts.str.normalize("NFKC")
        texts = _starts(plain.str.lower().str.removesuffix(" dst").astype(object))
        parts = texts.str.extract(rf"(?s)^(?P<date>.*?)(?:(?:,? +|(?<=\d)t){CLOCK})?$")
        self.zones = parts["offset"].to_numpy(object)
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


def _starts(texts: pd.Series) -> pd.Series:
    """An interval counts by its start."""
    if re.match(TWO_DATES, texts.iloc[0]):
        return texts.str.replace(TWO_DATES, r"\1", regex=True)
    if re.match(TWO_CLOCKS, texts.iloc[0]):
        parts = texts.str.extract(TWO_CLOCKS)
        # 10:00-05:00 is a time with its offset, unless the offset keeps changing.
        if parts[1].nunique() > 3 or not re.search(r"\d-[01]\d:\d\d$", texts.iloc[0]):
            return parts[0].fillna(texts)
    return texts


def split_years(texts: pd.Series) -> tuple[pd.DatetimeIndex, str] | None:
    """Labels such as 2023-24, 2023/2024 or FY2024: their first year, and a pattern for the rest."""
    pattern = r"(?i)^(fy ?)?(\d{4}|(?<=\D)\d\d)(?:( ?[-/\u2013] ?)(\d\d|\d{4}))?$"
    if not (found := re.match(pattern, texts.iloc[0])) or not (found[1] or found[3]):
        return None
    parts = texts.astype(object).str.extract(pattern)
    first, second = (parts[at].astype(float).to_numpy() for at in (1, 3))
    if np.isnan(first).any() or (found[3] and ((second - first) % 100 != 1).any()):
        return None
    one, other = ({2: "%y", 4: "%Y"}.get(len(found[at] or ""), "") for at in (2, 4))
    years = _parse(parts[1], one)
    return None if years.hasnans else (years, f"{found[1] or ''}{one}{found[3] or ''}|{other}")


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


def utc_offsets(written: np.ndarray, zone: str | None, year: int) -> np.ndarray:
    """Minutes, or NaN for a blank or an unknown name. The names that `zone` uses come first."""
    names = {name: 60.0 * hours for name, hours in ZONE_NAMES.items()}
    for month in (1, 7) if zone else ():
        moment = pd.Timestamp(year, month, 15, tz=zone)
        names[moment.tzname().lower()] = moment.utcoffset().total_seconds() / 60

    def minutes(text: str) -> float:
        if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", text):
            return int(f"{found[1]}1") * (60 * int(found[2]) + int(found[3] or 0))
        return names.get(text, np.nan)

    codes, distinct = pd.factorize(written)
    return np.array([*map(minutes, distinct), np.nan])[codes]
