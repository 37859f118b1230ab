"""Loads a DataFrame, or a CSV, Parquet or workbook file, as a Table."""

import lzma
import zipfile
import zlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from tuner.data import limits
from tuner.data.formats.delimited import read_delimited
from tuner.data.formats.output import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from tuner.data.formats.workbooks import read_workbook
from tuner.data.table import UNNAMED, Table
from tuner.errors import InputError
from tuner.spec import DataOptions

Source: TypeAlias = pd.DataFrame | str | Path

BROKEN_FILE = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    pd.errors.ParserError,
    CalamineError,
)


def load_table(source: Source, options: DataOptions, *, newer: bool = False) -> Table:
    """A `newer` file than the options, such as a template of ours, may have turned Unicode."""
    if isinstance(source, pd.Series):
        source = source.to_frame("y" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, first_row=0)
    if not isinstance(source, str | Path):
        raise InputError(f"Data must be a pandas DataFrame or a path, not {type(source).__name__}.")
    if "://" in str(source):
        raise InputError(f"{source} is a URL. Download it first: only local files are read.")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(f"There is no file {source}.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _from_parquet(path)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return read_workbook(path, options)
        return read_delimited(path, options, newer)
    except BROKEN_FILE as error:
        raise InputError(f"Cannot read {path.name}: {str(error).strip()}") from None


def _from_frame(frame: pd.DataFrame, first_row: int) -> Table:
    if not len(frame):
        raise InputError("The table has no rows of data.")
    named = [(_column_name(label), _flat(column)) for label, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is None and values.dtype.kind not in "iu":
            is_time = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
            label = "ds" if is_time else f"{UNNAMED}{level}"
        if label is not None and label not in frame.columns:
            named.append((_column_name(label), pd.Series(values)))
    return Table.of(named, range(first_row, first_row + len(frame)))


def _flat(column: pd.Series) -> pd.Series:
    """Lists and mappings in cells count as text."""
    nested = column.dtype == object and not isinstance(column.iloc[0], Hashable)
    return column.map(str) if nested else column


def _column_name(label: Any) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _from_parquet(path: Path) -> Table:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        limits.enforce_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        columns = file.read(use_threads=False)
    pa.default_memory_pool().release_unused()
    frame = columns.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    pa.default_memory_pool().release_unused()
    return _from_frame(frame, first_row=1)
