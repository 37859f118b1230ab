"""Reads the columns that only scores use: each value's weight, and the user's own forecast."""

import numpy as np
import pandas as pd

from tuner.data.numbers import read_numbers
from tuner.data.rows import Cells, Rows
from tuner.data.schema import Schema
from tuner.errors import InputError

HEAVIEST = 1e30  # leaves room for sums in single precision


def read_weight(rows: Rows, cells: Cells, schema: Schema, length: int) -> np.ndarray | None:
    """(owners, length). A gap takes the series' weight before it, or else the one after it."""
    if not schema.options.weight:
        return None
    name = rows.table.require(schema.options.weight, "weight")
    if name in schema.target:
        raise InputError(
            f"--weight names the target, {name!r}, which would reward forecasts that are too "
            "high. Name another column, or use --metric wape, where large series count for more."
        )
    values = read_numbers(rows.table, name, schema.options)
    if (bad := (values < 0) | (values > HEAVIEST)).any():
        problem = f"is no weight. --weight takes numbers from 0 to {HEAVIEST:g}."
        raise rows.table.refuse(name, bad, problem)
    given = cells.fill(values, "mean")[:, :length]
    if not (given > 0).any():
        raise InputError(f"Column {name!r} (--weight) has no value above zero. Name another.")
    weight = pd.DataFrame(given.T, dtype=np.float32).ffill().bfill().to_numpy().T.copy()
    if (lacking := np.isnan(weight[:, 0])).any():
        weight[lacking] = typical = np.median(weight[~lacking].mean(axis=1))
        rows.table.note(
            f"{lacking.sum():,} series have no value of {name!r}, and get the median weight, "
            f"{typical:g}."
        )
    return weight


def read_benchmark(rows: Rows, cells: Cells, schema: Schema, length: int) -> np.ndarray | None:
    """(owners, length), combined over rows as the target is."""
    if not schema.options.benchmark:
        return None
    name = rows.table.require(schema.options.benchmark, "benchmark")
    inputs = {role: [c.name for c in getattr(schema, role)] for role in ("known", "past", "static")}
    roles = inputs | {"time": schema.time, "target": schema.target, "id": schema.id}
    for role, names in roles.items():
        if name in names:
            raise InputError(
                f"Column {name!r} is named twice: --benchmark and --{role}. A forecast to compare "
                "with cannot be an input too. Leave one out."
            )
    if len(schema.target) > 1:
        raise InputError(
            f"--benchmark names one column, {name!r}, but there are {len(schema.target)} targets. "
            "Forecast one target, or give each series its own rows and name them with --id."
        )
    benchmark = cells.fill(read_numbers(rows.table, name, schema.options))[:, :length]
    if np.isnan(benchmark).all():
        raise InputError(f"Column {name!r} (--benchmark) has no value where the target has one.")
    return benchmark
