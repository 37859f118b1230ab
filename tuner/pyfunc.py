"""What MLflow calls to load an export."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tuner.errors import InputError
from tuner.export.example import without_periods
from tuner.export.format import load
from tuner.export.model import Model


@dataclass(frozen=True)
class Served:
    model: Model

    def predict(self, history: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Rows after a series' last target value carry the covariates known in advance."""
        try:
            forecast = self.model.predict(history)
        except InputError as error:
            from tuner.tracking.refusal import ServedInputError

            raise ServedInputError(str(error)) from None
        time = self.model.history.schema.time_name
        came_as_periods = time in history and isinstance(history[time].dtype, pd.PeriodDtype)
        return forecast if came_as_periods else without_periods(forecast, time)


def _load_pyfunc(path: str) -> Served:
    # Whoever loads a model through MLflow already runs the code in its folder.
    return Served(load(path, trust_code=True))
