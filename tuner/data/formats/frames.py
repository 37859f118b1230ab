"""Lets polars and Arrow tables in wherever pandas ones go."""

import os
from typing import Any

import pandas as pd


def as_pandas(source: Any) -> Any:
    """Another library's table or column as a pandas one. Anything else comes back as it is."""
    if source is None or isinstance(source, pd.DataFrame | pd.Series | str | os.PathLike):
        return source
    import narwhals

    wrapped = narwhals.from_native(source, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    is_table = isinstance(wrapped, narwhals.DataFrame | narwhals.Series)
    return wrapped.to_pandas() if is_table else source
