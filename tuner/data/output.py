"""Writes tables that are safe to open in a spreadsheet."""

import uuid
from pathlib import Path
from typing import TextIO

import pandas as pd

from tuner.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Text that
# already has such apostrophes gets one more, so that reading can always take one off.
FORMULA = r"'*\s*[=+\-@]"


def write_table(frame: pd.DataFrame, target: str | Path | TextIO) -> None:
    """Write Parquet or CSV, by the path's suffix. A path never holds a partial file."""
    if not isinstance(target, str | Path):
        _escaped(frame).to_csv(target, index=False, lineterminator="\n")
        return
    path = Path(target).expanduser()
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if path.suffix.lower().startswith((".xls", ".ods")):
        raise InputError(f"Cannot write {path.name}: name a .csv or .parquet file.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    draft = path.absolute().with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            frame.to_parquet(draft, index=False)
        else:
            separator = "\t" if ".tsv" in suffixes else ","
            _escaped(frame).to_csv(draft, index=False, sep=separator, lineterminator="\n")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()


def unescape_formulas(texts: pd.Series) -> pd.Series:
    if not texts.str.startswith("'").any():
        return texts
    return texts.str.replace(f"^'({FORMULA})", r"\1", regex=True)


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    def escape(cells: pd.Series) -> pd.Series:
        if cells.dtype.kind not in "OU":
            return cells
        return cells.astype("string[pyarrow]").str.replace(f"^({FORMULA})", r"'\1", regex=True)

    header = escape(pd.Series(frame.columns, dtype=object))
    return pd.DataFrame(dict(zip(header, (escape(c) for _, c in frame.items()), strict=True)))
