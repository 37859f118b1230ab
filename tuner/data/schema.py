"""Everything that was decided while reading a job's data, so that newer data are read alike."""

from functools import cached_property

import numpy as np

from tuner.data.covariates import Covariate
from tuner.data.labels import label_text, sorted_labels
from tuner.data.opening import Opening
from tuner.data.time.grid import WEEK, Grid
from tuner.data.time.split_times import time_name
from tuner.data.time.timetype import TimeType
from tuner.panel import Panel
from tuner.spec import DataOptions, Strict


class Schema(Strict):
    """Round-trips through `model_dump_json` and `model_validate_json`."""

    options: DataOptions  # as the user gave them
    settled: dict[str, str]  # date order, decimal mark and zone, where the data decided them
    time: list[str]
    time_type: TimeType
    target: list[str]
    id: list[str]
    known: list[Covariate]
    past: list[Covariate]
    static: list[Covariate]
    grid: Grid  # step 0 is the first column of the job's data
    season: int
    reach: int
    series: list[tuple[str, ...]]  # ids as text, then the target's name if there are several
    holidays: tuple[str, ...] = ()  # the region of each row of the panel's holidays, as DE-BY
    holiday_column: str | None = None  # names each series' region, if they differ
    opening: Opening | None = None  # if some times of the week never have a value

    @property
    def time_name(self) -> str:
        return time_name(self.time)

    @property
    def week(self) -> int:
        """About how many steps a week has; 0 if they are longer, or have no dates."""
        return self.grid.duration and WEEK // self.grid.duration

    def is_open(self, panel: Panel, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For (N,) rows and (N, H) columns: False at times of the week that never occur."""
        if self.opening is None:
            return np.ones(columns.shape, bool)
        return self.opening.is_open(panel, self.grid, rows, columns)

    def codes(self, keys: list[tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
        """The panel's `series` and `groups` for these keys; -1 for what the job did not see."""
        series = [self._series_codes.get(key, -1) for key in keys]
        groups = [
            [codes.get(label, -1) for codes, label in zip(self._group_codes, key, strict=True)]
            for key in keys
        ]
        return np.array(series, np.int64), np.array(groups, np.int64)

    @cached_property
    def _series_codes(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(label_text, key)): code for code, key in enumerate(self.series)}

    @cached_property
    def _group_codes(self) -> list[dict[str, int]]:
        return [
            {label_text(label): code for code, label in enumerate(sorted_labels(labels))}
            for labels in zip(*self.series, strict=True)
        ]
