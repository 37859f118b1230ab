"""Transforms of the target, and the step from the network's quantiles to those asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuner.family import Setup
from tuner.models.history import normal_scores

LOG_FLOOR = 0.1  # of a series' mean size: below it, the logarithm turns into a straight line
LARGEST_LOG = 12.0  # or a wide band would overflow
LEVELS_IN_MEAN = 1000


@dataclass(frozen=True)
class Transform:
    """Of values divided by their mean size. Each takes zeros and negative values too."""

    apply: Callable[[np.ndarray], np.ndarray]
    undo: Callable[[np.ndarray], np.ndarray]


TRANSFORMS = {
    "none": Transform(lambda y: y, lambda z: z),
    "sqrt": Transform(lambda y: np.sign(y) * np.sqrt(np.abs(y)), lambda z: z * np.abs(z)),
    "log": Transform(
        lambda y: np.arcsinh(y / LOG_FLOOR),
        lambda z: np.sinh(z.clip(-LARGEST_LOG, LARGEST_LOG)) * LOG_FLOOR,
    ),
}


def readout(levels: tuple[float, ...], setup: Setup) -> np.ndarray:
    """(levels, 1 + Q): multiplies quantiles at `levels` into the point forecast and the job's."""
    even = tuple((np.arange(LEVELS_IN_MEAN) + 0.5) / LEVELS_IN_MEAN)
    point = _interpolation(levels, even if setup.wants_mean else (0.5,)).mean(axis=1)
    return np.column_stack([point, _interpolation(levels, setup.levels)])


def _interpolation(known: tuple[float, ...], wanted: tuple[float, ...]) -> np.ndarray:
    """Straight lines on normal paper, continued into the tails: exact for a normal."""
    have, want = normal_scores(known), normal_scores(wanted)
    below = np.clip(np.searchsorted(have, want) - 1, 0, len(have) - 2)
    share = (want - have[below]) / (have[below + 1] - have[below])
    one = np.eye(len(have))
    return one[:, below] * (1 - share) + one[:, below + 1] * share
