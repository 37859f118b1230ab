"""The forecast from the end of the data: the only test of a final fit, and the report's opening."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tuner.data import Dataset
from tuner.execution.worker import Points
from tuner.forecast.fitted import Fitted
from tuner.forecast.pipeline import finished
from tuner.report.outlook import MOST_SERIES, largest_first
from tuner.system.files import replacing

SECONDS = 1.0  # that a member may spend on it
FEWEST_SERIES = 8


def outlook_points(dataset: Dataset, forecast_seconds: float) -> Points:
    """Every series if that is quick, or else the largest."""
    panel, count = dataset.panel, np.clip(SECONDS / forecast_seconds, FEWEST_SERIES, MOST_SERIES)
    rows = np.sort(largest_first(dataset)[: int(count)])
    return rows, np.minimum(dataset.origins()[rows], panel.length)


def save_outlook(
    file: Path, dataset: Dataset, fitted: Fitted, points: Points, members: Sequence[np.ndarray]
) -> None:
    """There is none if future covariates are lacking, or the forecast starts after the panel."""
    (rows, origins), panel, recipe = points, dataset.panel, fitted.recipe
    file.unlink(missing_ok=True)
    lacking = np.isnan(panel.known[rows[:, None], origins[:, None] + np.arange(panel.reach)])
    starts_later = (origins != dataset.origins()[rows]).any()
    if starts_later or lacking[dataset.is_open(rows, origins, panel.reach)].any():
        return
    limits = fitted.situation(panel.only(rows), np.arange(len(rows)), origins).limits
    weights = [member.weight for member in recipe.members]
    forecast = finished(members, weights, recipe.finish, recipe.setup, limits)
    with replacing(file) as draft:
        np.savez(draft, rows=rows, origins=origins, forecast=forecast)
