"""Builds the panel's arrays from placed rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.data import limits
from tuner.data.calendars import dated, with_regions
from tuner.data.covariates import Covariate, slices, static_values, total_width
from tuner.data.labels import SERIES, Ids, positions, series_keys
from tuner.data.partial import in_partial_ends
from tuner.data.rows import Cells, Rows
from tuner.data.schema import Schema
from tuner.data.scoring import read_benchmark, read_weight
from tuner.data.table import listing
from tuner.errors import InputError
from tuner.panel import Panel


@dataclass(frozen=True)
class Assembled:
    panel: Panel  # its `series` and `groups` are left to fill in
    ids: Ids
    schema: Schema  # with the regions that these rows name
    benchmark: np.ndarray | None


def assemble(
    rows: Rows, targets: dict[str, np.ndarray], schema: Schema, *, scored: bool
) -> Assembled:
    """Only data that will be `scored` need their weight and benchmark columns."""
    observed = has_target(targets)
    if rows.options.aggregate == "sum" and rows.options.freq:
        observed = observed & ~in_partial_ends(rows, observed)
    first = int(rows.steps.min(where=observed, initial=np.iinfo(np.int64).max))
    length = int(rows.steps.max(where=observed, initial=first)) + 1 - first
    _enforce_limits(rows, len(targets), schema, first, length)
    cells = Cells(rows, first, first + length + schema.reach)
    y = np.stack([cells.fill(v)[:, :length] for v in targets.values()], axis=1).reshape(-1, length)
    owner = np.repeat(np.arange(rows.owners.count), len(targets))
    ids = {name: labels[owner] for name, labels in rows.owners.ids.items()}
    if len(schema.target) > 1:
        ids[SERIES] = pd.Index(list(targets) * rows.owners.count)
    empty = np.isnan(y).all(axis=1)
    if empty.any():
        names = [" / ".join(key) for key in series_keys({n: v[empty] for n, v in ids.items()}, 0)]
        rows.table.note(f"Left out {len(names):,} series with no target value: {listing(names)}.")
        y, owner, ids = y[~empty], owner[~empty], {n: v[~empty] for n, v in ids.items()}
    if schema.options.absent == "zero":
        y[~cells.present[owner, :length]] = 0
    schema, regions = with_regions(rows, schema)
    weight = read_weight(rows, cells, schema, length) if scored else None
    benchmark = read_benchmark(rows, cells, schema, length) if scored else None
    unset = np.empty(0, np.int64)
    panel = Panel(
        y=y,
        known=_features(rows, cells, schema.known, owner, length + schema.reach),
        past=_features(rows, cells, schema.past, owner, length),
        static=_static(rows, schema.static)[owner],
        calendar=unset,
        calendar_sizes=unset,
        series=unset,
        groups=unset,
        start=first,
        regions=None if regions is None else regions[owner],
        weight=None if weight is None else weight[owner],
    )
    benchmark = None if benchmark is None else benchmark[owner]
    return Assembled(dated(panel, schema), ids, schema, benchmark)


def has_target(targets: dict[str, np.ndarray]) -> np.ndarray:
    observed = np.logical_or.reduce([~np.isnan(values) for values in targets.values()])
    if not observed.any():
        raise InputError(f"The target {listing(targets)} has no values.")
    return observed


def merge_future(panel: Panel, ids: Ids, rows: Rows, known: list[Covariate]) -> Panel:
    """Take known covariates after each series' end from the rows, wherever those have a value."""
    shared = {name: ids[name] for name in rows.owners.ids}
    keys = series_keys(rows.owners.ids, rows.owners.count)
    owner = positions(series_keys(shared, len(panel.y)), keys)
    ends = panel.ends()
    first, stop = int(ends.min()), panel.length + panel.reach
    cells = Cells(rows, panel.start + first, panel.start + stop)
    ahead = (np.arange(first, stop) >= ends[:, None]) & (owner >= 0)[:, None]
    merged = panel.known.copy()
    for covariate, columns in slices(known):
        if rows.table.find(covariate.name):
            given = _features(rows, cells, [covariate], owner, stop - first)
            np.copyto(merged[:, first:, columns], given, where=ahead[..., None] & ~np.isnan(given))
    return replace(panel, known=merged)


def _features(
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


def _enforce_limits(rows: Rows, targets: int, schema: Schema, first: int, length: int) -> None:
    series = rows.owners.count * targets
    limits.enforce(series, limits.MAX_SERIES, "series", "Check --id and --target.")
    steps = length + schema.reach
    cells = series * steps * (1 + total_width(schema.known) + total_width(schema.past))
    if steps > limits.MAX_STEPS or cells > limits.MAX_GRID_CELLS:
        fix = (
            f"{series:,} series run from {rows.time_at(first)} to "
            f"{rows.time_at(first + length - 1)} in steps of {schema.grid.freq}. Check those "
            "times, or resample with --freq and --aggregate."
        )
        limits.enforce(steps, limits.MAX_STEPS, "time steps", fix)
        limits.enforce(cells, limits.MAX_GRID_CELLS, "cells (series x steps x variables)", fix)
