"""What MLflow calls to load an export, and the example of its input."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tuner.bundle import Model, load
from tuner.data import Dataset
from tuner.errors import InputError

EXAMPLE_STEPS = 48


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
        return forecast if came_as_periods else _without_periods(forecast, time)


def _load_pyfunc(path: str) -> Served:
    # Whoever loads a model through MLflow already runs the code in its folder.
    return Served(load(path, trust_code=True))


def sample(model: Model) -> Dataset:
    """The end of the fullest series, with its known covariates held at their last values."""
    dataset = model.history
    seen, reach = ~np.isnan(dataset.panel.y), dataset.panel.reach
    rows = seen.sum(axis=1).argmax(keepdims=True)
    columns = np.flatnonzero(seen[rows])[-EXAMPLE_STEPS:]
    panel = dataset.panel.only(rows).between(int(columns[0]), int(columns[-1]) + 1)
    known = panel.known.copy()
    known[0, -reach:] = pd.DataFrame(known[0]).ffill().fillna(0).to_numpy()[-reach:]
    ids = {name: labels[rows] for name, labels in dataset.ids.items()}
    return replace(dataset, panel=replace(panel, known=known), ids=ids)


def input_example(model: Model) -> pd.DataFrame:
    frame, schema = sample(model).history_frame(), model.history.schema
    others = [name for name in schema.target if frame[name].isna().all()]
    return _without_periods(frame.drop(columns=others), schema.time_name)


def _without_periods(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """JSON has no periods, so each is named by its start."""
    if not isinstance(frame[time].dtype, pd.PeriodDtype):
        return frame
    return frame.assign(**{time: frame[time].dt.start_time})
