"""A first guess at the posterior from the data's moments.

The guide learns corrections in units of this guess, so one learning rate suits every site and
a few hundred steps are enough.
"""

import numpy as np
from scipy.fft import dct, idct
from scipy.optimize import minimize_scalar

from tuner.models.hierarchical.cells import Cells

DRIFT_RANGE = 1e-4  # the smallest drift scale that the prior allows, over the largest
MIN_SCALE = 1e-3

Guess = dict[str, tuple[np.ndarray, np.ndarray]]  # per site, a location and a scale


def level_gain(length: int) -> np.ndarray:
    """Cosine coefficients of a random walk, per unit of drift. The mean has none."""
    return np.concatenate([[0], 0.5 / np.sin(np.pi * np.arange(1, length) / (2 * length))])


def _drift(
    residual: np.ndarray, noise: np.ndarray, limit: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The likeliest drift scale, as a position in its range, and the drift's posterior given it."""
    gain = level_gain(residual.shape[1])
    coefficients = dct(residual, norm="ortho")

    def variance(position: float) -> np.ndarray:
        return (limit * DRIFT_RANGE ** (1 - position) * gain) ** 2 + noise[:, None]

    def deviance(position: float) -> float:
        expected = variance(position)
        return float((np.log(expected) + coefficients**2 / expected).sum())

    position = minimize_scalar(deviance, bounds=(0.02, 0.98), options={"xatol": 2e-3}).x
    scale = limit * DRIFT_RANGE ** (1 - position)
    mean = coefficients * gain * scale**2 / variance(position)
    return position, mean, scale * np.sqrt(noise[:, None] / variance(position))


def first_guess(cells: Cells, length: int, drift_limit: float) -> Guess:
    counts = cells.counts * cells.present[..., None]
    total = np.maximum(counts.sum(axis=2), 1)
    seen = cells.seen.reshape(*cells.seen.shape[:2], -1)[..., :length]
    crossed = counts.shape[1] > 1

    x = cells.known_residuals.reshape(len(cells.known_residuals), cells.residuals.size)
    gram = (x @ x.T).astype(float) + np.eye(len(x))
    effect = np.linalg.solve(gram, x @ cells.residuals.ravel()).astype(np.float32)
    residuals = (cells.residuals - np.tensordot(effect, cells.known_residuals, 1))[..., :length]
    means = cells.means - np.tensordot(effect, cells.known_means, 1)

    def average(values: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
        totals = weights.sum(axis, keepdims=True)
        return (values * weights).sum(axis, keepdims=True) / np.maximum(totals, 1e-9)

    # Noise and level explain the same variation, so each is estimated in turn from the other.
    variance = (residuals**2).sum(axis=2) / total + MIN_SCALE**2
    for _ in range(3):
        precision = cells.present / variance
        pooled = np.maximum((precision[..., None] * seen).sum(axis=1), 1e-9)
        signal = np.einsum("do,dot->dt", precision.astype(np.float32), residuals) / pooled
        noise = 1 / np.maximum(precision.sum(axis=1), 1e-9)
        position, drift, drift_spread = _drift(signal, noise, drift_limit)
        level = idct(drift * level_gain(length), norm="ortho").astype(np.float32)
        unsure = ((drift_spread * level_gain(length)) ** 2).mean(axis=1, keepdims=True)
        variance = ((residuals - level[:, None] * seen) ** 2).sum(axis=2) / total + unsure
        variance += MIN_SCALE**2

    weights = counts / variance[..., None]
    by_origin, pair = np.zeros_like(means[:1]), np.zeros_like(means[..., :1])
    for _ in range(4 if crossed else 1):
        by_destination = average(means - by_origin - pair, weights, 1)
        if crossed:
            by_origin = average(means - by_destination - pair, weights, 0)
            pair = average(means - by_destination - by_origin, weights, 2)
    misfit = (counts * (means - by_destination - by_origin - pair) ** 2).sum(axis=2) / total
    scale = np.sqrt(variance + misfit)
    weights = counts / scale[..., None] ** 2

    def unsure_by(axis: int, prior: float) -> np.ndarray:
        return (weights.sum(axis, keepdims=True) + prior**-2) ** -0.5

    def log_scale(axis: int) -> tuple[np.ndarray, np.ndarray]:
        mean = average(scale, cells.present, axis) / (1 + crossed) + MIN_SCALE
        return np.log(mean), np.full_like(mean, 0.05)

    guess = {
        "drift_position": (np.log(position / (1 - position)), np.array(0.05)),
        "drift": (drift, drift_spread),
        "destination_seasonal": (by_destination, unsure_by(1, 5)),
        "destination_scale": log_scale(1),
    }
    if crossed:
        guess |= {
            "origin_seasonal": (by_origin, unsure_by(0, 5)),
            "origin_scale": log_scale(0),
            "pair": (pair, unsure_by(2, 1)),
        }
    if len(effect):
        guess["effect"] = (effect, np.full(len(effect), 0.01))
    return {
        site: (np.asarray(location, np.float32), np.asarray(spread, np.float32))
        for site, (location, spread) in guess.items()
    }
