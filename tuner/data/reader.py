"""Reads a job's data, deciding the schema, and later data by that schema."""

import re
from dataclasses import replace

import numpy as np

from tuner.data import layout
from tuner.data.assemble import assemble, has_target
from tuner.data.covariates import describe
from tuner.data.dataset import Dataset
from tuner.data.files import Source, load_table
from tuner.data.frequency import infer_grid, requested_grid
from tuner.data.gaps import refuse_strays, review_gaps
from tuner.data.grid import Grid
from tuner.data.header import without_footer
from tuner.data.labels import SERIES, Ids, read_owners, series_keys
from tuner.data.newer import place_rows
from tuner.data.numbers import note_suspects, read_numbers
from tuner.data.rows import Rows
from tuner.data.schema import Schema
from tuner.data.spellings import review_spellings
from tuner.data.split_times import time_name, with_joined_time
from tuner.data.table import Table
from tuner.data.times import Stamps, read_stamps
from tuner.data.timetype import TimeType
from tuner.data.wide import unpivot
from tuner.data.zones import check_zone, in_zone
from tuner.errors import InputError
from tuner.panel import Panel
from tuner.spec import DataOptions

FORECAST_COLUMNS = r"forecast|q\d+(\.\d+)?"


def read_dataset(source: Source, options: DataOptions, *, reach: int) -> Dataset:
    """Read a job's data. `reach` is how many steps a forecast extends past them."""
    options = DataOptions(**{name: getattr(options, name) for name in DataOptions.model_fields})
    check_zone(options.timezone)
    rows, roles = _place_first_rows(*unpivot(load_table(source, options), options))
    table = rows.table
    targets = {name: read_numbers(table, name, options) for name in roles["target"]}
    observed = has_target(targets)
    for name, values in targets.items():
        note_suspects(table, name, values)
    known, past, static = (
        [describe(table, name, observed, options) for name in roles[role]]
        for role in ("known", "past", "static")
    )
    schema = Schema(
        options=options,
        settled=table.settled | ({"timezone": rows.grid.zone} if rows.grid.zone else {}),
        time=roles["time"],
        time_type=_time_type(rows, TimeType()),
        target=roles["target"],
        id=roles["id"],
        known=known,
        past=past,
        static=static,
        grid=rows.grid,
        season=options.season or rows.grid.season,
        reach=reach,
        series=[],
    )
    panel, ids = assemble(rows, targets, schema)
    review_gaps(rows, panel, len(targets))
    fitted = {"grid": rows.grid.starting_at(panel.start), "series": series_keys(ids, len(panel.y))}
    return _dataset(replace(panel, start=0), ids, schema.model_copy(update=fitted), rows)


def read_history(schema: Schema, history: Source, future: Source | None = None) -> Dataset:
    """Read newer data for a fitted model: any of its series, or new ones."""
    table = load_table(history, schema.options, newer=True)
    if len(schema.time) == len(schema.target) == 1:
        fitted = {"time": schema.time, "target": schema.target}
        table, _ = unpivot(table, schema.options.model_copy(update=fitted))
    rows = place_rows(table, schema, schema.id)
    refuse_strays(rows)
    review_spellings(rows, schema.series)
    names = [name for name in schema.target if table.find(name)] or schema.target
    targets = {name: read_numbers(rows.table, name, schema.options) for name in names}
    dataset = _dataset(*assemble(rows, targets, schema), schema, rows)
    return dataset if future is None else dataset.with_future(future)


def _place_first_rows(table: Table, options: DataOptions) -> tuple[Rows, dict[str, list[str]]]:
    roles = layout.named_columns(table, options)

    def free() -> list[str]:
        taken = {name for names in roles.values() for name in names}
        return [name for name in table.columns if name not in taken]

    roles["time"] = roles["time"] or layout.infer_time(table, free())
    table = without_footer(table, roles["time"][0])
    roles["target"] = roles["target"] or layout.infer_target(table, free(), options)
    timed = with_joined_time(table, roles["time"])
    stamps = read_stamps(timed, time_name(roles["time"]), options)
    roles["id"] = roles["id"] or layout.infer_id(table, free(), stamps, options)
    _refuse_clashes([*roles["id"], stamps.name], several_targets=len(roles["target"]) > 1)
    owners = read_owners(table, roles["id"])
    stamps = in_zone(timed, stamps, options.timezone, owners.codes)
    rows = Rows.on_grid(timed, stamps, owners, _grid(table, stamps, options), options)
    refuse_strays(rows)
    review_spellings(rows)
    return rows, roles


def _grid(table: Table, stamps: Stamps, options: DataOptions) -> Grid:
    if options.freq:
        return requested_grid(stamps.values, options.freq, resample=options.aggregate is not None)
    if stamps.values.min() == stamps.values.max():
        raise InputError(f"Column {stamps.name!r} holds only one time. Check --time.")
    grid = infer_grid(stamps.values)
    if grid.unit == "business":
        table.note("No time falls on a weekend, so steps are business days; --freq D overrides.")
    return grid


def _refuse_clashes(names: list[str], several_targets: bool) -> None:
    for name in names:
        if re.fullmatch(FORECAST_COLUMNS, name) or (several_targets and name == SERIES):
            raise InputError(f"Forecasts have a column {name!r} of their own. Rename yours.")


def _time_type(rows: Rows, of_text: TimeType) -> TimeType:
    """The type that came in, unless --freq asks for steps that it cannot name."""
    kind = rows.stamps.type or of_text
    if rows.options.freq and kind.kind in ("date", "period", "digits"):
        finer = kind.restore(rows.grid.times(np.arange(2))).has_duplicates
        if finer or (kind.kind == "period" and not rows.grid.holds(rows.stamps.values).all()):
            return TimeType()
    return kind


def _dataset(panel: Panel, ids: Ids, schema: Schema, rows: Rows) -> Dataset:
    series, groups = schema.codes(series_keys(ids, len(panel.y)))
    panel = replace(panel, series=series, groups=groups)
    return Dataset(panel, schema, rows.table.notes, ids, _time_type(rows, schema.time_type))
