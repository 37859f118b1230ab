"""Which hyperparameters mattered: how much of the trials' ranking each one explains alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.planning.space import Dimension, Space
from tuner.store.state import ALL_FOLDS, BRIEF, ONE_FOLD, Trial

FEWEST_TRIALS = 8
TRIALS_PER_GROUP, MOST_GROUPS = 4, 5


@dataclass(frozen=True)
class Effect:
    name: str
    dimension: Dimension
    positions: np.ndarray  # of each trial's value in the range, from 0 to 1
    share: float | None  # None with too few trials


@dataclass(frozen=True)
class Study:
    rung: int  # at which the scores were taken
    scores: np.ndarray
    effects: list[Effect]  # largest first


def study(trials: list[Trial], space: Space) -> Study:
    """Of one family. Scores compare only within a rung, so it takes the one with most trials."""
    scored = {
        rung: [trial for trial in trials if trial.score_at(rung) is not None]
        for rung in (ALL_FOLDS, ONE_FOLD, BRIEF)
    }
    rung = max(scored, key=lambda rung: len(scored[rung]))
    scores = np.array([trial.score_at(rung) for trial in scored[rung]], float)
    effects = []
    for name, dimension in space.dimensions.items():
        values = [trial.params[name] for trial in scored[rung]]
        if len(set(values)) > 1:
            positions = np.array([dimension.position(value) for value in values])
            enough = len(scores) >= FEWEST_TRIALS
            share = _explained(_groups(positions, dimension), scores) if enough else None
            effects.append(Effect(name, dimension, positions, share))
    return Study(rung, scores, sorted(effects, key=lambda effect: -(effect.share or 0)))


def _groups(positions: np.ndarray, dimension: Dimension) -> np.ndarray:
    count = min(len(positions) // TRIALS_PER_GROUP, MOST_GROUPS)
    if not dimension.is_ordered or len(np.unique(positions)) <= count:
        return positions
    return np.ceil(pd.Series(positions).rank(pct=True).to_numpy() * count)


def _explained(groups: np.ndarray, scores: np.ndarray) -> float:
    """The adjusted R² of the scores' ranks by group: near 0 by chance, and deaf to outliers."""
    ranks = pd.Series(scores).rank().to_numpy()
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not ranks.var() or len(sizes) == len(ranks):
        return 0.0
    residuals = ranks - (np.bincount(group, ranks) / sizes)[group]
    within = (residuals**2).sum() / (len(ranks) - len(sizes))
    return max(float(1 - within / ranks.var(ddof=1)), 0.0)
