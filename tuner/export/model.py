"""A fitted model that takes and gives the user's tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import TypedDict

from tuner.data import Dataset, read_for_forecast
from tuner.errors import InputError
from tuner.evaluation.metrics import quantile_name
from tuner.evaluation.results import HoldoutResult
from tuner.export.notes import notes_on
from tuner.export.outlook import Outlook
from tuner.export.scoring import Score, score
from tuner.family import Setup
from tuner.forecast.fitted import Fitted
from tuner.forecast.marginals import Corrections, Marginals
from tuner.forecast.recipe import Member
from tuner.forecast.sums import JointErrors
from tuner.spec import Levels, Strict, Texts, parse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]

NO_JOINT_ERRORS = (
    "The model has no record of how its errors move together, so its sums have no quantiles. "
    "Run its job again (`tuner run DATA --from JOB`) and export that."
)


class About(TypedDict, total=False):
    model: str
    score: float | None
    holdout: HoldoutResult | None
    score_factor: float | None  # one forecast in ten scores further from the usual than by this
    job: str
    digest: str
    versions: dict[str, str]
    window: int | None


class Wanted(Strict):
    """The form of a forecast."""

    by: Texts | None = None
    over: Annotated[int, Field(ge=1)] | None = None
    quantiles: Levels | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model or ensemble, with the end of the data that it was fitted on."""

    fitted: Fitted
    history: Dataset
    about: About
    scales: np.ndarray  # (2, S) the denominators of MASE and RMSSE, from all the data
    errors: JointErrors | None = None
    code: Path | None = None  # the folder in its export that has the modules of custom families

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

    def predict(
        self,
        history: Table | None = None,
        future: Table | None = None,
        *,
        by: str | Sequence[str] | None = None,
        over: int | None = None,
        quantiles: float | str | Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Forecast each series from the end of the history, without refitting.

        `history` defaults to the data that the model was fitted on. `future` gives the known
        covariates over the horizon, unless the history has them in rows with no target.
        The result's `attrs["notes"]` says what was inferred or suspect in those two.

        `by` sums the series that agree in these id or static columns, and `by=[]` all of them.
        `over` sums blocks of so many steps. The `forecast` of a sum is its mean.
        `quantiles` default to the job's.
        """
        wanted = parse(Wanted, {"by": by, "over": over, "quantiles": quantiles})
        horizon, is_summed = self.setup.horizon - self.gap, wanted.by is not None or wanted.over
        if wanted.over and wanted.over > horizon:
            raise InputError(
                f"over is {wanted.over}, but the model forecasts {horizon} steps. Lower it, or "
                f"run a job with --horizon {wanted.over}."
            )
        if is_summed and wanted.quantiles and not self.errors:
            raise InputError(NO_JOINT_ERRORS)
        dataset = self.read(history, future)
        dataset.require_future()
        outlook, levels = self.outlook(dataset), wanted.quantiles or self.setup.levels
        if is_summed:
            forecast = outlook.sums(wanted.by, wanted.over or 1, levels if self.errors else ())
        else:
            forecast = outlook.table(levels)
        rows, situation = np.arange(len(dataset.panel.y)), outlook.marginals.situation
        notes = dataset.notes + notes_on(dataset, rows, situation, self.fitted.seen)
        if wanted.by is not None and dataset.ended().any():
            notes.append("The series that have ended are left out of the sums.")
        if is_summed and not self.errors:
            notes.append(NO_JOINT_ERRORS)
        if notes:
            forecast.attrs["notes"] = notes
        return forecast

    def score(self, forecast: Table, actuals: Table) -> Score:
        """How a forecast from `predict` did against the values that have come in since."""
        return score(self, forecast, actuals)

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
        origins = dataset.origins()[rows]
        values = self.fitted.forecast(dataset.panel, rows, origins)
        values[~dataset.is_open(rows, origins + self.gap, values.shape[1])] = np.nan
        figure = plot_forecasts(dataset, rows, origins + self.gap, values, self.setup.levels)
        if file:
            save_plot(figure, file)
        return figure

    def template(self, history: Table | None = None) -> pd.DataFrame:
        """The rows and columns that `future` must fill."""
        return self.read(history, None).future_template()

    def read(self, history: Table | None, future: Table | None) -> Dataset:
        return read_for_forecast(self.history, history, future)

    def outlook(self, dataset: Dataset, values: np.ndarray | None = None) -> Outlook:
        """The forecast of every series. Given its (S, H, 1 + Q) `values`, no member is run."""
        rows, origins = np.arange(len(dataset.panel.y)), dataset.origins()
        situation = self.fitted.situation(dataset.panel, rows, origins)
        marginals = Marginals(
            self.fitted.forecast_in(situation) if values is None else values,
            self.setup,
            situation,
            self.errors.corrections if self.errors else Corrections(),
        )
        is_rounded = self.fitted.recipe.finish.whole
        return Outlook(dataset, origins + self.gap, marginals, self.errors, is_rounded)

    def __repr__(self) -> str:
        names = " + ".join(member.family.name for member in self.members)
        return f"<tuner model of job {self.about.get('job')}: {names}>"
