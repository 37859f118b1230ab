"""Reads a job's backtest, and lays it out in the user's ids and times."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tuner.data import Dataset
from tuner.errors import ConflictError
from tuner.evaluation.backtest import HOLDOUT, Backtest, Part
from tuner.evaluation.metrics import Truth, quantile_name
from tuner.execution.worker import Problem
from tuner.store.events import Chosen
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore
from tuner.store.state import JobState


def backtest_of(folder: JobFolder, state: JobState, trial: int | None = None) -> Backtest | None:
    """That of the latest chosen model, or of a trial that has been fitted."""
    if folder.backtest(trial).exists():
        return Backtest.load(folder.backtest(trial))
    if trial is not None or not state.result:
        return None
    parts = _older_folds(folder, state, state.result) + _older_holdout(folder, state)
    return Backtest(parts) if parts else None


def backtest_table(folder: JobFolder, trial: int | None = None) -> pd.DataFrame:
    """One row per scored point. `cutoff` is the last time that its forecast had seen."""
    state = folder.state()
    if not (backtest := backtest_of(folder, state, trial)):
        raise ConflictError(
            f"job {folder.name} has not kept its forecasts; "
            f"`tuner run DATA --from {folder.name}` makes a job that does"
        )
    dataset = Dataset.load(folder.data)
    tables = [_table(dataset, part, state.plan.spec.gap) for part in backtest.parts]
    return pd.concat(tables, ignore_index=True)


def problem_of(dataset: Dataset, state: JobState) -> Problem:
    plan = state.plan
    return Problem(dataset.panel, plan.setup, plan.spec.gap, plan.families)


def _table(dataset: Dataset, part: Part, gap: int) -> pd.DataFrame:
    truth = part.truth
    forecasts, steps = np.nonzero(truth.seen)
    rows, origins = truth.rows[forecasts], truth.origins[forecasts]
    columns = origins + gap + steps
    names = ["forecast", *map(quantile_name, truth.levels)]
    values = {"cutoff": dataset.times(origins - 1), "part": part.name}
    values |= {"actual": truth.y[truth.seen]}
    values |= dict(zip(names, part.forecast[truth.seen].T, strict=True))
    for name, array in (("weight", dataset.panel.weight), ("benchmark", dataset.benchmark)):
        if array is not None:
            values[name] = array[rows, columns]
    keys = {name: labels[rows] for name, labels in dataset.ids.items()}
    keys[dataset.schema.time_name] = dataset.times(columns)
    # A column of the user's, such as the id `part`, keeps its name.
    return pd.DataFrame(keys | {name + "_" * (name in keys): v for name, v in values.items()})


def _older_folds(folder: JobFolder, state: JobState, chosen: Chosen) -> list[Part]:
    """A job of 0.2.0 kept its members' forecasts, unless a later search swept them away."""
    problem, store = problem_of(Dataset.load(folder.data), state), ForecastStore(folder.forecasts)
    parts, weights = [], list(chosen.weights.values())
    for position, fold in enumerate(state.plan.validation.folds):
        with suppress(FileNotFoundError):
            members = [store.load(number, position) for number in chosen.weights]
            scoring = problem.scoring(fold)
            forecast = scoring.finished(members, weights, chosen.finish, problem.setup)
            parts.append(Part(f"fold {position + 1}", scoring.truth, forecast))
    return parts


def _older_holdout(folder: JobFolder, state: JobState) -> list[Part]:
    if not folder.holdout.exists():
        return []
    with np.load(folder.holdout) as stored:
        arrays = dict(stored)
    forecast, baseline = arrays.pop("forecast"), arrays.pop("baseline")
    return [Part(HOLDOUT, Truth(**arrays, levels=state.plan.setup.levels), forecast, baseline)]
