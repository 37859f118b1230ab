"""Puts fits on all the data together as the model that ships."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from tuner.data import Dataset
from tuner.evaluation.backtest import Backtest
from tuner.execution.worker import Outcome
from tuner.export.model import About, Model
from tuner.export.outlook import groupings
from tuner.export.scoring import naive_scales
from tuner.forecast.fitted import Fitted
from tuner.forecast.joint import learn
from tuner.forecast.marginals import Marginals, recent_steps
from tuner.forecast.recipe import Recipe
from tuner.forecast.situation import Situation
from tuner.forecast.sums import JointErrors

FEWEST_ORIGINS, MOST_ORIGINS = 3, 50  # per part, in judging how much a score varies


def build_model(
    dataset: Dataset,
    recipe: Recipe,
    fits: Sequence[Outcome],
    about: About,
    backtest: Backtest | None = None,
) -> Model:
    """`fits` are the members', in order. Without a backtest, the model's sums have no quantiles."""
    setup, panel = recipe.setup, dataset.panel
    fitted = Fitted.of(recipe, [fit.weights or {} for fit in fits], panel)
    history = dataset.tail(
        max(fitted.context, recent_steps(setup.season), *(fit.context for fit in fits))
    )
    scales = naive_scales(panel.y[:, -(about.get("window") or panel.length) :], setup.season)
    if not backtest:
        return Model(fitted, history, about, scales)
    about = about | About(score_factor=_score_factor(backtest, setup.metric))
    return Model(fitted, history, about, scales, _joint_errors(dataset, fitted, backtest))


def _joint_errors(dataset: Dataset, fitted: Fitted, backtest: Backtest) -> JointErrors:
    rows, origins, y = (
        np.concatenate([getattr(part.truth, name) for part in backtest.parts])
        for name in ("rows", "origins", "y")
    )
    # Each series' bounds are looked up once, not at each of its origins.
    series, position = np.unique(rows, return_inverse=True)
    panel, everyone = dataset.panel.only(series), np.arange(len(series))
    last = fitted.situation(panel, everyone, np.full(len(series), panel.length))
    limits = replace(last.limits, floor=last.limits.floor[position], cap=last.limits.cap[position])
    situation = Situation(last.panel, last.rows[position], origins, limits, [])
    forecast = np.concatenate([part.forecast for part in backtest.parts])
    codes = {name: codes[rows] for name, codes in groupings(dataset).items()}
    return learn(Marginals(forecast, fitted.recipe.setup, situation), y, origins, codes)


def _score_factor(backtest: Backtest, metric: str) -> float | None:
    """From the scores of single forecasts of all series, taken to be log-normal."""
    scores = []
    for part in backtest.parts:
        origins = np.unique(part.truth.origins)
        for stretch in np.array_split(origins, _forecasts_in(part.truth.rows))[:MOST_ORIGINS]:
            chosen = np.isin(part.truth.origins, stretch)
            scores.append(part.truth.only(chosen).score(metric, part.forecast[chosen]))
    logs = np.log([score for score in scores if score > 0])
    if len(logs) < FEWEST_ORIGINS:
        return None
    spread = logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.exp(stdtrit(len(logs) - 1, 0.95) * spread))


def _forecasts_in(rows: np.ndarray) -> int:
    """Of one series. There are more origins than that if series are scored from their own ends."""
    return int(np.bincount(rows).max())
