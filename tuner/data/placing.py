"""Decides how a job's table is laid out, and places its rows by series and step."""

import re

from tuner.data import layout
from tuner.data.formats.files import Source, load_table
from tuner.data.formats.header import without_footer
from tuner.data.formats.wide import unpivot
from tuner.data.gaps import refuse_strays
from tuner.data.labels import SERIES, read_owners
from tuner.data.rows import Rows
from tuner.data.spellings import review_spellings
from tuner.data.table import Table, listing
from tuner.data.time.frequency import infer_grid, requested_grid
from tuner.data.time.grid import Grid
from tuner.data.time.split_times import time_name, with_joined_time
from tuner.data.time.times import Stamps, read_stamps
from tuner.data.time.zones import check_zone, in_zone
from tuner.errors import InputError
from tuner.spec import DataOptions

FORECAST_COLUMNS = r"forecast|q\d+(\.\d+)?"


def place_first_rows(source: Source, options: DataOptions) -> tuple[Rows, dict[str, list[str]]]:
    """The rows on their grid, and the names of the columns in each role."""
    check_zone(options.timezone)
    table, options = unpivot(load_table(source, options), options)
    roles = layout.named_columns(table, options)
    scoring = {"weight": options.weight, "benchmark": options.benchmark}
    aside = {table.require(name, role) for role, name in scoring.items() if name} - {"y"}

    def free() -> list[str]:
        taken = {name for names in (*roles.values(), aside) for name in names}
        return [name for name in table.columns if name not in taken]

    roles["time"] = roles["time"] or layout.infer_time(table, free())
    table = without_footer(table, roles["time"][0])
    roles["target"] = roles["target"] or layout.infer_target(table, free(), options)
    timed = with_joined_time(table, roles["time"], options)
    stamps = read_stamps(timed, time_name(roles["time"]), options)
    if not roles["id"]:
        roles["id"] = layout.infer_id(table, free(), stamps, options)
        if roles["id"] and roles["id"] != [table.find("unique_id")]:
            table.note(f"Took {listing(roles['id'])} as naming the series; --id overrides that.")
    _refuse_clashes([*roles["id"], stamps.name], several_targets=len(roles["target"]) > 1)
    owners = read_owners(table, roles["id"])
    stamps = in_zone(timed, stamps, options.timezone, owners.codes)
    rows = Rows.on_grid(timed, stamps, owners, _grid(table, stamps, options), options)
    refuse_strays(rows)
    review_spellings(rows)
    return rows, roles


def _grid(table: Table, stamps: Stamps, options: DataOptions) -> Grid:
    if options.freq:
        grid = requested_grid(stamps.values, options.freq, resample=options.aggregate is not None)
    elif stamps.values.min() == stamps.values.max():
        raise InputError(f"Column {stamps.name!r} holds only one time. Check --time.")
    else:
        grid = infer_grid(stamps.values)
    if grid.periods:
        leap = "" if grid.periods.earliest else ", and every year as 52 weeks: none has 53 so far"
        table.note(f"Read the times as the {grid.freq} periods of a retail calendar{leap}.")
    if grid.unit == "business" and not options.freq:
        table.note("No time falls on a weekend, so steps are business days; --freq D overrides.")
    return grid


def _refuse_clashes(names: list[str], several_targets: bool) -> None:
    for name in names:
        if re.fullmatch(FORECAST_COLUMNS, name) or (several_targets and name == SERIES):
            raise InputError(f"Forecasts have a column {name!r} of their own. Rename yours.")
