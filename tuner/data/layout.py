"""Decides which column is what."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from tuner.data.formats.header import VALUE
from tuner.data.labels import read_owners
from tuner.data.numbers import ANY_NUMBER, holds_numbers
from tuner.data.table import UNNAMED, Table, as_text, listing, matches, name_key
from tuner.data.time.dates import MONTH_NAME, WrittenTimes, split_years
from tuner.data.time.split_times import PERIOD_WORDS, named_parts
from tuner.data.time.times import Stamps, names_time
from tuner.errors import InputError
from tuner.spec import DataOptions

ROLES = ("time", "target", "id", "known", "past", "static")
COMPACT_DATE = r"(?:1[7-9]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:\d\d){0,3}"
MAX_ID_CANDIDATES = 6
EVERY_COLUMN = ["*"]


def named_columns(table: Table, options: DataOptions) -> dict[str, list[str]]:
    """Per role, the columns that the user named, in the table's spelling."""
    roles = {role: resolve_names(table, getattr(options, role), role) for role in ROLES}
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name in taken and {taken[name], role} not in ({"id", "static"}, {"time", "known"}):
                raise InputError(f"Column {name!r} is named twice: --{taken[name]} and --{role}.")
            taken[name] = role
    return roles


def infer_time(table: Table, free: list[str]) -> list[str]:
    if (usual := table.find("ds")) in free:
        return [str(usual)]
    dates = [name for name in free if holds_dates(table.columns[name])]
    parts = named_parts(free)
    if len(dates) == 1:
        clocks = [name for name in free if name not in dates and _holds_clock(table.columns[name])]
        hours = [parts[part] for part in ("hour", "minute") if part in parts]
        hours = hours or [name for name in free if _divides_days(table, name, dates[0])][:1]
        timed = re.search(r"[1-9]\d?:\d\d|:\d?[1-9]", " ".join(_first_texts(table[dates[0]])))
        found = dates if timed else dates + (clocks[:1] or hours)
    elif not dates and "year" in parts:
        coarser = ("quarter", "week") if "month" in parts else ()
        found = [name for part, name in parts.items() if part not in coarser]
    else:
        named = [name for name in free if names_time(name)]
        years = [name for name in free[:1] if len(table.columns) == 2 and holds_years(table[name])]
        candidates = dates or years or [n for n in free if _holds_split_years(table[n])] or named
        if len(candidates) != 1:
            raise InputError(
                "Cannot tell which column holds the time. Name it with --time: "
                f"{listing(candidates or free, 20)}."
            )
        found = candidates
    if len(found) == 1 and holds_years(table[found[0]]):  # or each month would pass for a series
        found += [name for name in free if _holds_months(table[name])][:1]
    if re.fullmatch(VALUE, found[0]):
        raise InputError(f"The first row holds data ({found[0]!r}). Add a row of column names.")
    return found


def infer_target(table: Table, free: list[str], options: DataOptions) -> list[str]:
    if not options.target and (usual := table.find("y")) in free:
        return [str(usual)]
    free = [name for name in free if not name.startswith(UNNAMED) and name_key(name) != "uniqueid"]
    numeric = [name for name in free if holds_numbers(table[name], options)]
    if options.target == EVERY_COLUMN and numeric:
        return numeric
    if len(numeric or free) != 1:
        raise InputError(
            "Cannot tell which column to forecast. Name one with --target; or several, or '*', if "
            f"each is a series of its own: {listing(numeric or table.columns, 20)}."
        )
    return numeric or free


def infer_id(table: Table, free: list[str], stamps: Stamps, options: DataOptions) -> list[str]:
    """The one smallest set of columns that tells apart the rows of each time, if there is one."""
    if (usual := table.find("unique_id")) in free:
        return [str(usual)]
    if options.aggregate and not options.freq:
        return []
    if len(table) < 1.2 * len(stamps.values):
        return _id_of_stretches(table, free, stamps)
    labels = {n: table[n].drop_duplicates() for n in free if table[n].dtype.kind not in "fmM"}
    candidates = [name for name in labels if _could_be_id(labels[name], len(table))]
    full = [name for name in candidates if (as_text(labels[name]) != "").all()]
    if ids := _smallest_id(table, full, stamps):
        return ids
    return _smallest_id(table, candidates, stamps) if full and full != candidates else []


def _id_of_stretches(table: Table, free: list[str], stamps: Stamps) -> list[str]:
    """A column of names, such as sites, that changes only across the long pauses in the times."""
    names = [n for n in free if _share(_first_texts(table[n])[:1], r"\D+\d{0,3}")]
    if not names or len(table) < 4:
        return []
    times = stamps.values.to_numpy(np.int64)[stamps.codes]
    order = np.argsort(times, kind="stable")
    pauses = np.diff(times[order])
    for name in names:
        codes, labels = pd.factorize(table[name])
        moves = np.diff(codes[order]) != 0
        if (
            0 < moves.sum() == len(labels) - 1 < len(table) / 3
            and pauses[moves].min() > 10 * pauses[~moves].max()
        ):
            return [name]
    return []


def _smallest_id(table: Table, candidates: list[str], stamps: Stamps) -> list[str]:
    if len(candidates) > MAX_ID_CANDIDATES:
        return []
    for size in range(1, len(candidates) + 1):
        choices = [
            list(names)
            for names in combinations(candidates, size)
            if _tells_rows_apart(table, list(names), stamps)
        ]
        if len(choices) > 1:
            ways = " or ".join(f"--id {','.join(names)}" for names in choices[:4])
            raise InputError(f"Times repeat, so there are several series. Pass {ways}.")
        if choices:
            return choices[0]
    return []


def resolve_names(table: Table, names: list[str], role: str) -> list[str]:
    """A list is split at commas, but a column's own name may contain some."""
    if role == "target" and names == EVERY_COLUMN:
        return []
    if len(names) > 1 and not table.find(names[0]):
        for joined in (",".join(names), ", ".join(names)):
            if found := table.find(joined):
                return [found]
    return [table.require(name, role) for name in names]


def holds_dates(column: pd.Series) -> bool:
    """Judged by most of the first cells, so that a bad one is later reported as such."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    texts = _first_texts(column)
    if not _share(texts, VALUE):
        return False
    if _share(texts, ANY_NUMBER):
        return _share(texts, COMPACT_DATE) > 0.5
    readings = WrittenTimes(as_text(pd.Series(texts))).readings
    return any(times.notna().mean() > 0.5 for times in readings.values())


def holds_years(column: pd.Series) -> bool:
    plain = _share(_first_texts(column)[:3], r"(?:1[7-9]|20)\d\d(?:\.\d\d?)?") > 0.6
    return plain or _holds_split_years(column)


def _holds_split_years(column: pd.Series) -> bool:
    texts = [text for text in _first_texts(column) if re.fullmatch(VALUE, text)]
    return bool(texts and split_years(pd.Series(texts)))


def _holds_months(column: pd.Series) -> bool:
    """Or quarters, by name."""
    return _share(_first_texts(column), f"(?i){MONTH_NAME}|q[1-4]") == 1 and column.nunique() > 3


def _divides_days(table: Table, name: str, date: str) -> bool:
    if not re.search(PERIOD_WORDS, name) or _share(_first_texts(table[name]), r"\d+") < 1:
        return False
    dates, numbers = (table[column].array[:10_000].tolist() for column in (date, name))
    return len(set(zip(dates, numbers, strict=True))) > 1.5 * len(set(dates))


def _holds_clock(column: pd.Series) -> bool:
    return _share(_first_texts(column), r"(?:0 days )?\d\d?(?::\d\d|\.\d\d\.\d\d).{0,14}") == 1


def _first_texts(column: pd.Series) -> list[str]:
    """Plain strings: over thousands of columns, pandas' cost per call would dominate."""
    cells = column.array[:30]
    return [text for cell in cells[~cells.isna()].tolist() if (text := str(cell).strip())]


def _share(texts: list[str], pattern: str) -> float:
    return sum(map(bool, map(re.compile(pattern).fullmatch, texts))) / max(len(texts), 1)


def _could_be_id(labels: pd.Series, rows: int) -> bool:
    return 1 < len(labels) <= rows / 2 and not matches(as_text(labels), r"-?\d*[.,]\d+").any()


def _tells_rows_apart(table: Table, names: list[str], stamps: Stamps) -> bool:
    """Allows a few duplicates, which are then reported as duplicates."""
    try:
        owners = read_owners(table, names)
    except InputError:  # blanks leave a row without a name
        return False
    cells = owners.codes.astype(np.int64) * len(stamps.values) + stamps.codes
    return owners.count <= len(table) / 2 and len(pd.unique(cells)) > 0.99 * len(table)
