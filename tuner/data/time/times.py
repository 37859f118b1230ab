"""Reads a time column of any type: datetimes, periods, numbers or text."""

import contextlib
import datetime
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.data.table import Table, as_text, matches, name_key
from tuner.data.time.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    YEAR_FIRST,
    WrittenTimes,
    split_years,
    utc_offsets,
)
from tuner.data.time.frequency import regularity, strictly_increasing
from tuner.data.time.refusals import NOT_A_TIME, unreadable
from tuner.data.time.timetype import TimeType, zone_name
from tuner.spec import DataOptions

DATE_WORDS = r"(?i)^ds$|dat[eu]|fecha|time|month|week|day|quarter|period"
STEP_WORDS = ("t", "step", "index", "year", "yyyy", "yr", "jahr", "année", "año")
DIGITS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
YEAR_WEEK = "%G%V"
EPOCH_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
PERIOD = r"\d{4}(?:Q[1-4]|-\d\d-\d\d/\d{4}-\d\d-\d\d)?"  # as pandas writes years, quarters, weeks
YEAR_DOT_MONTH = r"(?:1[7-9]|20)\d\d\.(?:0[1-9]|1[0-2]?)"


@dataclass(frozen=True)
class Stamps:
    name: str
    codes: np.ndarray  # (rows,) position among the values
    values: pd.Index  # distinct: datetimes in microseconds, or integer steps
    type: TimeType | None  # None for text, which has no type to keep


def read_stamps(
    table: Table, name: str, options: DataOptions, fitted: TimeType | None = None
) -> Stamps:
    """`fitted` is the type at fit time, which settles what bare numbers mean."""
    codes, values = _factorize(table[name])
    if (blank := codes < 0).any():
        raise table.refuse(name, blank, NOT_A_TIME)
    stamps = Stamps(name, codes, _plain(values), None)
    values = stamps.values
    if isinstance(values, pd.DatetimeIndex):
        kind = TimeType(form=values.unit, zone=zone_name(values.tz))
        return replace(
            stamps, values=values if values.unit == "us" else values.as_unit("us"), type=kind
        )
    if isinstance(values, pd.PeriodIndex):
        kind = TimeType(kind="period", form=values.freqstr)
        return replace(stamps, values=values.to_timestamp().as_unit("us"), type=kind)
    if values.inferred_type == "date":
        days = pd.DatetimeIndex(values.to_numpy().astype("M8[us]"))
        return replace(stamps, values=days, type=TimeType(kind="date"))
    if options.freq and options.freq.isdigit():
        fitted = TimeType(kind="steps")
    if values.dtype.kind in "iuf":
        return _from_numbers(table, stamps, fitted)
    texts = as_text(pd.Series(values))
    if (not fitted or fitted.kind == "split") and (split := split_years(texts)):
        table.note(f"Read {name!r} as yearly; each label counts from 1 January of its first year.")
        return replace(stamps, values=split[0], type=TimeType(kind="split", form=split[1]))
    if fitted and fitted.kind == "period" and matches(texts, PERIOD).all():
        with contextlib.suppress(ValueError):
            periods = pd.PeriodIndex(texts.to_numpy(object), freq=fitted.form)
            return replace(stamps, values=periods.to_timestamp().as_unit("us"))
    numeric = matches(texts, r"-?\d{1,18}(?:\.\d+)?")
    if numeric.mean() > 0.5 and not matches(texts, r"(?:0[1-9]|1[0-2])\.\d{4}").all():
        if not numeric.all():
            raise unreadable(table, stamps.name, stamps.codes, texts, ~numeric)
        numbers = pd.Index(pd.to_numeric(texts.to_numpy(object)))
        read = _from_numbers(table, replace(stamps, values=numbers), fitted)
        stays_integer = read.type and (read.type.kind == "steps" or read.type.form == "%Y")
        return read if stays_integer else replace(read, type=None)
    return replace(stamps, values=_from_text(table, stamps, texts, options))


def names_time(name: str) -> bool:
    return name_key(name) in STEP_WORDS or re.search(DATE_WORDS, name) is not None


def _factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """One long series in order needs no hash table, which would dwarf it."""
    if column.dtype.kind in "Mi" and strictly_increasing(times := pd.Index(column, copy=False)):
        return np.arange(len(times), dtype=np.int32), times.rename(None)
    codes, values = pd.factorize(column)
    return codes.astype(np.int32), values


def _plain(values: pd.Index) -> pd.Index:
    """Unwrap categorical, Arrow and object columns to the NumPy-backed index they hold."""
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    if isinstance(values.dtype, pd.ArrowDtype):
        values = values.astype(object)
    if isinstance(values, pd.IntervalIndex):
        return values.left
    return values.infer_objects() if values.dtype == object else values


def _from_numbers(table: Table, stamps: Stamps, fitted: TimeType | None) -> Stamps:
    numbers = stamps.values.to_numpy(float)
    low, high = numbers.min(), numbers.max()
    counts_steps = fitted is not None and fitted.kind == "steps"
    dated = table.from_text and re.search(DATE_WORDS, stamps.name)
    if dated and not counts_steps and low >= 10_000 and high < 80_000:
        table.note(f"Read {stamps.name!r} as spreadsheet dates: days since 1899-12-30.")
        seconds = np.round(numbers * 86400).astype("m8[s]")
        return replace(stamps, values=pd.DatetimeIndex(np.datetime64("1899-12-30", "us") + seconds))
    if (broken := (numbers != np.round(numbers)) | (np.abs(numbers) > 2**62)).any():
        texts = as_text(pd.Series(numbers))
        if not matches(texts, YEAR_DOT_MONTH).all():
            raise unreadable(table, stamps.name, stamps.codes, texts, broken)
        table.note(f"Read {stamps.name!r} as year.month.")
        months = pd.to_datetime([f"{number:.2f}" for number in numbers], format="%Y.%m")
        return replace(stamps, values=months.as_unit("us"))
    dtype = str(stamps.values.dtype) if stamps.values.dtype.kind in "iu" else "int64"
    whole = pd.Index(stamps.values.to_numpy(np.int64))
    if counts_steps or not (dates := _dates_in(table, stamps, whole, fitted)):
        return replace(stamps, values=whole, type=TimeType(kind="steps", dtype=dtype))
    return replace(stamps, values=dates[0], type=dates[1].model_copy(update={"dtype": dtype}))


def _dates_in(
    table: Table, stamps: Stamps, whole: pd.Index, fitted: TimeType | None
) -> tuple[pd.Index, TimeType] | None:
    """Integers that are years, dates such as 19580329, or Unix times."""
    middle = str(np.sort(whole)[len(whole) // 2])
    form = DIGITS.get(len(middle), "")
    if form == "%Y%m" and _are_weeks(whole, stamps.name, fitted):
        form = YEAR_WEEK
    years = whole if form == "%Y" else pd.Index([int(middle[:4])])
    earliest = 1700 if len(middle) <= 8 else 1950  # Unix times start with 17 and 18, too
    is_fitted = fitted and fitted.kind == "digits" and fitted.form == form
    if form and (is_fitted or (years.min() >= earliest and years.max() <= 2100)):
        texts = whole.astype(str)
        monday = form == YEAR_WEEK
        dates = pd.to_datetime(texts + "1" * monday, format=form + "%u" * monday, errors="coerce")
        if not (bad := np.asarray(dates.strftime(form) != texts)).any():
            return dates.as_unit("us"), TimeType(kind="digits", form=form)
        if bad.mean() < 0.1 or (len(middle) >= 8 and bad.sum() == 1):
            raise table.refuse(stamps.name, bad[stamps.codes], NOT_A_TIME)
    for unit, per_second in EPOCH_UNITS.items():
        if whole.min() >= 3e8 * per_second and whole.max() < 4.2e9 * per_second:
            table.note(f"Read {stamps.name!r} as Unix time in {unit}, in UTC.")
            dates = pd.to_datetime(whole, unit=unit, utc=True).as_unit("us")
            return dates, TimeType(kind="epoch", form=unit)
    return None


def _are_weeks(whole: pd.Index, name: str, fitted: TimeType | None) -> bool:
    """202413 is no month, but a week."""
    if fitted and fitted.kind == "digits":
        return fitted.form == YEAR_WEEK
    endings = whole.to_numpy() % 100
    return bool(endings.max() <= 53 and ((endings > 12).sum() > 1 or "week" in name.lower()))


def _from_text(table: Table, stamps: Stamps, texts: pd.Series, options: DataOptions) -> pd.Index:
    quarters = matches(texts, r"(?i:\d{4}\W*q[1-4]|q[1-4]\W*\d{4})")
    if quarters.any() and not quarters.all():  # which would pass for their first months
        raise unreadable(table, stamps.name, stamps.codes, texts, quarters)
    written = WrittenTimes(texts)
    readings = written.readings
    complete = {order: times for order, times in readings.items() if not times.hasnans}
    if not complete:
        nearest = min(readings.values(), key=lambda times: times.isna().sum())
        raise unreadable(table, stamps.name, stamps.codes, texts, nearest.isna())
    year_first = complete.pop(YEAR_FIRST, None)
    given = options.date_order or table.settled.get("date_order")
    if year_first is not None and given not in complete and _is_likelier(year_first, complete):
        raise table.refuse(
            stamps.name,
            np.ones(len(table), bool),
            "may start with a two-digit year. If so, write the years in full; if not, pass "
            "--date-order.",
        )
    order = _date_order(table, stamps, complete, given)
    if order and not (len(complete) == 2 and complete[DAY_FIRST].equals(complete[MONTH_FIRST])):
        table.settled["date_order"] = order
        table.note(f"Read the dates in {stamps.name!r} as {order}.")
    if written.two_digit_years:
        years = complete[order].year
        table.note(f"Read two-digit years as {years.min()} to {years.max()}.")
    return _with_offsets(table, stamps, complete[order], written.zones, options)


def _is_likelier(year_first: pd.DatetimeIndex, readings: dict[str, pd.DatetimeIndex]) -> bool:
    """A month of 24/01/31 dates also reads as one 24 January a year, which nobody records."""

    def is_odd(times: pd.DatetimeIndex) -> bool:
        one_day_a_year = times.day.nunique() == times.month.nunique() == 1 < times.year.nunique()
        return regularity(times) < regularity(year_first) or (
            one_day_a_year and 1 < times.day[0] < 28
        )

    return all(map(is_odd, readings.values()))


def _date_order(
    table: Table, stamps: Stamps, readings: dict[str, pd.DatetimeIndex], given: str | None
) -> str:
    if set(readings) != {DAY_FIRST, MONTH_FIRST}:
        return next(iter(readings))
    one, other = readings[DAY_FIRST], readings[MONTH_FIRST]
    if given:
        return given
    evenness = regularity(one), regularity(other)
    if one.equals(other) or max(evenness) > 2 * min(evenness):
        return DAY_FIRST if evenness[0] >= evenness[1] else MONTH_FIRST
    raise table.refuse(
        stamps.name,
        (one != other)[stamps.codes],
        "may be day-first or month-first, and the other dates do not settle it. "
        "Pass --date-order day-first or --date-order month-first.",
    )


def _with_offsets(
    table: Table, stamps: Stamps, wall: pd.DatetimeIndex, zones: np.ndarray, options: DataOptions
) -> pd.Index:
    unzoned = pd.isna(zones)
    if unzoned.all():
        return wall
    if unzoned.any():
        odd = unzoned if unzoned.mean() <= 0.5 else ~unzoned
        raise table.refuse(stamps.name, odd[stamps.codes], "mixes times with and without a zone.")
    zone = options.timezone or table.settled.get("timezone")
    offsets = utc_offsets(zones, zone, wall.max().year)
    if (unknown := np.isnan(offsets)).any():
        problem = (
            f"ends in a name that {zone} does not use. Check --timezone, or remove the names."
            if options.timezone
            else "ends in a name that may mean several zones. Say which with --timezone, such as "
            "America/Chicago."
        )
        raise table.refuse(stamps.name, unknown[stamps.codes], problem)
    instants = (wall - offsets.astype("m8[m]")).tz_localize("UTC")
    if (offsets == offsets[0]).all():
        return instants.tz_convert(datetime.timezone(datetime.timedelta(minutes=offsets[0])))
    if zone:
        return instants
    if (wall - wall.normalize()).nunique() == 1:
        table.note(f"Read {stamps.name!r} as local dates, without their offsets from UTC.")
        return wall
    table.note(f"The offsets in {stamps.name!r} vary, so times are in UTC; --timezone sets a zone.")
    return instants
