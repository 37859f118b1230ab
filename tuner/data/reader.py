"""Reads a job's data, deciding the schema, and later data by that schema."""

from dataclasses import replace

import numpy as np

from tuner.data.assemble import Assembled, assemble, has_target
from tuner.data.calendars import holiday_fields
from tuner.data.covariates import Covariate, describe
from tuner.data.dataset import Dataset
from tuner.data.ending import find_ending
from tuner.data.filling import describe_filling, filled, with_leaks_marked
from tuner.data.formats.files import Source, load_table
from tuner.data.formats.wide import unpivot
from tuner.data.gaps import refuse_strays, review_gaps
from tuner.data.labels import series_keys
from tuner.data.newer import place_rows
from tuner.data.numbers import note_suspects, read_numbers
from tuner.data.opening import find_opening
from tuner.data.placing import place_first_rows
from tuner.data.rows import Rows
from tuner.data.schema import Schema
from tuner.data.spellings import review_spellings
from tuner.data.table import listing
from tuner.data.time.timetype import TimeType
from tuner.errors import InputError
from tuner.spec import DataOptions


def read_dataset(source: Source, options: DataOptions, *, reach: int) -> Dataset:
    """Read a job's data. `reach` is how many steps a forecast extends past them."""
    options = DataOptions(**{name: getattr(options, name) for name in DataOptions.model_fields})
    rows, roles = place_first_rows(source, options)
    table = rows.table
    targets = {name: read_numbers(table, name, options) for name in roles["target"]}
    if not has_target(targets).any():
        raise InputError(f"The target {listing(targets)} has no values.")
    for name, values in targets.items():
        note_suspects(table, name, values)
    known, past, static = _covariates(rows, roles, targets)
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
    read = assemble(rows, targets, schema)
    review_gaps(rows, read.panel, len(targets))
    fitted = {
        "grid": rows.grid.starting_at(read.panel.start),
        "series": series_keys(read.ids, len(read.panel.y)),
        "opening": find_opening(read.panel, rows.grid, options),
    }
    schema = with_leaks_marked(read.panel, read.schema).model_copy(update=fitted)
    dataset = _dataset(replace(read, panel=replace(read.panel, start=0), schema=schema), rows)
    return replace(dataset, notes=dataset.notes + describe_filling(schema) + dataset.outlook())


def read_history(
    schema: Schema, history: Source, future: Source | None = None, *, stored: Dataset | None = None
) -> Dataset:
    """Read newer data for a fitted model: any of its series, or new ones.

    What `stored` holds from before a series' first row is put in front of it.
    """
    table = load_table(history, schema.options, newer=True)
    table.settled.update(schema.settled)
    fitted = {"time": schema.time, "target": schema.target}
    table, _ = unpivot(table, schema.options.model_copy(update=fitted))
    rows = place_rows(table, schema, schema.id)
    refuse_strays(rows)
    review_spellings(rows, schema.series)
    names = [name for name in schema.target if table.find(name)] or schema.target
    targets = {name: read_numbers(rows.table, name, schema.options) for name in names}
    dataset = _dataset(assemble(rows, targets, schema, stored.panel if stored else None), rows)
    return dataset if future is None else dataset.with_future(future)


def _covariates(
    rows: Rows, roles: dict[str, list[str]], targets: dict[str, np.ndarray]
) -> list[list[Covariate]]:
    """The known, the past and the static ones."""
    observed = has_target(targets)
    # Blanks that only ever stand beside a zero would give it away, if they were a category.
    active = np.logical_or.reduce([np.abs(values) > 0 for values in targets.values()])
    # A static value may be written on any row of its series.
    shaping = {
        "known": (observed, active),
        "past": (observed, observed),
        "static": (np.ones_like(observed), observed),
    }
    return [
        [describe(rows.table, n, rows.options, learned=learned, active=active) for n in roles[role]]
        for role, (learned, active) in shaping.items()
    ]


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
    panel = filled(replace(read.panel, series=series, groups=groups), schema)
    ending = find_ending(panel, schema, read.ids, read.last_rows, read.spill)
    time_type = _time_type(rows, schema.time_type)
    notes = rows.table.notes
    return Dataset(panel, schema, notes, read.ids, time_type, read.benchmark, ending, read.statics)
