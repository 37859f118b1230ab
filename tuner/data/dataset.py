"""A panel together with what turns its rows and columns back into the user's ids and times."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tuner.data import storage
from tuner.data.covariates import Covariate, slices
from tuner.data.earlier import last_values
from tuner.data.ending import Ending, describe_ending, lengthened, next_opening
from tuner.data.formats.files import Source
from tuner.data.future import merge_future, place_future
from tuner.data.gaps import count_gaps
from tuner.data.labels import SERIES, Ids, series_keys
from tuner.data.newer import fitted_stamps
from tuner.data.schema import Schema
from tuner.data.table import Table, listing
from tuner.data.time.grid import show_time
from tuner.data.time.timetype import TimeType
from tuner.errors import InputError
from tuner.panel import Panel


@dataclass(frozen=True, eq=False)
class Dataset:
    panel: Panel
    schema: Schema
    notes: list[str]  # inferences, repairs and suspects, in plain words
    ids: Ids
    time_type: TimeType
    benchmark: np.ndarray | None = None  # (S, T) the user's own forecast, which no model sees
    ending: Ending = field(default_factory=Ending)
    statics: Ids = field(default_factory=dict)  # categories by name, rare ones too

    def summary(self) -> dict[str, Any]:
        y, schema = self.panel.y, self.schema
        seen = ~np.isnan(y)
        start, end = (
            time.isoformat() if isinstance(time, pd.Timestamp) else int(time)
            for time in self._grid_times(np.array([0, self.panel.length - 1]))
        )
        return {
            "series": len(y),
            "observations": int(np.count_nonzero(seen)),
            "mean": float(y.mean(where=seen)),
            "start": start,
            "end": end,
            "freq": schema.grid.freq,
            "season": schema.season,
            "time": schema.time,
            "target": schema.target,
            "id": schema.id,
            "known": [covariate.name for covariate in schema.known],
            "past": [covariate.name for covariate in schema.past],
            "static": [covariate.name for covariate in schema.static],
            "missing": count_gaps(self.panel),
        }

    def series_names(self) -> list[str]:
        keys = series_keys(self.ids, len(self.panel.y))
        return [" / ".join(key) or self.schema.target[0] for key in keys]

    def labels(self) -> Ids:
        """Per id, static and holidays column, each series' value."""
        encoded = _restored(self.schema.static, self.panel.static)
        return (
            {name: pd.Index(values) for name, values in encoded.items()} | self.statics | self.ids
        )

    def times(self, columns: np.ndarray) -> pd.Index:
        """The times of panel columns, also past the end, in the type that came in."""
        return self.time_type.restore(self._grid_times(columns))

    def column_of(self, text: str) -> int:
        """The last panel column at or before a typed time; negative if that precedes the data."""
        schema = self.schema
        typed = Table({schema.time_name: pd.Series([text])}, range(1), settled=dict(schema.settled))
        try:
            time = fitted_stamps(typed, schema, np.zeros(1, np.int32)).values
        except InputError:
            example = show_time(self._grid_times(np.array([self.panel.length - 1]))[0])
            raise InputError(f"Cannot read {text!r} as a time. Write it like {example}.") from None
        step = schema.grid.steps(time)
        return int(step[0] - (schema.grid.times(step)[0] > time[0])) - self.panel.start

    def digest(self) -> str:
        """SHA-256 of the content, whatever the file's format or the order of its rows."""
        keys = series_keys(self.ids, len(self.panel.y))
        described = [keys, self.schema.grid.model_dump(), self.panel.start]
        digest = hashlib.sha256(json.dumps(described).encode())
        arrays = replace(self.panel, days=None).arrays()  # the grid settles the days
        for array in [*arrays.values(), *([] if self.benchmark is None else [self.benchmark])]:
            digest.update(str(np.shape(array)).encode())
            digest.update(np.ascontiguousarray(array).ravel().data)
        return digest.hexdigest()

    def only(self, rows: np.ndarray) -> "Dataset":
        spill = self.ending.spill
        return replace(
            self,
            panel=self.panel.only(rows),
            ids={name: labels[rows] for name, labels in self.ids.items()},
            statics={name: labels[rows] for name, labels in self.statics.items()},
            benchmark=None if self.benchmark is None else self.benchmark[rows],
            ending=replace(self.ending, spill=None if spill is None else spill[rows]),
        )

    def tail(self, steps: int) -> "Dataset":
        """Without what each series does not need for its last `steps` values."""
        return replace(self, panel=last_values(self.panel, max(steps, 1)), benchmark=None)

    def ended(self) -> np.ndarray:
        """(S,) which series stopped long before the others."""
        return self.ending.has_ended(self.ids, len(self.panel.y))

    def origins(self) -> np.ndarray:
        """(S,) the column where each forecast starts: the same for all that have not ended."""
        panel, ended = self.panel, np.flatnonzero(self.ended())
        origins = np.full(len(panel.y), self.ending.shared_origin(panel, self.schema))
        origins[ended] = next_opening(panel, self.schema, ended, panel.ends()[ended])
        return origins

    def is_open(self, rows: np.ndarray, origins: np.ndarray, steps: int) -> np.ndarray:
        """(N, steps): False at the times of the week that never occur in a series."""
        return self.schema.is_open(self.panel, rows, origins[:, None] + np.arange(steps))

    def outlook(self) -> list[str]:
        """Notes on the steps that forecasts cover."""
        panel, schema = self.panel, self.schema
        notes = describe_ending(self.ending, panel, schema, self.ids)
        if schema.opening is None:
            return notes
        return schema.opening.describe(schema.grid, panel.series, self.series_names()) + notes

    def at_origin(self) -> "Dataset":
        """With blank columns up to where the forecast starts, as models need them."""
        panel, ending = self.panel, self.ending
        if (origin := int(self.origins().max())) <= panel.length:
            return self
        panel = lengthened(panel, self.schema, origin, ending.spill)
        return replace(self, panel=panel, benchmark=None, ending=replace(ending, spill=None))

    def with_future(self, future: Source) -> "Dataset":
        """Add known covariates after each series' end. Rows without ids apply to all series."""
        schema = self.schema
        if not schema.known:
            note = "The future rows are not used: the job has no covariates known in advance."
            return replace(self.at_origin(), notes=[*self.notes, note])
        rows = place_future(future, schema, self.ids)
        dataset = replace(
            self, ending=self.ending.given(rows.steps, self.panel, schema)
        ).at_origin()
        panel = merge_future(dataset.panel, self.ids, rows, schema.known)
        return replace(dataset, panel=panel, notes=[*self.notes, *rows.table.notes])

    def require_future(self) -> None:
        """Raise unless every known covariate is given for all the steps of each forecast."""
        if not self.schema.known:
            return
        rows, columns, known = self._future_cells()
        missing = np.isnan(known)
        if not missing.any():
            return
        names = [c.name for c, part in slices(self.schema.known) if missing[:, part].any()]
        lacking = missing.any(axis=1)
        series = np.array(self.series_names(), object)[np.unique(rows[lacking])]
        first, last = self._grid_times(np.sort(columns[lacking])[[0, -1]])
        raise InputError(
            f"The forecast needs future values of {listing(names)}. {lacking.sum():,} rows lack "
            f"them, from {show_time(first)} to {show_time(last)}, for series {listing(series)}. "
            "Fill in the model's template (`tuner predict --template FILE`, or `model.template()`) "
            "and pass it as the future."
        )

    def future_template(self) -> pd.DataFrame:
        """The rows that a forecast covers, with the known covariates as far as they are given."""
        rows, columns, known = self._future_cells()
        frame = pd.DataFrame(self._keys(rows, columns) | _restored(self.schema.known, known))
        return self._one_row_per_time(frame)

    def history_frame(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """A long table in the user's columns that `read_history` reads back to this panel."""
        schema = self.schema
        chosen = np.arange(len(self.panel.y)) if rows is None else np.asarray(rows)
        panel = self.panel.only(chosen)
        y = np.pad(panel.y, ((0, 0), (0, panel.reach)), constant_values=np.nan)
        past = np.pad(panel.past, ((0, 0), (0, panel.reach), (0, 0)), constant_values=np.nan)
        given = ~(np.isnan(y) & np.isnan(past).all(axis=2) & np.isnan(panel.known).all(axis=2))
        if schema.options.absent == "zero":
            given[:, : panel.length] = True  # or a gap would come back as zero
        row, column = np.nonzero(given)
        cells = self._keys(chosen[row], column)
        covariates = _restored(schema.known, panel.known[row, column])
        covariates |= _restored(schema.past, past[row, column])
        covariates |= _restored(schema.static, panel.static[row])
        if name := schema.holiday_column:
            covariates[name] = self.statics[name].to_numpy(object)[chosen[row]]
        cells |= {name: values for name, values in covariates.items() if name not in cells}
        return self._one_row_per_time(pd.DataFrame(cells), y[row, column])

    def frame(
        self, rows: np.ndarray, origins: np.ndarray, values: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        """Ids, time and (N, H) values, one row for each of H steps from each of N origins."""
        horizon = next(iter(values.values())).shape[1]
        columns = (np.asarray(origins)[:, None] + np.arange(horizon)).ravel()
        flat = {name: array.ravel() for name, array in values.items()}
        return pd.DataFrame(self._keys(np.repeat(rows, horizon), columns) | flat)

    def save(self, folder: str | Path) -> None:
        storage.save(Path(folder), **vars(self))

    @classmethod
    def load(cls, folder: str | Path) -> "Dataset":
        return cls(**storage.load(Path(folder)))

    def _grid_times(self, columns: np.ndarray) -> pd.Index:
        return self.schema.grid.times(np.asarray(columns) + self.panel.start)

    def _keys(self, rows: np.ndarray, columns: np.ndarray) -> dict[str, Any]:
        ids = {name: labels[rows] for name, labels in self.ids.items()}
        distinct, position = np.unique(columns, return_inverse=True)
        return ids | {self.schema.time_name: self.times(distinct)[position]}

    def _future_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and known covariates of each step that forecasts cover."""
        origins = self.origins()
        rows, ahead = np.nonzero(self.is_open(np.arange(len(origins)), origins, self.panel.reach))
        columns = origins[rows] + ahead
        return rows, columns, self.at_origin().panel.known[rows, columns]

    def _one_row_per_time(self, frame: pd.DataFrame, y: np.ndarray | None = None) -> pd.DataFrame:
        """From a row per series to the user's layout, where each target has its own column."""
        names, keys = self.schema.target, [*self.schema.id, self.schema.time_name]
        row, column = np.arange(len(frame)), np.zeros(len(frame), int)
        if len(names) > 1:
            column = pd.Index(names).get_indexer(frame.pop(SERIES))
            groups = frame.groupby(keys, observed=True, as_index=False, dropna=False)
            row, frame = groups.ngroup().to_numpy(), groups.first()
        if y is None:
            return frame
        targets = np.full((len(frame), len(names)), np.nan)
        targets[row, column] = y
        values = pd.DataFrame(targets, columns=names)
        return pd.concat([frame[keys], values, frame.drop(columns=keys)], axis=1)


def _restored(covariates: list[Covariate], features: np.ndarray) -> dict[str, np.ndarray]:
    return {c.name: c.restore(features[:, columns]) for c, columns in slices(covariates)}
