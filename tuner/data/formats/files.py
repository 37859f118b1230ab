"""Loads a DataFrame, or a text, Parquet or workbook file, as a Table."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # or Arrow reads periods as plain integers
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from tuner.data import limits
from tuner.data.formats.delimited import read_delimited, read_text
from tuner.data.formats.frames import as_pandas
from tuner.data.formats.output import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from tuner.data.formats.records import JSON_START, read_records
from tuner.data.formats.workbooks import read_workbook
from tuner.data.table import UNNAMED, Table
from tuner.errors import InputError
from tuner.spec import DataOptions

Source: TypeAlias = pd.DataFrame | str | Path

DAMAGED = "it is damaged, locked, or not the kind of file that its suffix says. Save it again."
BROKEN_FILE = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def load_table(source: Source, options: DataOptions, *, newer: bool = False) -> Table:
    """A `newer` file than the options, such as a template of ours, may have turned Unicode."""
    return replace(_load(as_pandas(source), options, newer), newer=newer)


def _load(source: Source, options: DataOptions, newer: bool) -> Table:
    if isinstance(source, pd.Series):
        source = source.to_frame("y" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, first_row=0)
    if not isinstance(source, str | Path):
        kind = type(source).__name__
        raise InputError(f"Data must be a path or a pandas, polars or Arrow table, not {kind}.")
    if "://" in str(source):
        raise InputError(f"{source} is a URL. Download it first: only local files are read.")
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return _from_arrow(read_folder(path))
        if not path.is_file():
            raise InputError(f"There is no file {source}.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _from_parquet(path)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return read_workbook(path, options)
        text, notes = read_text(path, options, newer)
        is_json = re.match(JSON_START, text)
        table = (
            _from_frame(read_records(text), 1) if is_json else read_delimited(text, path, options)
        )
        return replace(table, notes=table.notes + notes)
    except PermissionError:
        raise InputError(f"Cannot read {path.name}: you have no permission to.") from None
    except BROKEN_FILE:
        raise InputError(f"Cannot read {path.name}: {DAMAGED}") from None


def read_folder(folder: Path) -> pa.Table:
    """All Parquet files below a folder, with a column for each `name=value` in their paths."""
    import pyarrow.dataset as ds

    found = (path for path in folder.rglob("*") if path.suffix.lower() in PARQUET_SUFFIXES)
    inner = sorted(f"/{path.relative_to(folder).as_posix()}" for path in found)
    if not (files := [f"{folder}{path}" for path in inner if not re.search("/[._]", path)]):
        raise InputError(f"{folder} is a folder without Parquet files. Name a file in it.")
    pairs = re.findall(r"/([^/=]+)=([^/]*)(?=/)", "\n".join(inner))
    texts = {name for name, value in pairs if not re.fullmatch(r"0|[1-9]\d{0,17}", value)}  # or 007
    kinds = {name: pa.string() if name in texts else pa.int64() for name, _ in pairs}
    labels = pa.schema({name: pa.dictionary(pa.int32(), kind) for name, kind in kinds.items()})
    try:
        keys = ds.partitioning(labels, flavor="hive", dictionaries="infer")
        parts = ds.dataset(files, partitioning=keys, partition_base_dir=str(folder))
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        limits.enforce_cells(parts.count_rows() * len(schema), folder)
        return parts.replace_schema(schema).to_table()
    except BROKEN_FILE:
        problem = "one of its files is damaged, or gives a column another type than the rest."
        raise InputError(f"Cannot read {folder.name}: {problem}") from None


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
    table = Table.of(named, range(first_row, first_row + len(frame)))
    if frame.columns.nlevels != 2:
        return table
    pairs = frame.columns.map(lambda pair: tuple(map(str, pair)))
    return replace(table, levels=pairs[[all(pair) for pair in pairs]])


def _flat(column: pd.Series) -> pd.Series:
    """Lists and mappings in cells count as text."""
    nested = column.dtype == object and not isinstance(column.iloc[0], Hashable)
    return column.map(str) if nested else column


def _column_name(label: Any) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _from_parquet(path: Path) -> Table:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        limits.enforce_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        return _from_arrow(file.read(use_threads=False))


def _from_arrow(columns: pa.Table) -> Table:
    pa.default_memory_pool().release_unused()
    frame = columns.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    pa.default_memory_pool().release_unused()
    return _from_frame(frame, first_row=1)
