"""Turns a table whose headers hold times, or the names of series, into a long one."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.formats.header import VALUE, without_footer
from tuner.data.labels import SERIES, read_owners
from tuner.data.layout import EVERY_COLUMN, holds_dates, holds_years, resolve_names
from tuner.data.numbers import ANY_NUMBER, holds_numbers
from tuner.data.table import HEADER, UNNAMED, Table, as_text, matches, name_key
from tuner.data.time.slots import Slots, in_calendar_years, read_slots, slot_column
from tuner.data.time.split_times import named_parts, time_name, with_joined_time
from tuner.data.time.times import names_time, read_stamps
from tuner.errors import InputError
from tuner.spec import DataOptions


def unpivot(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """The long table, and the options that describe it."""
    crossed = table.levels is not None and len(table.levels)
    every = options.target == EVERY_COLUMN
    if crossed and not every and not any(map(table.find, options.target)):
        return _by_label(table, table.levels, options)
    time = time_name(options.time) or "ds"
    target = options.target[0] if len(options.target) == 1 and not every else "y"
    if table.find(target) or (table.newer and len(options.target) > 1):
        return table, options
    long = _by_slot(table, options, time, target)
    if long is None and len(options.target) < 2:
        long = _by_time(table, options, time, target)
    if long is None:
        return table, options
    return long[0], options.model_copy(update={"time": [time], "target": [target], "id": long[1]})


def _by_label(
    table: Table, levels: pd.MultiIndex, options: DataOptions
) -> tuple[Table, DataOptions]:
    """Of two header rows, one names the fields, such as Close, and the other the series."""
    level = int(bool(set(map(name_key, options.target)) & set(map(name_key, levels.unique(1)))))
    labels = levels.unique(1 - level)
    groups = {
        field: [f"{label} {field}" if level else f"{field} {label}" for label in labels]
        for field in levels.unique(level)
    }
    key = next((name for name in options.id if not table.find(name)), labels.name or "unique_id")
    table = without_footer(table, next(iter(table.columns)))
    blank = pd.Series(np.full(len(table), np.nan))  # for a field that some series lack
    lacking = {n: blank for names in groups.values() for n in names if n not in table.columns}
    table = replace(table, columns=table.columns | lacking)
    table.note(f"Read two header rows: the fields, and the series, which come out as {key!r}.")
    long = _melted(table, groups, key, pd.Series(labels))
    return long, options.model_copy(update={"id": options.id or [key]})


def _by_slot(
    table: Table, options: DataOptions, time: str, target: str
) -> tuple[Table, list[str]] | None:
    """A row per year, week or day, and a column per part of it: one series, folded."""
    several = options.target[1:] or options.target == EVERY_COLUMN
    slots = read_slots(list(table.columns), bare=not several)
    if not slots or (options.target[1:] and set(options.target) != set(slots.labels)):
        return None
    others = [name for name in table.columns if name not in slots.labels]
    whens = [name for name in others if holds_dates(table[name]) or holds_years(table[name])]
    months = [name for part, name in named_parts(others).items() if part == "month"]
    for when in sorted(whens, key=lambda name: not names_time(name)):
        part = slots.part_of(table[when])
        if part == "weekday" and not _is_weekly(without_footer(table, when), when, options):
            continue  # they mark each row's own weekday
        if part and (part != "day" or months):
            parts = [when, *(months if part == "day" else []), slot_column(part)]
            groups, labels = {target: list(slots.labels)}, pd.Series(slots.labels)
            long = _melted(without_footer(table, when), groups, parts[-1], labels)
            return _unfolded(long, parts, slots, options, time, target), options.id
    return None


def _by_time(
    table: Table, options: DataOptions, time: str, target: str
) -> tuple[Table, list[str]] | None:
    """A column per time, and a row per series; or a column per year, and a row per month."""
    names = as_text(pd.Series(list(table.columns))).str.replace(r"^[dt]_(\d+)$", r"\1", regex=True)
    is_time = matches(names, VALUE)
    if is_time.sum() < max(2, (~is_time).sum() - len(options.id + options.static) - 3):
        return None
    headers = [name for name, timed in zip(table.columns, is_time, strict=True) if timed]
    others = [name for name, timed in zip(table.columns, is_time, strict=True) if not timed]
    times = names[is_time]
    dated = holds_years(times) or holds_dates(times)
    for name in others if dated else ():
        cells, bare = as_text(table[name]), names_time(name) or name_key(name) == "hour"
        slots = read_slots(cells.unique().tolist(), bare)
        most = slots and cells.isin(slots.labels).mean() > 0.6  # the others are totals
        if slots and most and (part := slots.part_of(times)) not in (None, "day", "weekday"):
            columns = table.columns | {(key := slot_column(part)): cells.map(slots.labels)}
            del columns[name]
            table = replace(table, columns=columns).take(np.flatnonzero(columns[key].notna()))
            long = _melted(table, {target: headers}, HEADER, times)
            return _unfolded(long, [HEADER, key], slots, options, time, target), options.id
    if matches(times, ANY_NUMBER).all():  # years or steps, or the numbers of series
        dated = not any(_holds_times(name, table[name]) for name in others)
    if not dated or table.find(time) or holds_dates(table[headers[0]]):
        return None
    table.note(f"Read one row per series, with the times {headers[0]} to {headers[-1]} as headers.")
    labels = {SERIES if name.startswith(UNNAMED) else name: table[name] for name in others}
    labels = labels or {SERIES: pd.Series(table.rows)}
    ids = options.id or _row_labels(replace(table, columns=labels), options)
    table = replace(table, columns=labels | {name: table[name] for name in headers})
    return _melted(table, {target: headers}, time, times), ids


def _melted(table: Table, groups: dict[str, list[str]], key: str, labels: pd.Series) -> Table:
    """Each group of columns becomes one, and `key` tells by a label which of them a row is from."""
    count, grouped = len(table), {name for names in groups.values() for name in names}
    each_row = np.tile(np.arange(count), len(labels))
    columns = {name: c.iloc[each_row] for name, c in table.columns.items() if name not in grouped}
    columns[key] = labels.repeat(count)
    columns |= {field: pd.concat([table[n] for n in names]) for field, names in groups.items()}

    def cells(name: str, position: int) -> dict[str, object]:
        group, row = divmod(position, count)
        if name == key:
            return {HEADER: next(iter(groups.values()))[group]}
        return table.cells(groups[name][group] if name in groups else name, row)

    rows = np.asarray(table.rows)[each_row]
    return replace(table, columns=columns, rows=rows, origin=cells)


def _unfolded(
    long: Table, parts: list[str], slots: Slots, options: DataOptions, time: str, target: str
) -> Table:
    first, *_, last = slots.labels
    long.note(f"Read {first!r} to {last!r} as times within one series.")
    long = in_calendar_years(long, parts[0], parts[-1], slots)
    # A blank may stand for a time that does not exist, such as 30 February.
    if options.absent != "zero" and (filled := as_text(long[target]) != "").any():
        long = long.take(np.flatnonzero(filled))
    joined = with_joined_time(long, parts, options, name=time)
    kept = {name: c for name, c in joined.columns.items() if name not in parts or name == time}
    return replace(joined, columns=kept)


def _is_weekly(table: Table, name: str, options: DataOptions) -> bool:
    dates = read_stamps(table, name, options).values
    return isinstance(dates, pd.DatetimeIndex) and dates.day_of_week.nunique() == 1


def _holds_times(name: str, column: pd.Series) -> bool:
    return holds_dates(column) or (names_time(name) and any(matches(as_text(column), VALUE)))


def _row_labels(labels: Table, options: DataOptions) -> list[str]:
    """The text columns beside the values, and the first column if those do not suffice."""
    static = resolve_names(labels, options.static, "static")
    free = [name for name in labels.columns if name not in static]
    full = [name for name in free if (as_text(labels[name]) != "").all()]
    worded = [name for name in free if not holds_numbers(labels[name], options)]
    sure = [name for name in worded if name in full]
    for names in (sure, worded):
        with suppress(InputError):  # blanks leave a row without a name
            if read_owners(labels, names).count == len(labels):
                return names
    return list(dict.fromkeys(full[:1] + sure or list(labels.columns)[:1]))
