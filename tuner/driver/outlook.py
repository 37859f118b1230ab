"""The forecast from the end of the data: the only test of a final fit, and the report's opening."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tuner.data import Dataset
from tuner.evaluation.layout import outlook_size
from tuner.execution.worker import Points
from tuner.forecast.fitted import Fitted
from tuner.forecast.pipeline import finished
from tuner.report.outlook import largest_first
from tuner.system.files import replacing


def outlook_points(dataset: Dataset, forecast_seconds: float) -> Points:
    """Every series if that is quick, or else the largest."""
    rows = np.sort(largest_first(dataset)[: outlook_size(forecast_seconds)])
    return rows, np.minimum(dataset.origins()[rows], dataset.panel.length)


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
