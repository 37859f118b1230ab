"""Writes tables that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle

from tuner.data.table import TEXT
from tuner.errors import InputError
from tuner.system.files import replacing

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BLOCK = 2**16  # rows joined at once
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Text that
# already has such apostrophes gets one more, so that reading can always take one off.
FORMULA = r"'*\s*[=+\-@]"


def write_table(frame: pd.DataFrame, target: str | Path | TextIO) -> None:
    """Write Parquet or CSV, by the path's suffix. A path never holds a partial file."""
    if not isinstance(target, str | Path):
        _write_text(frame, target, ",")
        return
    path = Path(target).expanduser()
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: name a .csv or .parquet file.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file.")
        with replacing(path) as draft:
            if path.suffix.lower() in PARQUET_SUFFIXES:
                frame.to_parquet(draft, index=False)
            else:
                _write_text(frame, draft, "\t" if ".tsv" in map(str.lower, path.suffixes) else ",")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}") from None


def unescape_formulas(texts: pd.Series) -> pd.Series:
    if not pc.any(pc.starts_with(pa.array(texts.array), "'")).as_py():
        return texts
    return texts.str.replace(f"^'({FORMULA})", r"\1", regex=True)


def _write_text(frame: pd.DataFrame, target: Path | TextIO, separator: str) -> None:
    """The text of `to_csv`, several times faster. Arrow's own writer would quote every name."""
    columns = [_cells(column, separator) for _, column in frame.items()]
    header = _cells(pd.Series(frame.columns, dtype=object), separator).to_pylist()
    with get_handle(target, "w", encoding="utf-8", compression="infer") as opened:
        opened.handle.write(separator.join(header) + "\n")
        for at in range(0, len(frame), BLOCK):
            block = (cells[at : at + BLOCK] for cells in columns)
            lines = pc.binary_join_element_wise(*block, separator, null_handling="replace")
            opened.handle.write("\n".join(lines.to_pylist()) + "\n")


def _cells(column: pd.Series, separator: str) -> pa.Array:
    if column.dtype not in (np.float32, np.float64):
        return _spelled(column, separator)
    numbers = column.to_numpy()
    texts = pa.array(numbers, from_pandas=True).cast(pa.string())
    # Arrow drops the ".0" of whole numbers, and turns to exponents at other sizes.
    size = np.abs(numbers)
    differs = (size == np.floor(size)) | (size <= 1e-4) | (size >= 1e6)
    rest = column[differs] + 0.0  # makes -0.0 plain, or every zero might take its spelling
    return pc.replace_with_mask(texts, differs, _spelled(rest, separator))


def _spelled(column: pd.Series, separator: str) -> pa.Array:
    """Each distinct value as pandas writes it; null for a blank."""
    codes, distinct = pd.factorize(column.astype(TEXT) if column.dtype == object else column)
    texts = pd.Series(distinct).astype(TEXT)
    if column.dtype.kind in "OU":
        texts = texts.str.replace(f"^({FORMULA})", r"'\1", regex=True)
        quoted = '"' + texts.str.replace('"', '""') + '"'
        texts = texts.mask(texts.str.contains(f'["\r\n{separator}]'), quoted)
    return pa.array(texts.tolist(), pa.string()).take(pa.array(codes, mask=codes < 0))
