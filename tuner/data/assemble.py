"""Builds the panel's arrays from placed rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data import limits
from tuner.data.calendars import dated, with_regions
from tuner.data.covariates import Covariate, slices, static_labels, static_values, total_width
from tuner.data.earlier import Earlier
from tuner.data.labels import SERIES, Ids, series_keys
from tuner.data.partial import in_partial_ends
from tuner.data.rows import Cells, Rows
from tuner.data.schema import Schema
from tuner.data.scoring import read_benchmark, read_weight
from tuner.data.table import listing
from tuner.errors import InputError
from tuner.panel import Panel

NO_VALUE = "series with no target value"
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Assembled:
    panel: Panel  # its `series` and `groups` are left to fill in
    ids: Ids
    statics: Ids  # the categorical ones
    schema: Schema  # with the regions that these rows name
    last_rows: np.ndarray  # (S,) the column of each series' last row, with a value or not
    spill: np.ndarray | None  # known covariates beyond the panel's reach
    benchmark: np.ndarray | None


def assemble(
    rows: Rows, targets: dict[str, np.ndarray], schema: Schema, stored: Panel | None = None
) -> Assembled:
    """Lay the rows out, over what `stored` holds from before each series' first row."""
    owner = np.repeat(np.arange(rows.owners.count), len(targets))
    ids = {name: labels[owner] for name, labels in rows.owners.ids.items()}
    if len(schema.target) > 1:
        ids[SERIES] = pd.Index(list(targets) * rows.owners.count)
    observed, partial = has_target(targets), np.zeros(len(rows.steps), bool)
    if rows.options.aggregate == "sum" and rows.options.freq and observed.any():
        partial = in_partial_ends(rows, observed)
        observed &= ~partial
        targets = {name: np.where(partial, np.nan, values) for name, values in targets.items()}
    first_rows, last_rows = (steps[owner] for steps in _extents(rows, ~partial))
    span = given = _span(rows.steps, observed)
    earlier = None
    if stored is not None:
        earlier = Earlier.of(stored, schema.codes(series_keys(ids, len(owner)))[0], first_rows)
        span = _span(np.concatenate([earlier.observed_steps(), [*given[:1], *given[-1:]]]))
        if given and not _fits(len(owner), len(span), schema):
            earlier, span = None, given  # too long ago to matter
    if not span:
        raise InputError(f"The target {listing(targets)} has no values.")
    _enforce_limits(rows, len(owner), schema, span)

    length, reach = len(span), schema.reach
    spilled = int(np.clip(last_rows.max() + 1 - span.stop - reach, 0, schema.week))
    cells = Cells(rows, span.start, span.stop + reach + (spilled if schema.known else 0))
    y = np.stack([cells.fill(v)[:, :length] for v in targets.values()], axis=1).reshape(-1, length)
    arrays = {
        "y": y,
        "known": read_features(rows, cells, schema.known, owner, cells.present.shape[1]),
        "past": read_features(rows, cells, schema.past, owner, length),
    }
    if earlier is not None:
        for name, array in arrays.items():
            earlier.lay_under(name, array, span.start)
    if (empty := np.isnan(y).all(axis=1)).any():
        names = [" / ".join(key) for key in series_keys({n: v[empty] for n, v in ids.items()}, 0)]
        rows.table.note(f"Left out {len(names):,} {NO_VALUE}: {listing(names)}.")
        arrays, ids = ({name: v[~empty] for name, v in each.items()} for each in (arrays, ids))
        owner, last_rows = owner[~empty], last_rows[~empty]
    if schema.options.absent == "zero" and given:
        own = slice(given.start - span.start, given.stop - span.start)
        values = arrays["y"][:, own]
        values[~cells.present[owner, own] & np.isnan(values)] = 0

    schema, regions = with_regions(rows, schema)
    is_scored = not schema.series  # a job's own data, as opposed to newer history
    weight = read_weight(rows, cells, schema, length) if is_scored else None
    benchmark = read_benchmark(rows, cells, schema, length) if is_scored else None
    known, spill = np.split(arrays["known"], [length + reach], axis=1)
    unset = np.empty(0, np.int64)
    panel = Panel(
        y=arrays["y"],
        known=np.ascontiguousarray(known),
        past=arrays["past"],
        static=_static(rows, schema.static)[owner],
        calendar=unset,
        calendar_sizes=unset,
        series=unset,
        groups=unset,
        start=span.start,
        regions=None if regions is None else regions[owner],
        weight=None if weight is None else weight[owner],
    )
    worded = [c.name for c in schema.static if c.levels] + [schema.holiday_column]
    return Assembled(
        panel=dated(panel, schema),
        ids=ids,
        statics={name: static_labels(rows, name)[owner] for name in worded if name},
        schema=schema,
        last_rows=last_rows - span.start,
        spill=spill.copy() if spill.size else None,
        benchmark=None if benchmark is None else benchmark[owner],
    )


def has_target(targets: dict[str, np.ndarray]) -> np.ndarray:
    return np.logical_or.reduce([~np.isnan(values) for values in targets.values()])


def _span(steps: np.ndarray, counted: np.ndarray | bool = True) -> range:
    steps = steps.astype(np.int64, copy=False)
    first = int(steps.min(where=counted, initial=NEVER))
    return range(0) if first == NEVER else range(first, steps.max(where=counted, initial=first) + 1)


def _extents(rows: Rows, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step of each owner's first row, and of its last."""
    codes, steps = (v if counted.all() else v[counted] for v in (rows.owners.codes, rows.steps))
    firsts, lasts = (np.full(rows.owners.count, step) for step in (steps.max(), steps.min()))
    np.minimum.at(firsts, codes, steps)
    np.maximum.at(lasts, codes, steps)
    return firsts, lasts


def read_features(
    rows: Rows, cells: Cells, covariates: list[Covariate], owner: np.ndarray, length: int
) -> np.ndarray:
    features = np.empty((len(owner), length, total_width(covariates)), np.float32)
    for covariate, columns in slices(covariates):
        # Summing sales over a step does not mean summing their prices.
        is_point = rows.options.aggregate in ("first", "last")
        combine = None if is_point else "mean" if covariate.levels is None else "max"
        values = cells.fill(covariate.read(rows.table, rows.options), combine)
        features[..., columns] = covariate.expand(values[owner, :length])
    return features


def _static(rows: Rows, covariates: list[Covariate]) -> np.ndarray:
    features = np.empty((rows.owners.count, total_width(covariates)), np.float32)
    rule = "--static columns have one value per series. Use --known or --past."
    for covariate, columns in slices(covariates):
        gappy = covariate.model_copy(update={"blank_is_none": False})
        each = static_values(rows, covariate.name, gappy.read(rows.table, rows.options), rule)
        if covariate.blank_is_none:
            each[np.isnan(each)] = -1
        features[:, columns] = covariate.expand(each)
    return features


def _sizes(series: int, length: int, schema: Schema) -> tuple[int, int]:
    """The steps and the cells of a panel."""
    steps = length + schema.reach
    return steps, series * steps * (1 + total_width(schema.known) + total_width(schema.past))


def _fits(series: int, length: int, schema: Schema) -> bool:
    steps, cells = _sizes(series, length, schema)
    return steps <= limits.MAX_STEPS and cells <= limits.MAX_GRID_CELLS


def _enforce_limits(rows: Rows, series: int, schema: Schema, span: range) -> None:
    limits.enforce(series, limits.MAX_SERIES, "series", "Check --id and --target.")
    if not _fits(series, len(span), schema):
        steps, cells = _sizes(series, len(span), schema)
        fix = (
            f"{series:,} series run from {rows.time_at(span[0])} to {rows.time_at(span[-1])} in "
            f"steps of {schema.grid.freq}. Check those times, or resample with --freq and "
            "--aggregate."
        )
        limits.enforce(steps, limits.MAX_STEPS, "time steps", fix)
        limits.enforce(cells, limits.MAX_GRID_CELLS, "cells (series x steps x variables)", fix)
