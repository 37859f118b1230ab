"""Reads the two tables that a score takes: an earlier forecast, and the actual values."""

import re
from typing import Any

import numpy as np

from tuner.data import Dataset, limits, read_history
from tuner.data.formats.files import Source, load_table
from tuner.data.newer import place_rows
from tuner.data.numbers import read_numbers
from tuner.data.rows import Rows
from tuner.data.table import listing
from tuner.errors import InputError
from tuner.spec import DataOptions


def read_forecast(
    history: Dataset, source: Source
) -> tuple[Rows, np.ndarray, tuple[float, ...], np.ndarray]:
    """Its rows, each series' first step, its quantiles' levels and its (N, H, 1 + Q) values."""
    # It is our own table, whatever the marks and the steps of the job's data were.
    options = DataOptions(date_order=history.schema.options.date_order)
    settled = {name: value for name, value in history.schema.settled.items() if name != "decimal"}
    schema = history.schema.model_copy(update={"options": options, "settled": settled})
    table = load_table(source, options, newer=True)
    wanted = [*history.ids, schema.time_name, "forecast"]
    if not all(map(table.find, wanted)) or ("steps" in table.columns and "steps" not in wanted):
        raise InputError(
            f"The forecast has the columns {listing(table.columns, 20)}. It takes "
            f"{listing(wanted, 20)}, as `predict` writes them without --by and --over."
        )
    rows = place_rows(table, schema, list(history.ids))
    table, series = rows.table, rows.owners.codes
    named = (name for name in table.columns if re.fullmatch(r"q\d\d?(\.\d+)?", name))
    quantiles = {round(float(name[1:]) / 100, 6): name for name in named if name not in wanted}
    levels = tuple(sorted(quantiles))

    starts = np.full(rows.owners.count, rows.steps.max())
    np.minimum.at(starts, series, rows.steps)
    steps = rows.steps - starts[series]
    shape = (len(starts), int(steps.max()) + 1, 1 + len(levels))
    limits.enforce(
        int(np.prod(shape)), limits.MAX_GRID_CELLS, "cells", "Check the forecast's times."
    )
    is_repeat = np.ones(len(steps), bool)
    is_repeat[np.unique(series.astype(np.int64) * shape[1] + steps, return_index=True)[1]] = False
    if is_repeat.any():
        problem = "comes twice for one series. Score one forecast at a time."
        raise table.refuse(schema.time_name, is_repeat, problem)
    values = np.full(shape, np.nan)
    for position, name in enumerate(["forecast", *map(quantiles.__getitem__, levels)]):
        numbers = read_numbers(table, name, options)
        if (blank := np.isnan(numbers)).any():
            raise table.refuse(name, blank, "is no forecast. Fill it in or remove the row.")
        values[series, steps, position] = numbers
    return rows, starts, levels, values


def read_actuals(history: Dataset, source: Source) -> Dataset:
    """They need no covariates."""
    bare: dict[str, Any] = {
        "known": [],
        "past": [],
        "static": [],
        "holidays": (),
        "holiday_column": None,
    }
    options = history.schema.options.model_copy(update={"holidays": None})
    return read_history(history.schema.model_copy(update=bare | {"options": options}), source)


def values_at(actual: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Row -1 is a series that the actuals lack."""
    absent = 0 if actual.schema.options.absent == "zero" else np.nan
    within = columns.clip(0, actual.panel.length - 1)
    y = np.where(rows[:, None] < 0, absent, actual.panel.y[rows[:, None], within])
    return np.where(within == columns, y, np.nan)
