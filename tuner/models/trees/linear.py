"""The linear start. It carries trends and cycles, which trees learn slowly and cannot extend."""

import numpy as np

from tuner.family import Setup
from tuner.models.trees.rows import Rows
from tuner.panel import Arrays

PENALTIES = np.array([1e-3, 0.015, 0.1, 0.5, 3])
SHARPNESS = 50  # the penalties are averaged; one with a 2% greater loss counts a third as much
BY_STEP_UNIT = 1.5  # makes a column's change with the step ahead dearer than its plain effect
EXTREME = 0.002  # the share of a column at each end beyond which its effect stops growing


def predict(x: np.ndarray, weights: Arrays, setup: Setup) -> np.ndarray:
    return _design(x, weights, setup.horizon) @ weights["linear"]


def fit(rows: Rows, setup: Setup) -> tuple[Arrays, np.ndarray]:
    """A ridge regression toward the priors, and each row's prediction by a fit without its fold."""
    columns, priors = np.array(list(rows.priors)), np.array(list(rows.priors.values()))
    bounds = np.array([_bounds(rows.x[:, column]) for column in columns], np.float32)
    bounds[priors != 0] = -np.inf, np.inf
    weights = {"linear_columns": columns, "linear_bounds": bounds.T}
    design = _design(rows.x, weights, setup.horizon)
    prior = np.pad(priors, (0, design.shape[1] - len(priors)))
    # Measured where a column is present, so that one with little evidence is held to its prior.
    units = np.sqrt(rows.weight @ design**2 / (rows.weight @ (design != 0) + 1e-9))
    units = np.where(units > 0, units, 1)
    units[len(priors) + 1 :] *= BY_STEP_UNIT
    start = design @ prior
    change, unseen = _ridge(design / units.astype(np.float32), rows.z - start, rows, setup)
    return weights | {"linear": prior + change / units}, start + unseen


def _bounds(values: np.ndarray) -> tuple[float, float]:
    """Zeros are left out, or a rare event would lie beyond the bounds of its own column."""
    low, high = np.quantile(np.append(values[np.abs(values) > 0], 0), (EXTREME, 1 - EXTREME))
    return min(low, 0), max(high, 0)


def _design(x: np.ndarray, weights: Arrays, horizon: int) -> np.ndarray:
    """Each column and a constant: as it is, fading over the first steps, and growing with them."""
    values = np.clip(np.nan_to_num(x[:, weights["linear_columns"]]), *weights["linear_bounds"])
    values, steps = np.column_stack([values, np.ones(len(x), np.float32)]), x[:, :1]
    shapes = [np.exp(-steps / (1 + horizon / 12)), (steps + 1) / horizon - 0.5]
    return np.concatenate([values, *(values * shape for shape in shapes)], axis=1)


def _ridge(x: np.ndarray, z: np.ndarray, rows: Rows, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """For a median, it is fitted twice, with rows weighed down by their errors so far."""
    # The folds of a short series are too alike to show how little it can support.
    penalties = PENALTIES + np.sqrt(setup.horizon) / rows.targets

    def solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(gram)
        return vectors @ ((vectors.T @ moment)[:, None] / (np.abs(values[:, None]) + penalties))

    parts = [np.flatnonzero(rows.folds == fold) for fold in np.unique(rows.folds)]
    unseen, tried = np.zeros(len(z)), np.empty((len(z), len(penalties)))
    for _ in range(1 if setup.wants_mean else 2):
        error = np.abs(z - unseen)
        trust = rows.weight / (1 if setup.wants_mean else error + np.median(error) / 2 + 1e-3)
        root = np.sqrt(trust / trust.sum()).astype(np.float32)
        blocks = [x[part] * root[part, None] for part in parts]
        grams = np.array([block.T @ block for block in blocks], float)
        moments = np.array([(z * root)[p] @ block for p, block in zip(parts, blocks, strict=True)])
        for part, gram, moment in zip(parts, grams, moments, strict=True):
            tried[part] = x[part] @ solve(grams.sum(0) - gram, moments.sum(0) - moment)
        losses = rows.weight @ np.abs(z[:, None] - tried) ** (2 if setup.wants_mean else 1) + 1e-12
        shares = (losses.min() / losses) ** SHARPNESS
        shares /= shares.sum()
        unseen = tried @ shares
    return solve(grams.sum(0), moments.sum(0)) @ shares, unseen
