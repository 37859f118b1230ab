"""A table as JSON: a list with an object per row."""

from typing import Any

import numpy as np
import pandas as pd
import pydantic_core


def json_rows(frame: pd.DataFrame) -> bytes:
    """pandas' own would round small numbers, turn zoned times to UTC, and fail on periods."""
    columns = [_plain(column) for _, column in frame.items()]
    names = list(frame.columns)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    return pydantic_core.to_json(rows, inf_nan_mode="null")


def _plain(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "f" and not column.hasnans:
        return column.tolist()
    codes, distinct = column.factorize()  # few, beside the rows; a missing value's code is -1
    values = [*map(_plain_value, distinct.tolist()), None]
    return np.array(values, object)[codes].tolist()


def _plain_value(value: object) -> object:
    if isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
