"""LightGBM with losses of our own, so that rows can be withheld and boosters share their bins."""

import zlib
from collections.abc import Callable

import lightgbm
import numpy as np

from tuner.family import Params

Derivatives = tuple[np.ndarray, np.ndarray]  # each row's gradient and curvature
Objective = Callable[[np.ndarray], Derivatives]  # at the scores so far

SETTINGS = {
    "objective": "none",
    "max_bin": 255,  # with fewer, no split could single out a date such as 25 December
    "bin_construct_sample_cnt": 10_000,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,  # more gain little on such tables, and spin while they wait for a busy core
    "verbosity": -1,
}


def binned(x: np.ndarray, categories: int) -> lightgbm.Dataset:
    """The last `categories` columns hold codes."""
    codes = list(range(x.shape[1] - categories, x.shape[1]))
    return lightgbm.Dataset(x, np.zeros(len(x)), categorical_feature=codes, params=SETTINGS)


class Boosting:
    def __init__(self, data: lightgbm.Dataset, settings: Params) -> None:
        self._booster = lightgbm.Booster(SETTINGS | settings, data)
        self.scores = np.zeros(data.num_data())  # before the latest tree

    def grow(self, objective: Objective, rounds: int) -> None:
        def derivatives(scores: np.ndarray, data: lightgbm.Dataset) -> Derivatives:
            self.scores = scores
            return objective(scores)

        for _ in range(rounds):
            self._booster.update(fobj=derivatives)

    def packed(self) -> np.ndarray:
        """LightGBM's own text format, compressed."""
        return np.frombuffer(zlib.compress(self._booster.model_to_string().encode(), 1), np.uint8)


def unpacked(packed: np.ndarray) -> lightgbm.Booster:
    return lightgbm.Booster(model_str=zlib.decompress(packed.tobytes()).decode())


def squared(target: np.ndarray, weight: np.ndarray) -> Objective:
    return lambda scores: (weight * (scores - target), weight)


def absolute(target: np.ndarray, weight: np.ndarray, rounding: float) -> Objective:
    """Rounded at its tip, and minimised as reweighted least squares, which cannot overshoot."""

    def derivatives(scores: np.ndarray) -> Derivatives:
        error = scores - target
        trust = weight / np.sqrt(1 + (error / rounding) ** 2)
        return trust * error, trust

    return derivatives


def log_size(size: np.ndarray, weight: np.ndarray) -> Objective:
    """The scores are the logarithm of the mean size."""
    return lambda scores: (weight * (1 - np.minimum(size * np.exp(-scores), 8)), weight)
