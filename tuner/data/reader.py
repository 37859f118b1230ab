"""Reads a job's data, deciding the schema, and later data by that schema."""

from dataclasses import replace

import numpy as np

from tuner.data.assemble import Assembled, assemble, has_target
from tuner.data.calendars import holiday_fields
from tuner.data.covariates import describe
from tuner.data.dataset import Dataset
from tuner.data.formats.files import Source, load_table
from tuner.data.formats.wide import unpivot
from tuner.data.gaps import refuse_strays, review_gaps
from tuner.data.labels import series_keys
from tuner.data.newer import place_rows
from tuner.data.numbers import note_suspects, read_numbers
from tuner.data.placing import place_first_rows
from tuner.data.rows import Rows
from tuner.data.schema import Schema
from tuner.data.spellings import review_spellings
from tuner.data.time.timetype import TimeType
from tuner.spec import DataOptions


def read_dataset(source: Source, options: DataOptions, *, reach: int) -> Dataset:
    """Read a job's data. `reach` is how many steps a forecast extends past them."""
    options = DataOptions(**{name: getattr(options, name) for name in DataOptions.model_fields})
    rows, roles = place_first_rows(source, options)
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
    ).model_copy(update=holiday_fields(rows))
    read = assemble(rows, targets, schema, scored=True)
    panel = read.panel
    review_gaps(rows, panel, len(targets))
    series = series_keys(read.ids, len(panel.y))
    fitted = {"grid": rows.grid.starting_at(panel.start), "series": series}
    schema = read.schema.model_copy(update=fitted)
    return _dataset(replace(read, panel=replace(panel, start=0), schema=schema), rows)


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
    dataset = _dataset(assemble(rows, targets, schema, scored=False), rows)
    return dataset if future is None else dataset.with_future(future)


def _time_type(rows: Rows, of_text: TimeType) -> TimeType:
    """The type that came in, unless --freq asks for steps that it cannot name."""
    kind = rows.stamps.type or of_text
    if rows.options.freq and kind.kind in ("date", "period", "digits"):
        finer = kind.restore(rows.grid.times(np.arange(2))).has_duplicates
        if finer or (kind.kind == "period" and not rows.grid.holds(rows.stamps.values).all()):
            return TimeType()
    return kind


def _dataset(read: Assembled, rows: Rows) -> Dataset:
    schema = read.schema
    series, groups = schema.codes(series_keys(read.ids, len(read.panel.y)))
    panel = replace(read.panel, series=series, groups=groups)
    time_type = _time_type(rows, schema.time_type)
    return Dataset(panel, schema, rows.table.notes, read.ids, time_type, read.benchmark)
