"""A fitted model that takes and gives the user's tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from typing_extensions import TypedDict

from tuner.data import Dataset, read_history
from tuner.data.table import listing
from tuner.evaluation.metrics import quantile_name
from tuner.evaluation.results import HoldoutResult
from tuner.family import Setup
from tuner.forecast.fitted import Fitted
from tuner.forecast.recipe import Member

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]


class About(TypedDict, total=False):
    model: str
    score: float | None
    holdout: HoldoutResult | None
    job: str
    digest: str
    versions: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model or ensemble, with the end of the data that it was fitted on."""

    fitted: Fitted
    history: Dataset
    about: About

    @property
    def members(self) -> list[Member]:
        return self.fitted.recipe.members

    @property
    def setup(self) -> Setup:
        return self.fitted.recipe.setup

    @property
    def gap(self) -> int:
        return self.fitted.recipe.gap

    @property
    def columns(self) -> list[str]:
        """Of a forecast, after its ids and time."""
        return ["forecast", *map(quantile_name, self.setup.levels)]

    def predict(self, history: Table | None = None, future: Table | None = None) -> pd.DataFrame:
        """Forecast each series from its last value, without refitting.

        `history` defaults to the data that the model was fitted on. `future` gives the known
        covariates over the horizon, unless the history has them in rows with no target.
        The result's `attrs["notes"]` says what was inferred or suspect in those two.
        """
        dataset = self.read(history, future)
        dataset.require_future()
        rows, origins = np.arange(len(dataset.panel.y)), dataset.panel.ends()
        values = np.moveaxis(self.fitted.forecast(dataset.panel, rows, origins), -1, 0)
        columns = dict(zip(self.columns, values, strict=True))
        forecast = dataset.frame(rows, origins + self.gap, columns)
        earlier = self.history.notes if history is None else []
        if notes := dataset.notes[len(earlier) :] + _note_new_series(dataset):
            forecast.attrs["notes"] = notes
        return forecast

    def plot(
        self,
        history: Table | None = None,
        future: Table | None = None,
        *,
        series: str | Sequence[str] = (),
        file: str | os.PathLike[str] | None = None,
    ) -> "Figure":
        """Draw what `predict` gives, for the named series or else the first few.

        A notebook shows the returned figure. `file` saves it as PNG, SVG or PDF.
        """
        from tuner.report.forecast import choose_rows, plot_forecasts, save_plot

        dataset = self.read(history, future)
        dataset.require_future()
        rows = choose_rows(dataset, [series] if isinstance(series, str) else list(map(str, series)))
        origins = dataset.panel.ends()[rows]
        values = self.fitted.forecast(dataset.panel, rows, origins)
        figure = plot_forecasts(dataset, rows, origins + self.gap, values, self.setup.levels)
        if file:
            save_plot(figure, file)
        return figure

    def template(self, history: Table | None = None) -> pd.DataFrame:
        """The rows and columns that `future` must fill."""
        return self.read(history, None).future_template()

    def read(self, history: Table | None, future: Table | None) -> Dataset:
        dataset = self.history if history is None else read_history(self.history.schema, history)
        return dataset if future is None else dataset.with_future(future)

    def __repr__(self) -> str:
        names = " + ".join(member.family.name for member in self.members)
        return f"<tuner model of job {self.about.get('job')}: {names}>"


def _note_new_series(dataset: Dataset) -> list[str]:
    if not (new := dataset.panel.series < 0).any():
        return []
    names = listing(np.array(dataset.series_names(), object)[new])
    return [f"{new.sum():,} series were not in the fitted data, and are forecast as new: {names}."]
