"""What MLflow calls to load an export, and the example of its input. It imports no MLflow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tuner.bundle import Model, load

EXAMPLE_STEPS = 48


@dataclass(frozen=True)
class Served:
    model: Model

    def predict(self, history: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Rows after a series' last target value carry the covariates known in advance."""
        forecast, time = self.model.predict(history), self.model.history.schema.time_name
        came_as_periods = time in history and isinstance(history[time].dtype, pd.PeriodDtype)
        return forecast if came_as_periods else _without_periods(forecast, time)


def _load_pyfunc(path: str) -> Served:
    # Whoever loads a model through MLflow already runs the code in its folder.
    return Served(load(path, trust_code=True))


def input_example(model: Model) -> pd.DataFrame:
    """The end of the first series, with its known covariates held at their last values."""
    dataset = model.history
    end, reach = int(dataset.panel.ends()[0]), dataset.panel.reach
    first = np.flatnonzero(~np.isnan(dataset.panel.y[0]))[-EXAMPLE_STEPS:][0]
    panel = dataset.panel.only(np.array([0])).between(first, end)
    known = panel.known.copy()
    known[0, -reach:] = pd.DataFrame(known[0]).ffill().fillna(0).to_numpy()[-reach:]
    ids = {name: labels[:1] for name, labels in dataset.ids.items()}
    frame = replace(dataset, panel=replace(panel, known=known), ids=ids).history_frame()
    others = [name for name in dataset.schema.target if frame[name].isna().all()]
    return _without_periods(frame.drop(columns=others), dataset.schema.time_name)


def _without_periods(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """JSON has no periods, so each is named by its start."""
    if not isinstance(frame[time].dtype, pd.PeriodDtype):
        return frame
    return frame.assign(**{time: frame[time].dt.start_time})
