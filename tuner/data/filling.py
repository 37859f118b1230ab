"""Fills known covariates that are blank mainly where the target is zero.

A price that exists only on days with a sale gives those days away. So would one carried forward,
as it could change only on such days.
"""

from dataclasses import replace

import numpy as np

from tuner.data.covariates import slices
from tuner.data.imputing import impute
from tuner.data.schema import Schema
from tuner.data.table import listing
from tuner.panel import Panel

FEWEST_BLANKS = 3
FEWEST_AGREEMENTS = 10


def with_leaks_marked(panel: Panel, schema: Schema) -> Schema:
    """The schema, with `filled` set on each known covariate whose blanks point to a zero."""
    known = [
        covariate.model_copy(update={"filled": _leaks(panel, columns.start, schema)})
        for covariate, columns in slices(schema.known)
    ]
    return schema.model_copy(update={"known": known})


def filled(panel: Panel, schema: Schema) -> Panel:
    """With the marked covariates filled up to the last step. The future is left to the user."""
    marked = [
        (covariate, columns) for covariate, columns in slices(schema.known) if covariate.filled
    ]
    if not marked:
        return panel
    known, rng = panel.known.copy(), np.random.default_rng(0)
    statics = [c.collapse(panel.static[:, columns]) for c, columns in slices(schema.static)]
    labels = [np.zeros(len(known)), *panel.groups.T, *statics]
    groupings = sorted((np.unique(each, return_inverse=True)[1] for each in labels), key=np.max)
    for covariate, columns in marked:
        values = covariate.collapse(known[:, : panel.length, columns])
        if not np.isnan(values).any():
            continue
        values, rows = _shared(values, groupings)
        for field in panel.calendar[: panel.length].T:
            if (implied := _agreed(values, np.zeros(len(values), int), field)) is not None:
                values = np.where(np.isnan(values), implied[:, field], values)
        values = impute(values, rng, numeric=covariate.levels is None)
        known[:, : panel.length, columns] = covariate.expand(values[rows])
    return replace(panel, known=known)


def describe_filling(schema: Schema) -> list[str]:
    if not (names := [covariate.name for covariate in schema.known if covariate.filled]):
        return []
    return [
        f"Blanks in {listing(names)} would tell a model where the target is zero, so they are "
        "filled from the values around them. To learn what makes a zero likelier, give the values "
        "for those steps too."
    ]


def _leaks(panel: Panel, feature: int, schema: Schema) -> bool:
    given = ~np.isnan(panel.known[:, : panel.length, feature])
    counted = ~np.isnan(panel.y)
    if schema.options.absent != "zero":  # no price before a launch is a fact known in advance
        counted &= np.logical_or.accumulate(given, axis=1)
        counted &= np.logical_or.accumulate(given[:, ::-1], axis=1)[:, ::-1]
    at_zero, elsewhere = ~given[counted & (panel.y == 0)], ~given[counted & (panel.y != 0)]
    if at_zero.sum() < FEWEST_BLANKS or not len(elsewhere):
        return False
    return bool(
        at_zero.mean() > elsewhere.mean() + 0.5 * min(elsewhere.mean(), 1 - elsewhere.mean())
    )


def _shared(values: np.ndarray, groupings: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One row per group of series that agree at all times, and each series' row."""
    for groups in groupings:
        is_coarser = groups.max() + 1 < len(groups)
        if (
            is_coarser
            and (table := _agreed(values, groups, np.arange(values.shape[1]))) is not None
        ):
            return table, groups
    return values, np.arange(len(values))


def _agreed(values: np.ndarray, of_row: np.ndarray, of_column: np.ndarray) -> np.ndarray | None:
    """The one value of each (row group, column group), if the data show that there is just one."""
    row, column = np.nonzero(~np.isnan(values))
    shape = (int(of_row.max()) + 1, int(of_column.max()) + 1)
    keys, given = of_row[row] * shape[1] + of_column[column], values[row, column]
    table = np.full(shape[0] * shape[1], np.nan, values.dtype)
    table[keys] = given
    if not len(given) or (table[keys] != given).any():
        return None
    # Agreeing on the usual value, such as a flag's 0, shows nothing.
    repeats = np.bincount(keys, minlength=len(table)) - 1
    telling = repeats[(repeats > 0) & (table != np.median(given))].sum()
    return table.reshape(shape) if telling >= FEWEST_AGREEMENTS else None
