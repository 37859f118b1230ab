"""The largest input that is read. Anything beyond is refused before it fills the memory."""

from pathlib import Path

from tuner.errors import InputError

MAX_TEXT_BYTES = 2**30  # of a CSV file or a workbook, after decompression
MAX_TABLE_CELLS = 500_000_000  # rows x columns of a file
MAX_GRID_CELLS = 250_000_000  # series x steps x (target and encoded covariates)
MAX_STEPS = 20_000_000
MAX_SERIES = 1_000_000
MAX_CATEGORIES = 10_000  # distinct values of one categorical covariate
ENCODED_CATEGORIES = 32  # the most frequent ones get a one-hot column each
TOO_LARGE = "Use Parquet for large tables, and keep only the rows and columns that you need."


def enforce(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {fix}")


def enforce_bytes(size: int, path: Path) -> None:
    enforce(size, MAX_TEXT_BYTES, f"bytes in {path.name}, unpacked", TOO_LARGE)


def enforce_cells(count: int, path: Path) -> None:
    enforce(count, MAX_TABLE_CELLS, f"cells in {path.name}", TOO_LARGE)
