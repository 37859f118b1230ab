"""Takes the known covariates of a forecast from a separate table."""

from dataclasses import replace

import numpy as np

from tuner.data.assemble import read_features
from tuner.data.covariates import Covariate, slices
from tuner.data.formats.files import Source, load_table
from tuner.data.labels import Ids, positions, series_keys
from tuner.data.newer import place_rows
from tuner.data.rows import Cells, Rows
from tuner.data.schema import Schema
from tuner.data.table import listing
from tuner.panel import Panel


def place_future(future: Source, schema: Schema, ids: Ids) -> Rows:
    table = load_table(future, schema.options, newer=True)
    if not any(table.find(covariate.name) for covariate in schema.known):
        table.require(schema.known[0].name, "future")
    return place_rows(table, schema, [name for name in ids if table.find(name)])


def merge_future(panel: Panel, ids: Ids, rows: Rows, known: list[Covariate]) -> Panel:
    """Take known covariates after each series' end from the rows, wherever those have a value."""
    shared = {name: ids[name] for name in rows.owners.ids}
    keys = series_keys(rows.owners.ids, rows.owners.count)
    owner = positions(series_keys(shared, len(panel.y)), keys)
    if len(unused := np.setdiff1d(np.arange(len(keys)), owner)):
        rows.table.note(
            f"The future has rows for {len(unused):,} series that the history lacks, and that get "
            f"no forecast: {listing(' / '.join(keys[at]) for at in unused)}. Each needs at least "
            "one value in the history."
        )
    ends = panel.ends()
    first, stop = int(ends.min()), panel.length + panel.reach
    cells = Cells(rows, panel.start + first, panel.start + stop)
    ahead = (np.arange(first, stop) >= ends[:, None]) & (owner >= 0)[:, None]
    merged = panel.known.copy()
    for covariate, columns in slices(known):
        if rows.table.find(covariate.name):
            given = read_features(rows, cells, [covariate], owner, stop - first)
            np.copyto(merged[:, first:, columns], given, where=ahead[..., None] & ~np.isnan(given))
    return replace(panel, known=merged)
