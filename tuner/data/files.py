"""Loads a DataFrame, or a CSV, Parquet or workbook file, as a Table."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from tuner.data import limits
from tuner.data.header import TOP_ROWS, find_table
from tuner.data.labels import label_text
from tuner.data.output import PARQUET_SUFFIXES
from tuner.data.table import UNNAMED, Table, listing, name_key
from tuner.errors import InputError
from tuner.spec import DataOptions

Source: TypeAlias = pd.DataFrame | str | Path

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = "\t;|,"  # in order of preference: commas also occur inside numbers
# A table has too few words to judge by: scoring them takes valid UTF-8 and "São Paulo" in
# Windows-1252 for East Asian text. With one byte to score, the first encoding that decodes wins.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
DECODING: dict[str, Any] = {
    "steps": 1,
    "chunk_size": 1,
    "threshold": float("inf"),
    "preemptive_behaviour": False,
}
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
TOO_LARGE = "Use Parquet for large tables, and keep only the rows and columns that you need."


def load_table(source: Source, options: DataOptions) -> Table:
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
            return _from_workbook(path, options)
        return _from_text(path, options)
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
        _enforce_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        columns = file.read(use_threads=False)
    pa.default_memory_pool().release_unused()
    frame = columns.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    pa.default_memory_pool().release_unused()
    return _from_frame(frame, first_row=1)


def _from_workbook(path: Path, options: DataOptions) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _enforce_size(sum(member.file_size for member in archive.infolist()), path)
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        wanted = [n for n in names if not options.sheet or name_key(n) == name_key(options.sheet)]
        merges = path.suffix.lower() != ".ods"
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted)
        sheet = next((sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1), None)
        if sheet is None:
            where = f"a sheet {options.sheet!r} (--sheet)" if options.sheet else "any sheet"
            raise InputError(f"Found no table in {where}. The sheets are {listing(names, 20)}.")
        _enforce_cells((sheet.total_height + 1) * (sheet.total_width + 1), path)
        rows = sheet.to_python(skip_empty_area=False)
        for (top, column), (bottom, _) in (sheet.merged_cell_ranges if merges else None) or []:
            for row in rows[top + 1 : bottom + 1]:  # a merged label stands for each of its rows
                row[column : column + 1] = rows[top][column : column + 1]
    table = find_table(pd.DataFrame([list(map(_cell_text, row)) for row in rows]), options)
    if len(wanted) > 1:
        table.note(f"Read sheet {sheet.name!r} of {listing(names)}; --sheet picks another.")
    return table


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        # Workbooks hold times as fractions of a day, and filling a column down makes them drift.
        cell = (cell + datetime.timedelta(seconds=0.5)).replace(microsecond=0)
    return label_text(cell)


def _from_text(path: Path, options: DataOptions) -> Table:
    encodings = [options.encoding] if options.encoding else ENCODINGS
    content = _read_bytes(path)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=encodings, **DECODING).best()
    if decoded is None:
        raise InputError(
            f"{path.name} is not text in {listing(encodings)}. Pass --encoding or save as UTF-8."
        )
    # Excel's separator line and Markdown's fences turn blank, which keeps the row numbers.
    text = re.sub(r"\A(?:sep=.|```\w*)(?=[\r\n])", "", str(decoded), count=1)
    separator, width = _separator_and_width(text)
    _enforce_cells(max(text.count("\n"), text.count("\r")) * width, path)
    chunks = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(width),
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=500_000,
    )
    table = find_table(pd.concat(chunks), options)
    if not decoded.encoding.startswith("utf"):
        table.note(f"Decoded the file as {decoded.encoding}; if names look wrong, see --encoding.")
    return replace(table, separator=separator)


def _read_bytes(path: Path) -> bytes:
    openers: dict[str, Callable[[Path, str], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": lambda path, _: pa.input_stream(path, compression="zstd"),
        ".zip": lambda path, _: _only_member(path),
    }
    _enforce_size(path.stat().st_size, path)
    content = io.BytesIO()
    with openers.get(path.suffix.lower(), Path.open)(path, "rb") as stream:
        while block := stream.read(2**24):
            content.write(block)
            _enforce_size(content.tell(), path)
    if not content.tell():
        raise InputError("The file is empty.")
    return content.getvalue()


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path.name} must hold exactly one file; it has {len(names)}.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # encrypted, or an unsupported method
            raise zipfile.BadZipFile(error) from None


def _enforce_size(size: int, path: Path) -> None:
    limits.enforce(size, limits.MAX_TEXT_BYTES, f"bytes in {path.name}, unpacked", TOO_LARGE)


def _enforce_cells(count: int, path: Path) -> None:
    limits.enforce(count, limits.MAX_TABLE_CELLS, f"cells in {path.name}", TOO_LARGE)


def _separator_and_width(text: str) -> tuple[str, int]:
    """The separator that splits the longest run of lines, header included, and most evenly."""
    lines = list(islice(filter(str.strip, io.StringIO(text[: 2**22], newline="")), TOP_ROWS))
    widths = {mark: _widths(lines, mark) for mark in (*SEPARATORS, " ")}

    def merit(mark: str) -> tuple[int, int]:
        runs = [list(run) for split, run in groupby(widths[mark], key=lambda n: n > 1) if split]
        longest = max(runs, key=len, default=[])
        return len(longest), max(Counter(longest).values(), default=0)

    best = max(SEPARATORS, key=merit)
    if not merit(best)[0]:
        best = " "
    return best, max(widths[best], default=1) + 1  # room for a trailing separator further down


def _widths(lines: list[str], separator: str) -> list[int]:
    try:
        return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except csv.Error:  # without the right separator, a long line is one oversized cell
        return []
