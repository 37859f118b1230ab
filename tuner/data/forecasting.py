"""Puts together what a fitted model forecasts from: stored data, newer history and a future."""

from dataclasses import replace

import numpy as np

from tuner.data.assemble import NO_VALUE
from tuner.data.covariates import UNSEEN
from tuner.data.dataset import Dataset
from tuner.data.formats.files import Source
from tuner.data.reader import read_history
from tuner.data.table import listing
from tuner.data.time.grid import show_time


def read_for_forecast(
    stored: Dataset, history: Source | None = None, future: Source | None = None
) -> Dataset:
    """What a model with these stored data forecasts from, with the notes on that forecast alone."""
    if history is None:
        lasting = (NO_VALUE, UNSEEN) if future is None else (NO_VALUE,)
        notes = [note for note in stored.notes if any(words in note for words in lasting)]
        dataset = replace(stored, notes=notes)
    else:
        dataset = read_history(stored.schema, history, stored=stored)
        dataset.notes.extend(_hole_after(stored, dataset))
    dataset = dataset.at_origin() if future is None else dataset.with_future(future)
    notes = dataset.notes + dataset.outlook()
    if (new := dataset.panel.series < 0).any():
        names = listing(np.array(dataset.series_names(), object)[new])
        notes.append(
            f"{new.sum():,} series were not in the fitted data, and are forecast as new: {names}."
        )
    return replace(dataset, notes=notes)


def _hole_after(stored: Dataset, newer: Dataset) -> list[str]:
    """A note if the newer history leaves out steps that follow the stored ones."""
    first = stored.panel.start + stored.panel.length - newer.panel.start
    if not 0 < first < newer.panel.length:
        return []
    steps = int((~np.isnan(newer.panel.y[:, first:])).any(axis=0).argmax())
    rows = np.arange(len(newer.panel.y))
    if not newer.is_open(rows, np.full(len(rows), first), min(steps, newer.schema.week or 1)).any():
        return []
    return [
        f"The {steps:,} steps from {show_time(newer.times(np.array([first]))[0])}, between the "
        "stored history and this one, have no value. Add their rows if you have them."
    ]
