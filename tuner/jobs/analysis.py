"""A job's backtest, comparison and explanation. As for an export, a stopped job is fitted first."""

import pandas as pd

from tuner.analysis import backtests, comparing, explaining
from tuner.driver.tasks import Fit
from tuner.jobs.export import fitted_model
from tuner.jobs.launch import Driver
from tuner.spec import Budget, parse
from tuner.store.folder import JobFolder


def backtest(folder: JobFolder, trial: int | None = None) -> pd.DataFrame:
    fitted_model(folder, trial)
    if trial is not None and not folder.backtest(trial).exists():  # 0.2.0 fitted it
        Driver(folder, Fit(trial=trial)).wait()
    return backtests.backtest_table(folder, trial)


def compare(a: JobFolder, b: JobFolder) -> comparing.Comparison:
    for folder in (a, b):
        fitted_model(folder)
    return comparing.compare(a, b)


def explain(folder: JobFolder, time_limit: float | str | None = None) -> explaining.Explanation:
    seconds = parse(Budget, {"time_limit": time_limit}).time_limit
    fitted_model(folder)
    return explaining.explain(folder, seconds)
