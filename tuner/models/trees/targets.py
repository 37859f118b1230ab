"""The scale on which targets are modelled."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Params, Setup
from tuner.panel import Panel

KNEE = 0.1  # of a series' typical size; the logarithm turns into a straight line below it
LOG_REACH = np.log(50)  # from a series' typical size or its recent level, whichever is greater


def effective(params: Params, setup: Setup) -> Params:
    """A median survives a transform, but a mean does not."""
    return params | {"transform": "none"} if setup.wants_mean else params


def sizes(panel: Panel) -> np.ndarray:
    """(S + 1,) the mean size of each series' values other than zero, then that of a new series."""
    own = observed_mean(np.where(panel.y == 0, np.nan, np.abs(panel.y)), 1)
    usual = np.median(own[own > 0]) if own.any() else 1.0
    return np.append(np.where(own > 0, own, usual), usual)


@dataclass(frozen=True)
class Transform:
    """Each kind keeps zero at zero and takes negative values."""

    kind: str
    sizes: np.ndarray  # broadcasts against the values

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self.kind == "log":
            return np.sign(y) * np.log1p(np.abs(y) / (KNEE * self.sizes))
        if self.kind == "sqrt":
            return np.sign(y) * (np.sqrt(np.abs(y) / self.sizes + KNEE) - np.sqrt(KNEE))
        return y

    def inverse(self, z: np.ndarray, level: np.ndarray) -> np.ndarray:
        """`level` is the recent mean of what `forward` gave."""
        if self.kind == "log":
            most = np.maximum(np.abs(level), np.log1p(1 / KNEE)) + LOG_REACH
            return np.sign(z) * np.expm1(np.minimum(np.abs(z), most)) * KNEE * self.sizes
        if self.kind == "sqrt":
            return z * (np.abs(z) + 2 * np.sqrt(KNEE)) * self.sizes
        return z
