"""A small input that a model can forecast from: MLflow's example, and the test of an export."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data import Dataset, Ending
from tuner.export.model import Model

EXAMPLE_STEPS = 48


def sample(model: Model) -> Dataset:
    """The end of the fullest series, with its known covariates held at their last values."""
    dataset = model.history
    seen, reach = ~np.isnan(dataset.panel.y), dataset.panel.reach
    rows = seen.sum(axis=1).argmax(keepdims=True)
    columns = np.flatnonzero(seen[rows])[-EXAMPLE_STEPS:]
    panel = dataset.panel.only(rows).between(int(columns[0]), int(columns[-1]) + 1)
    small = replace(dataset.only(rows), panel=panel, ending=Ending()).at_origin()
    known = small.panel.known.copy()
    known[0, -reach:] = pd.DataFrame(known[0]).ffill().fillna(0).to_numpy()[-reach:]
    return replace(small, panel=replace(small.panel, known=known))


def input_example(model: Model) -> pd.DataFrame:
    frame, schema = sample(model).history_frame(), model.history.schema
    others = [name for name in schema.target if frame[name].isna().all()]
    return without_periods(frame.drop(columns=others), schema.time_name)


def without_periods(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """JSON has no periods, so each is named by its start."""
    if not isinstance(frame[time].dtype, pd.PeriodDtype):
        return frame
    return frame.assign(**{time: frame[time].dt.start_time})
