"""Joins a time that is split over several columns, such as a date and an hour, into one."""

import re
from dataclasses import replace
from functools import reduce
from operator import add, or_

import numpy as np
import pandas as pd

from tuner.data.labels import label_texts
from tuner.data.table import Table, as_text, listing, matches, name_key
from tuner.data.time.dates import CLOCK, UNTIL, split_years
from tuner.data.time.frequency import WEEKDAYS, requested_grid
from tuner.data.time.grid import DAY
from tuner.data.time.refusals import NOT_A_TIME
from tuner.data.time.slots import periods_per_day, slot_column
from tuner.data.time.times import read_stamps
from tuner.data.time.zones import in_zone
from tuner.errors import InputError
from tuner.spec import DataOptions

PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
PART_NAMES = {
    "year": "yyyy yr jahr année año",
    "quarter": "qtr",
    "month": "mm mo mon mth monat mois mes",
    "day": "dd jour día",
}
WEEKDAY_SLOT = slot_column("weekday")
PERIOD_WORDS = r"(?i)period|slot|interval|half.?hour|^(?:sp|hh|tp)$"


def time_name(names: list[str]) -> str:
    return "_".join(names)


def named_parts(names: list[str]) -> dict[str, str]:
    """The columns that are named after a part of a time, from year to second."""
    keys = {name_key(name): name for name in names}
    spellings = {part: [*PART_NAMES.get(part, "").split(), part] for part in PARTS}
    return {part: keys[key] for part in PARTS for key in spellings[part] if key in keys}


def with_joined_time(
    table: Table, names: list[str], options: DataOptions | None = None, name: str = ""
) -> Table:
    """Add one column for a time that is split over several."""
    if not name and table.find(name := time_name(names)):
        return table
    joined = _joined(table, names, options or DataOptions())

    def cells(column: str, position: int) -> dict[str, object]:
        sources = names if column == name else [column]
        return reduce(or_, (table.cells(source, position) for source in sources))

    return replace(table, columns=table.columns | {name: joined}, origin=cells)


def _joined(table: Table, names: list[str], options: DataOptions) -> pd.Series:
    if names[-1] == WEEKDAY_SLOT:
        return _by_weekday(table, names[0], options)
    pieces = []
    for name in names:
        codes, distinct = pd.factorize(table[name])
        if (blank := (codes < 0) | (distinct == "")[codes]).any():
            raise table.refuse(name, blank, NOT_A_TIME)
        texts = as_text(pd.Series(label_texts(distinct)))
        if len(texts) > 1 and (split := split_years(texts)) and not split[1].endswith("|"):
            problem = "spans two years. Give the calendar year of each row, or its date."
            raise table.refuse(name, codes >= 0, problem)
        pieces.append((name, codes, texts.str.replace(r" 00:00:00$|^0 days |\.0$", "", regex=True)))
    parts = _parts(pieces)
    if parts == ["day", "hour"] and _counts_periods(table, names[1], pieces[1][2]):
        return _by_period(table, names, pieces[1][2].to_numpy(int)[pieces[1][1]], options)
    spelled = {
        part: _spelled(part, texts).array[codes]
        for part, (_, codes, texts) in zip(parts, pieces, strict=True)
    }
    if len(spelled) < len(names):
        raise InputError(f"Cannot join {listing(names)} (--time). List them from year to second.")
    joined = as_text(pd.Series(reduce(add, (spelled[part] for part in PARTS if part in spelled))))
    if "hour" in spelled:
        joined = joined.str.replace(r"( \d\d?)$", r"\1:00", regex=True)
    return joined


def _counts_periods(table: Table, name: str, texts: pd.Series) -> bool:
    """Whether the numbers count the periods of a day, rather than its hours."""
    if not matches(texts, r"\d{1,4}").all():
        return False
    if table.newer:
        return "period" in table.settled
    top = texts.to_numpy(int).max()
    return bool(re.search(PERIOD_WORDS, name) or 24 < top <= len(texts))


def _by_period(
    table: Table, names: list[str], numbers: np.ndarray, options: DataOptions
) -> pd.Series:
    """Periods count the time since midnight, so a day on which clocks change has more or fewer."""
    zone = options.timezone or table.settled.get("timezone")
    days = in_zone(table, read_stamps(table, names[0], options), zone, np.zeros(len(table)))
    if not table.newer:
        first = min(1, numbers.min())
        count = periods_per_day(numbers.max() + 1 - first)
        if options.freq and not (count and options.aggregate):
            count = DAY // requested_grid(days.values, options.freq, resample=False).duration
        if not count:
            raise InputError(f"Say how long the periods in {names[1]!r} are, as in --freq 30min.")
        table.settled.update(period=str(DAY // count), first_period=str(first))
        table.note(f"Read {count} periods a day, of which number {first} starts at midnight.")
    length, first = int(table.settled["period"]), int(table.settled["first_period"])
    midnights = days.values[days.codes].normalize()
    times = midnights + ((numbers - first) * length).astype("m8[us]")
    if (late := times.normalize() != midnights).any():
        fix = "Check --freq. If the clocks change on that day, name their zone with --timezone."
        raise table.refuse(names[1], late, f"is past the end of its day. {fix}")
    return pd.Series(times)


def _by_weekday(table: Table, week: str, options: DataOptions) -> pd.Series:
    """Each row's date lies in the week that starts on the first column's weekday."""
    stamps = read_stamps(table, week, options)
    dates = stamps.values[stamps.codes]
    weekdays = pd.Index(WEEKDAYS).get_indexer(table[WEEKDAY_SLOT].str[:3])
    steps, own = (weekdays - weekdays[0]) % 7, np.asarray(dates.day_of_week - weekdays[0]) % 7
    is_unclear = (own > steps.max()) & (not re.search(r"(?i:(?<![a-z])end|weekend)|End", week))
    if is_unclear.any():
        problem = "may start or end its week. Give the date of the row's first day."
        raise table.refuse(week, is_unclear, problem)
    return pd.Series(dates.tz_localize(None) + (steps - own).astype("m8[D]"))


def _parts(pieces: list[tuple[str, np.ndarray, pd.Series]]) -> list[str]:
    """What each column gives: by its content, else by its name, else by its place."""
    parts: list[str] = []
    for name, _, texts in pieces:
        first = texts.iloc[0].lower()
        if re.fullmatch(rf"{CLOCK}(?:{UNTIL}\d.*)?", first):
            parts.append("hour")
        elif len(first) > 5 and re.search(r"\d", first):
            parts.append("day")
        elif re.fullmatch(r"q[1-4]", first):
            parts.append("quarter")
        else:
            usual = [part for part in PARTS if part not in ("quarter", "week")]
            later = [p for p in usual if not parts or PARTS.index(p) > PARTS.index(parts[-1])]
            named = [part for part in PARTS if name_key(name).startswith(part[:3])]
            named += named_parts([name])
            parts.append((named or later or ["second"])[0])
    return parts


def _spelled(part: str, texts: pd.Series) -> pd.Series:
    """A part as it continues the text of those before it."""
    if part in ("quarter", "week"):
        return f" {part[0]}" + texts.str.replace(r"^\D+", "", regex=True)
    if part == "hour":
        return " " + texts.str.replace(r"^(\d\d?)(\d\d)$", r"\1:\2", regex=True)
    if part in ("minute", "second"):
        return ":" + texts.str.pad(2, fillchar="0")
    return " " + texts
