"""A panel as the model sees it: transformed, on a destination x origin x time grid."""

from typing import NamedTuple

import numpy as np

from tuner.models.history import moments
from tuner.panel import Panel

LINEAR = ("standard", "none")  # scaled per series, and all together
SPARSEST_GRID = 4  # cells per series; beyond it the ids are nested, not crossed


def transform(y: np.ndarray, name: str) -> np.ndarray:
    if name in LINEAR:
        return y
    return np.sign(y) * (np.log1p(np.abs(y)) if name == "log1p" else np.sqrt(np.abs(y)))


def invert(z: np.ndarray, name: str) -> np.ndarray:
    if name in LINEAR:
        return z
    return np.sign(z) * (np.expm1(np.minimum(np.abs(z), 80)) if name == "log1p" else z**2)


def standardisation(values: np.ndarray, name: str) -> np.ndarray:
    """(2, S) centre and spread that bring transformed values to the size that the priors assume."""
    centre, spread = moments(values, 1)
    if name != "standard":  # pooled, so that differences between series stay in the model
        pooled = moments(values, (0, 1))
        centre, spread = np.full_like(centre, pooled[0]), np.full_like(spread, pooled[1])
    return np.array([centre, spread])


def place(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each series' destination and origin. Without two crossed ids there is one origin."""
    count = len(panel.y)
    if panel.groups.shape[1] >= 2:
        origin = np.unique(panel.groups[:, 0], return_inverse=True)[1]
        destination = np.unique(panel.groups[:, 1:], axis=0, return_inverse=True)[1].ravel()
        if (origin.max() + 1) * (destination.max() + 1) <= SPARSEST_GRID * count:
            return destination, origin
    return np.arange(count), np.zeros(count, int)


class Cells(NamedTuple):
    """Sufficient statistics over D destinations, O origins, C cycles of P phases, K covariates."""

    present: np.ndarray  # (D, O) whether the pair has any value
    seen: np.ndarray  # (D, O or 1, C, P); one origin stands for all if their gaps are the same
    counts: np.ndarray  # (D, O or 1, P)
    means: np.ndarray  # (D, O, P) of the target at each phase
    residuals: np.ndarray  # (D, O, C * P) target less its phase's mean; 0 where missing
    squares: np.ndarray  # (D, O) sum of squared residuals
    known_means: np.ndarray  # (K, D, O, P)
    known_residuals: np.ndarray  # (K, D, O, C * P)


def summarise(
    z: np.ndarray, known: np.ndarray, destination: np.ndarray, origin: np.ndarray, period: int
) -> Cells:
    """From z (S, T) and known (S, T, K). Phase 0 is the first step."""
    shape = (destination.max() + 1, origin.max() + 1, -(-z.shape[1] // period), period)

    def on_grid(values: np.ndarray) -> np.ndarray:
        grid = np.zeros((*shape[:2], shape[2] * period), np.float32)
        grid[destination, origin, : z.shape[1]] = np.where(np.isnan(z), 0, values)
        return grid.reshape(shape)

    seen = on_grid(np.ones(1))
    counts = seen.sum(axis=2)

    def centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grid = on_grid(values)
        means = grid.sum(axis=2) / np.maximum(counts, 1)
        return means, ((grid - means[:, :, None]) * seen).reshape(*shape[:2], -1)

    means, residuals = centred(z)
    known_means = np.zeros((known.shape[2], *means.shape), np.float32)
    known_residuals = np.zeros((known.shape[2], *residuals.shape), np.float32)
    for column in range(known.shape[2]):
        known_means[column], known_residuals[column] = centred(known[..., column])
    present, shared = counts.any(axis=2), seen.max(axis=1, keepdims=True)
    if (seen == shared)[present].all():
        seen = shared
    squares = (residuals**2).sum(axis=2)
    return Cells(
        present, seen, seen.sum(axis=2), means, residuals, squares, known_means, known_residuals
    )
