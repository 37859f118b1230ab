"""The linear start. It carries trends and cycles, which trees learn slowly and cannot extend."""

import numpy as np

from tuner.panel import Arrays

PENALTIES = np.array([3e-4, 3e-3, 0.02, 0.1, 0.5, 3])
EXTREME = 0.002  # the share of a column at each end beyond which its effect stops growing
REWEIGHTINGS = 2


def _design(x: np.ndarray, weights: Arrays, horizon: int) -> np.ndarray:
    """Each column as it is, fading over the first steps, and growing with the step ahead."""
    values = np.clip(np.nan_to_num(x[:, weights["linear_columns"]]), *weights["linear_bounds"])
    values = np.column_stack([values, np.ones(len(x), np.float32)])
    steps = x[:, :1]
    shapes = [np.exp(-steps / (1 + horizon / 12)), (steps + 1) / horizon - 0.5]
    return np.concatenate([values, *(values * shape for shape in shapes)], axis=1)


def predict(x: np.ndarray, weights: Arrays, horizon: int) -> np.ndarray:
    return _design(x, weights, horizon) @ weights["linear"]


def fit(
    x: np.ndarray,
    z: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    priors: dict[int, float],
    horizon: int,
    is_robust: bool,
) -> tuple[Arrays, np.ndarray]:
    """A ridge regression toward the priors, and each row's prediction by a fit without its fold."""
    columns = np.array(list(priors))
    values = np.nan_to_num(x[:, columns])
    # Zeros are left out, or the bounds of a rare event's column would shut it out.
    bounds = np.array(
        [np.quantile(np.append(v[v != 0], 0), (EXTREME, 1 - EXTREME)) for v in values.T], np.float32
    ).T
    bounds = np.stack([np.minimum(bounds[0], 0), np.maximum(bounds[1], 0)])
    has_prior = np.array(list(priors.values())) != 0
    bounds[:, has_prior] = [[-np.inf], [np.inf]]
    weights = {"linear_columns": columns, "linear_bounds": bounds}
    design = _design(x, weights, horizon)
    prior = np.pad(list(priors.values()), (0, design.shape[1] - len(priors)))
    units = np.sqrt(np.average(design**2, axis=0, weights=weight))
    units = np.where(units > 0, units, 1)
    units[len(priors) + 1 :] *= 1.5
    rest, design = z - design @ prior, design / units.astype(np.float32)

    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    blocks = [design[part] for part in parts]
    unseen = np.zeros(len(z))
    for _ in range(REWEIGHTINGS if is_robust else 1):
        error = np.abs(rest - unseen)
        trust = weight / (error + 0.5 * np.median(error) + 1e-3) if is_robust else weight
        trust = trust / trust.sum()
        weighted = [b.T * trust[p].astype(np.float32) for b, p in zip(blocks, parts, strict=True)]
        grams = np.array([w @ block for w, block in zip(weighted, blocks, strict=True)], float)
        moments = np.array([w @ rest[part] for w, part in zip(weighted, parts, strict=True)])
        tried = np.empty((len(z), len(PENALTIES)))
        for block, part, gram, moment in zip(blocks, parts, grams, moments, strict=True):
            tried[part] = block @ _solve(grams.sum(0) - gram, moments.sum(0) - moment)
        best = np.argmin(weight @ np.abs(rest[:, None] - tried) ** (1 if is_robust else 2))
        unseen = tried[:, best]
    coefficients = prior + _solve(grams.sum(0), moments.sum(0))[:, best] / units
    return weights | {"linear": coefficients}, z - rest + unseen


def _solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """(columns, penalties)"""
    values, vectors = np.linalg.eigh(gram)
    return vectors @ ((vectors.T @ moment)[:, None] / (values[:, None] + PENALTIES))
