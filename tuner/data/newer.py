"""Places the rows of a later table on the grid of a fitted schema."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.formats.header import without_footer
from tuner.data.labels import read_owners
from tuner.data.rows import Rows
from tuner.data.schema import Schema
from tuner.data.table import Table
from tuner.data.time.split_times import with_joined_time
from tuner.data.time.times import Stamps, read_stamps
from tuner.data.time.zones import in_zone


def place_rows(table: Table, schema: Schema, ids: list[str]) -> Rows:
    table.settled.update(schema.settled)
    table = without_footer(table, table.find(schema.time_name) or schema.time[0])
    table = with_joined_time(table, schema.time)
    owners = read_owners(table, ids)
    stamps = fitted_stamps(table, schema, owners.codes)
    return Rows.on_grid(table, stamps, owners, schema.grid, schema.options)


def fitted_stamps(table: Table, schema: Schema, owners: np.ndarray) -> Stamps:
    """The table's times, in the terms of the schema's grid."""
    stamps = read_stamps(table, schema.time_name, schema.options, schema.time_type)
    dated = isinstance(stamps.values, pd.DatetimeIndex)
    if dated == (schema.grid.unit == "integer"):
        expected = "a whole step" if dated else "a date"
        problem = f"is not {expected}, as the times of the fitted data are."
        raise table.refuse(stamps.name, np.ones(len(table), bool), problem)
    if dated and schema.grid.zone is None and stamps.values.tz is not None:
        table.note("The fitted data have no time zone, so times are read by their wall clock.")
        return replace(stamps, values=stamps.values.tz_localize(None), type=None)
    return in_zone(table, stamps, schema.grid.zone, owners)
