"""Turns a table with a row per series, and times as headers, into a long one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.formats.header import VALUE
from tuner.data.labels import SERIES, read_owners
from tuner.data.layout import holds_dates, names_time, resolve_names
from tuner.data.numbers import ANY_NUMBER, holds_numbers
from tuner.data.table import UNNAMED, Table, as_text, matches
from tuner.spec import DataOptions


def unpivot(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """If the headers are times, the long table and the options that describe it."""
    time, target = (options.time or ["ds"])[0], (options.target or ["y"])[0]
    if table.find(time) or table.find(target):
        return table, options
    names = as_text(pd.Series(list(table.columns))).str.replace(r"^[dt]_(\d+)$", r"\1", regex=True)
    is_time = matches(names, VALUE)
    if is_time.sum() < max(2, (~is_time).sum() - len(options.id + options.static) - 3):
        return table, options
    headers = [name for name, timed in zip(table.columns, is_time, strict=True) if timed]
    others = [name for name, timed in zip(table.columns, is_time, strict=True) if not timed]
    if matches(names[is_time], ANY_NUMBER).all():  # years or steps, or the numbers of series
        across = not any(holds_dates(table[name]) or names_time(name) for name in others)
    else:
        across = holds_dates(names[is_time])
    if not across or holds_dates(table[headers[0]]):
        return table, options
    table.note(f"Read one row per series, with the times {headers[0]} to {headers[-1]} as headers.")
    each_row = np.tile(np.arange(len(table)), len(headers))
    labels = {SERIES if name.startswith(UNNAMED) else name: table[name] for name in others}
    labels = labels or {SERIES: pd.Series(table.rows)}
    ids = options.id or _row_labels(replace(table, columns=labels), options)
    columns = {name: column.iloc[each_row] for name, column in labels.items()}
    columns[time] = names[is_time].repeat(len(table))
    columns[target] = pd.concat([table[name] for name in headers])
    long = replace(table, columns=columns, rows=np.asarray(table.rows)[each_row])
    described = {"time": [time], "target": [target], "id": ids}
    return long, options.model_copy(update=described)


def _row_labels(labels: Table, options: DataOptions) -> list[str]:
    """The text columns beside the values, and the first column if those do not suffice."""
    static = resolve_names(labels, options.static, "static")
    full = [n for n, cells in labels.columns.items() if (as_text(cells) != "").all()]
    free = [name for name in full if name not in static]
    worded = [name for name in free if not holds_numbers(labels[name], options)]
    if read_owners(labels, worded).count == len(labels):
        return worded
    return list(dict.fromkeys(free[:1] + worded or list(labels.columns)[:1]))
