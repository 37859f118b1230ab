"""Quantiles around a point forecast: small trees give their width, and past errors their shape."""

import lightgbm
import numpy as np

from tuner.models.trees.boosting import Boosting, log_size, squared
from tuner.panel import Arrays

LEVELS = np.concatenate([[0.001, 0.005], np.arange(1, 100) / 100, [0.995, 0.999]])
ROUNDS = 30
SETTINGS = {"num_leaves": 8, "learning_rate": 0.2, "feature_fraction": 0.5}
MANY_ZEROS = 0.05
ZERO_GROUPS = 8


def fit(
    data: lightgbm.Dataset,
    errors: np.ndarray,
    weight: np.ndarray,
    is_withheld: np.ndarray,
    is_zero: np.ndarray,
) -> Arrays:
    """The errors of withheld rows tell by how much the others flatter the model."""
    settings = SETTINGS | {"min_data_in_leaf": max(len(errors) // 50, 20)}
    typical = np.average(np.abs(errors), weights=weight) + 1e-9
    width = Boosting(data, settings)
    width.grow(log_size(np.abs(errors) / typical, np.where(is_withheld, 0.0, 1.0)), ROUNDS)
    errors = errors / np.exp(width.scores)
    if is_withheld.any():
        seen, unseen = (np.abs(errors[rows]).mean() for rows in (~is_withheld, is_withheld))
        errors[~is_withheld] *= max(unseen / (seen + 1e-9), 1)
    if is_zero.mean() < MANY_ZEROS:
        return {"width": width.packed(), "shape": np.quantile(errors, LEVELS)[None]}

    zeros = Boosting(data, settings | {"min_data_in_leaf": max(len(errors) // 200, 20)})
    zeros.grow(squared(is_zero, np.ones(len(errors))), ROUNDS)
    groups = np.array_split(np.argsort(zeros.scores[~is_zero]), ZERO_GROUPS)
    groups = [np.flatnonzero(~is_zero)[group] for group in groups if len(group)]
    return {
        "width": width.packed(),
        "zeros_trees": zeros.packed(),
        "zeros_chances": np.array([zeros.scores[group].mean() for group in groups] or [1]),
        "shape": np.array([np.quantile(errors[group], LEVELS) for group in groups] or [0 * LEVELS]),
    }


def offsets(weights: Arrays, levels: np.ndarray, chance: np.ndarray | None) -> np.ndarray:
    """(N or 1, Q) quantiles of the error in units of its width; NaN where the value is zero.

    `chance` is that of a zero, which takes the lowest levels; other values share the rest.
    """
    shape = weights["shape"]
    if chance is None:
        return np.interp(levels, LEVELS, shape[0])[None]
    place = np.interp(chance, weights["zeros_chances"], np.arange(len(shape)))[:, None]
    above = (levels - chance[:, None]) / (1 - chance[:, None])
    column = np.rint(np.interp(above, LEVELS, np.arange(len(LEVELS)))).astype(int)
    lower, upper = shape[place.astype(int), column], shape[np.ceil(place).astype(int), column]
    return np.where(above > 0, lower + (upper - lower) * (place % 1), np.nan)
