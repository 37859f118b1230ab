"""The test of a chosen model on the holdout."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import HoldoutResult
from tuner.evaluation.verdict import judge
from tuner.family import Setup
from tuner.system.files import replacing


def judge_holdout(
    truth: Truth,
    forecast: np.ndarray,
    naive: Mapping[str, np.ndarray],
    setup: Setup,
    looks: int,
    file: Path,
) -> HoldoutResult:
    """`looks` counts this one. The forecasts are kept in `file`, for the report."""
    judged = judge(truth, forecast, naive, setup.metric, setup.horizon)
    if looks > 1:
        judged["verdict"] += (
            f" This is look {looks} at the same holdout: if an earlier look prompted more "
            "search, the gain may be overstated."
        )
    with replacing(file) as draft:
        arrays = {name: values for name, values in asdict(truth).items() if name != "levels"}
        np.savez(draft, forecast=forecast, baseline=naive[judged["baseline"]], **arrays)
    metrics = truth.scores(forecast)
    return {"score": metrics[setup.metric], "metrics": metrics, "looks": looks, **judged}
