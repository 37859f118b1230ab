"""Finds the table in a sheet of text cells: below titles, between blank rows, above totals."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.formats.output import unescape_formulas
from tuner.data.numbers import BLANKS
from tuner.data.table import ASCII, UNNAMED, Table, as_text, matches, name_key
from tuner.data.time.dates import MONTH_NAME
from tuner.data.time.refusals import ANOTHER_TABLE
from tuner.data.time.times import names_time
from tuner.errors import InputError
from tuner.spec import DataOptions

TOP_ROWS = 200
TIME_COLUMNS = 8  # the times are looked for among this many
MAX_FOOTER_ROWS = 20
# A number or a date, as opposed to a name.
VALUE = rf"(?i:[^a-z0-9]{{0,3}}\d.*|fy ?\d.*|q[1-4]\W*\d+|(?:[a-z]+,? )?(?:{MONTH_NAME})\W+\d.*)"
# A year or a date, as opposed to another number.
WHEN = r"\D*(?:1[7-9]|20)\d\d(?:\d\d){0,5}(?:[^\d.,].*)?|\d\d?[./ -]\w+[./ -]\d\d.*"
METADATA = r"(?i)unit|zone|format|source|freq|updat|descr|note|comment|curren|scale|multipl|code"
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
    names, levels = _names(top[:body], header)
    kept = used[body:]
    if not len(kept):
        raise InputError("The file has no rows of data.")
    unbroken = kept[-1] - kept[0] < len(kept)
    rows = slice(kept[0], kept[-1] + 1) if unbroken else kept  # a slice copies nothing
    named = [
        (name or f"{UNNAMED}{position}", column.iloc[rows])
        for position, (name, column) in enumerate(zip(names, columns, strict=True))
        if name or filled[position, kept].any()
    ]
    table = replace(Table.of(named, kept + 1), from_text=True, levels=levels)
    if body > 1:
        table.note(f"Took row {used[header] + 1} as the header; data start in row {kept[0] + 1}.")
    _refuse_overflow(table)
    return table


def without_footer(table: Table, time: str) -> Table:
    """Drop totals and remarks below the data: final rows that have no time."""
    if not table.from_text:
        return table
    last = as_text(table[time].iloc[-MAX_FOOTER_ROWS:])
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
    left = top[:, :TIME_COLUMNS]
    dated = matches(as_text(pd.Series(left.ravel())), WHEN).reshape(left.shape)
    timed = dated[lower].sum(axis=0) > 0.7 * values[lower].any(axis=1).sum()
    time, labelled = int(timed.argmax()), timed.any()
    # The header of pandas and of central banks has a blank above the times, and metadata below it.
    complete = (filled | ~value_columns)[:, time + 1 :].all(axis=1)
    opens = ~filled[:, time] & words[:, time + 1 :].any(axis=1) & complete & labelled
    opens[1:] &= ~(worded | opens)[:-1]
    wanted = {name_key(name) for name in (*USUAL_NAMES, *options.time, *options.target)}

    def merit(row: int) -> tuple[int, ...]:
        names = {name_key(cell) for cell in top[row] if cell}
        corner = top[row, time] * int(labelled)
        heads = -1 if re.search(METADATA, corner) else 2 * names_time(corner) + opens[row]
        count = min(len(names) + opens[row], filled[lower].any(axis=0).sum())
        return len(names & wanted), count, -values[row].sum(), heads, len(names), row

    candidates = np.flatnonzero((worded | opens)[:first_full]).tolist()
    header = max(candidates, key=merit) if candidates else int(wide_enough.argmax())
    body, labelled = header + 1, labelled and not values[header, time]
    while body < first_full and (
        not values[body, value_columns].any() or (labelled and words[body, time])
    ):
        body += 1  # units, or other metadata
    return header, body


def _names(rows: np.ndarray, header: int) -> tuple[list[str], pd.MultiIndex | None]:
    """The header, joined with a row next to it if the two cross fields with series."""
    names, levels = rows[header].copy(), None
    for first in range(max(header - 1, 0), min(header + 1, len(rows) - 1)):
        upper, lower = (pd.Series(row).replace("", None) for row in rows[first : first + 2])
        repeats = lower.duplicated(keep=False) & lower.notna()
        both = pd.DataFrame({0: upper.mask(repeats, upper.ffill()), 1: lower}).dropna()  # if merged
        crossed = both[0].duplicated(keep=False) | repeats[both.index]
        pairs = both[crossed]
        if pairs[header - first].duplicated().any() and not pairs.duplicated().any():
            corners = [*both[~crossed].to_numpy().tolist(), [None, None]][0]
            levels = pd.MultiIndex.from_frame(pairs, names=corners)
            names = np.where(upper.isna(), rows[first + 1], rows[first])
            names[pairs.index] = pairs[0] + " " + pairs[1]
    at, *others = np.flatnonzero(rows[-1] != "")  # pandas names the index in a row of its own
    if not others and names_time(rows[-1, at]) and not names_time(names[at]):
        names[at] = rows[-1, at]
    return names.tolist(), levels


def too_many_cells(row: object) -> InputError:
    return InputError(
        f"Row {row} has more cells than the header has names. Put quotes around cells that "
        f"contain the separator, or name the last column. Are there several tables? {ANOTHER_TABLE}"
    )


def _refuse_overflow(table: Table) -> None:
    """Numbers to the right of the header mean that a stray separator has shifted the row."""
    last = next(reversed(table.columns))
    if last.startswith(UNNAMED) and (spilled := matches(table[last], VALUE)).any():
        raise too_many_cells(table.rows[spilled.argmax()])
