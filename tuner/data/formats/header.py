"""Finds the table in a sheet of text cells: below titles, between blank rows, above totals."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.formats.output import unescape_formulas
from tuner.data.numbers import BLANKS
from tuner.data.table import ASCII, UNNAMED, Table, as_text, matches, name_key
from tuner.data.time.dates import MONTH_NAME
from tuner.errors import InputError
from tuner.spec import DataOptions

TOP_ROWS = 200
MAX_FOOTER_ROWS = 20
# A number or a date, as opposed to a name.
VALUE = rf"(?i:[^a-z0-9]{{0,3}}\d.*|q[1-4]\W*\d+|(?:[a-z]+,? )?(?:{MONTH_NAME})\W+\d.*)"
USUAL_NAMES = ("ds", "y", "unique_id", "date", "time", "timestamp", "datetime")


def find_table(cells: pd.DataFrame, options: DataOptions) -> Table:
    """`cells` holds every row of the file, so that positions give row numbers."""
    columns = [_cleaned(column) for _, column in cells.items()]
    filled = np.array([(column.array != "").to_numpy(bool) for column in columns], bool, ndmin=2)
    used = np.flatnonzero(filled.any(axis=0))
    if len(used) < 2:
        raise InputError("The file has no rows of data." if len(used) else "The file is empty.")
    top = np.array([np.asarray(column.array[used[:TOP_ROWS]], object) for column in columns]).T
    header, body = _header_and_body(top, options)
    kept = used[body:]
    if not len(kept):
        raise InputError("The file has no rows of data.")
    unbroken = kept[-1] - kept[0] < len(kept)
    rows = slice(kept[0], kept[-1] + 1) if unbroken else kept  # a slice copies nothing
    named = [
        (name or f"{UNNAMED}{position}", column.iloc[rows])
        for position, (name, column) in enumerate(zip(top[header], columns, strict=True))
        if name or filled[position, kept].any()
    ]
    table = replace(Table.of(named, kept + 1), from_text=True)
    if body > 1:
        table.note(f"Took row {used[header] + 1} as the header; data start in row {kept[0] + 1}.")
    _refuse_overflow(table)
    return table


def without_footer(table: Table, time: str) -> Table:
    """Drop totals and remarks below the data: final rows that have no time."""
    if not table.from_text:
        return table
    last = table[time].iloc[-MAX_FOOTER_ROWS:]
    timed = np.flatnonzero(matches(last, VALUE))
    if not len(timed) or timed[-1] == len(last) - 1:
        return table
    stop = len(table) - len(last) + int(timed[-1]) + 1
    for position in range(stop, len(table)):
        cells = [cell for column in table.columns.values() if (cell := column.iloc[position])]
        is_total = re.match(r"(?i)(grand )?(total|sum|mean|average|gesamt)", cells[0])
        if not is_total and any(re.fullmatch(VALUE, cell) for cell in cells):
            return table  # a value that lost its time is an error, not a remark
    table.note(f"Left out the totals or remarks below the data, from row {table.rows[stop]} on.")
    return table.take(slice(stop))


def _cleaned(cells: pd.Series) -> pd.Series:
    texts = as_text(cells)
    if not matches(texts, ASCII).all():
        codes, distinct = pd.factorize(texts)
        composed = distinct.str.normalize("NFC").str.replace("[\x00\u200b\ufeff]", "", regex=True)
        texts = as_text(pd.Series(composed)).iloc[codes]
    return unescape_formulas(texts)


def _header_and_body(top: np.ndarray, options: DataOptions) -> tuple[int, int]:
    """The header is the fullest row that has words where the rows below have values."""
    filled = top != ""
    texts = as_text(pd.Series(top.ravel()))
    values = matches(texts, VALUE).reshape(top.shape)
    words = ~values & ~texts.str.lower().isin(BLANKS).to_numpy(bool).reshape(top.shape)
    lower = slice(len(top) // 2, None)
    value_columns = values[lower].sum(axis=0) > 0.7 * values[lower].any(axis=1).sum()
    wide_enough = filled.sum(axis=1) > np.median(filled[lower].sum(axis=1)) / 2
    first_full = int((values[:, value_columns].all(axis=1) & wide_enough).argmax())
    worded = words[:, value_columns].any(axis=1) & wide_enough
    wanted = {name_key(name) for name in (*USUAL_NAMES, *options.time, *options.target)}

    def merit(row: int) -> tuple[int, ...]:
        names = {name_key(cell) for cell in top[row] if cell}
        return len(names & wanted), len(names), -values[row].sum(), row

    candidates = np.flatnonzero(worded[:first_full]).tolist()
    header = max(candidates, key=merit) if candidates else int(wide_enough.argmax())
    body = header + 1
    while body < first_full and not values[body, value_columns].any():
        body += 1  # a row of units
    return header, body


def _refuse_overflow(table: Table) -> None:
    """Numbers to the right of the header mean that a stray separator has shifted the row."""
    last = next(reversed(table.columns))
    if last.startswith(UNNAMED) and (spilled := matches(table[last], VALUE)).any():
        raise InputError(
            f"Row {table.rows[spilled.argmax()]} has more cells than the header has names. "
            "Put quotes around cells that contain the separator, or name the last column."
        )
