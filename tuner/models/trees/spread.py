"""Quantiles around a point forecast: small trees give their width, and past errors their shape.

Where many values are zero and none is negative, further trees give the chance of a zero. Zero
then takes the lowest levels, and the other values share the rest.
"""

import lightgbm
import numpy as np

from tuner.models.trees.boosting import Boosting, log_size, squared
from tuner.models.trees.rows import Rows
from tuner.models.trees.table import Source
from tuner.panel import Arrays

LEVELS = np.concatenate([[0.001, 0.005], np.arange(1, 100) / 100, [0.995, 0.999]])
ROUNDS = 30
SETTINGS = {"num_leaves": 8, "learning_rate": 0.2, "feature_fraction": 0.5}
LEAF_TARGETS = 10  # at a horizon of 1; further ahead, neighbouring errors are more alike
ZERO_GROUPS = 8  # by the chance of a zero; each has its own shape


def fit(
    data: lightgbm.Dataset, rows: Rows, before: np.ndarray, errors: np.ndarray, source: Source
) -> Arrays:
    """`before` are the linear start's errors, and `errors` those that the trees left of them."""
    count, horizon = len(errors), source.setup.horizon
    typical = np.average(np.abs(errors), weights=rows.weight) + 1e-9
    leaf_size = np.clip(LEAF_TARGETS * np.sqrt(horizon) / rows.targets, 0.02, 0.25) * count
    width = Boosting(data, SETTINGS | {"min_data_in_leaf": int(leaf_size) + 1})
    width.grow(log_size(np.abs(errors) / typical, np.where(rows.is_withheld, 0.0, 1.0)), ROUNDS)
    errors = errors / np.exp(width.scores)
    errors[~rows.is_withheld] *= _flattery(before, errors, rows.is_withheld)
    # The withheld rows lie among the others, and in a short series that flatters them too.
    errors *= 1 + min(2 * horizon / rows.targets, 0.5)
    if not source.weights["has_zeros"] or rows.is_zero.all():
        return {"width": width.packed(), "shape": np.quantile(errors, LEVELS)[None]}

    zeros = Boosting(data, SETTINGS | {"min_data_in_leaf": max(count // 200, 20)})
    zeros.grow(squared(rows.is_zero, np.ones(count)), ROUNDS)
    others = np.flatnonzero(~rows.is_zero)
    groups = np.array_split(others[np.argsort(zeros.scores[others])], min(ZERO_GROUPS, len(others)))
    return {
        "width": width.packed(),
        "zeros": zeros.packed(),
        "chances": np.array([zeros.scores[group].mean() for group in groups]),
        "shape": np.array([np.quantile(errors[group], LEVELS) for group in groups]),
    }


def _flattery(before: np.ndarray, errors: np.ndarray, is_withheld: np.ndarray) -> float:
    """How much larger the withheld errors are, beyond what a harder stretch of time explains."""
    if not is_withheld.any():
        return 1
    excess, hardness = (
        np.abs(values[is_withheld]).mean() / (np.abs(values[~is_withheld]).mean() + 1e-9)
        for values in (errors, before)
    )
    return float(max(excess / max(hardness, 1), 1))


def offsets(weights: Arrays, scores: Arrays, levels: np.ndarray, is_median: bool) -> np.ndarray:
    """(N, Q) from the point to each quantile; NaN where that is zero.

    `scores` are what each set of trees predicts, and `is_median` says what the point is.
    """
    shape, width = weights["shape"], np.exp(scores["width"])[:, None]
    if "zeros" not in scores:
        middle = is_median * np.interp(0.5, LEVELS, shape[0])
        return width * (np.interp(levels, LEVELS, shape[0]) - middle)
    chance = np.clip(scores["zeros"], 0, 0.9999)[:, None]
    above = (levels - chance) / (1 - chance)
    column = np.rint(np.interp(above, LEVELS, np.arange(len(LEVELS)))).astype(int)
    group = np.interp(chance, weights["chances"], np.arange(len(shape)))
    lower, upper = shape[group.astype(int), column], shape[np.ceil(group).astype(int), column]
    return np.where(above > 0, width * (lower + (upper - lower) * (group % 1)), np.nan)
