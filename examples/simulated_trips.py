"""The hierarchical model on simulated 50 x 50 hourly data, where the truth is known.

python examples/simulated_trips.py [STEPS]
"""

import sys
import time
from dataclasses import dataclass

import numpy as np

from tuner.family import Setup
from tuner.models import hierarchical
from tuner.panel import Panel

PERIOD, TRAINING, HORIZON = 168, 2160, 336
DRIFT_SCALE = 0.01
LEVELS = tuple(n / 10 for n in range(1, 10))


@dataclass
class Simulation:
    y: np.ndarray  # (origin, destination, time)
    seasonal: np.ndarray  # with the pair's affinity
    level: np.ndarray
    scale: np.ndarray


def simulate(stations=50, seed=0):
    rng, length = np.random.default_rng(seed), TRAINING + HORIZON
    seasonal = (
        rng.normal(0, 0.6, (stations, 1, PERIOD))
        + rng.normal(0, 0.6, (1, stations, PERIOD))
        + rng.normal(0, 0.5, (stations, stations, 1))
    )
    level = rng.normal(0, DRIFT_SCALE, (stations, length)).cumsum(axis=1)
    scale = rng.uniform(0.1, 0.3, (stations, 1)) + rng.uniform(0.1, 0.3, (1, stations))
    y = seasonal[..., np.arange(length) % PERIOD] + level
    y += scale[..., None] * rng.standard_normal(y.shape, np.float32)
    return Simulation(y, seasonal, level, scale)


def as_panel(y):
    """Training values (origin, destination, time) as the arrays that a family takes."""
    count, length = y.shape[0] * y.shape[1], y.shape[2]
    return Panel(
        y=y.reshape(count, length),
        known=np.zeros((count, length + HORIZON, 0), np.float32),
        past=np.zeros((count, length, 0), np.float32),
        static=np.zeros((count, 0), np.float32),
        calendar=np.zeros((length + HORIZON, 0), np.int16),
        calendar_sizes=np.zeros(0, int),
        series=np.arange(count),
        groups=np.stack(np.divmod(np.arange(count), y.shape[1]), axis=1),
    )


def settings(steps):
    params = {"history": TRAINING, "period": PERIOD, "transform": "none", "drift_limit": 0.5}
    return params | {"learning_rate": 0.05, "steps": steps}, Setup(HORIZON, PERIOD, LEVELS, "crps")


def fit_and_forecast(y, steps):
    """The fitted weights, and quantiles (series, step, level)."""
    panel, (params, setup) = as_panel(y[..., :TRAINING]), settings(steps)
    trainer = hierarchical.trainer(panel, params, setup)
    trainer.advance(steps)
    weights, rows = trainer.weights(), np.arange(len(panel.y))
    forecaster = hierarchical.forecaster(weights, params, setup)
    return weights, forecaster.predict(panel, rows, panel.ends())[..., 1:]


def crps(y, quantiles):
    miss = y[..., TRAINING:].reshape(-1, HORIZON, 1) - quantiles
    return 2 * (miss * (np.array(LEVELS) - (miss < 0))).mean()


def recovery(truth, weights, quantiles):
    centre, spread = weights["standardisation"][:, 0]
    # Seasons and level are identified only in their sum, so that is what is compared.
    fitted = centre + spread * (weights["seasonal"] + weights["level"][:, None])
    actual = (truth.seasonal + truth.level[:, [TRAINING - 1]]).reshape(fitted.shape)
    future = truth.y[..., TRAINING:].reshape(-1, HORIZON)
    inside = (quantiles[..., 0] <= future) & (future <= quantiles[..., -1])
    return {
        "drift scale over the truth": spread * weights["drift_scale"] / DRIFT_SCALE,
        "noise scales, mean error": abs(spread * weights["scale"] / truth.scale.ravel() - 1).mean(),
        "level + seasons, rms error": np.sqrt(((fitted - actual) ** 2).mean()),
        "80% band, first day": inside[:, :24].mean(),
        "80% band, last day": inside[:, -24:].mean(),
        "CRPS": crps(truth.y, quantiles),
    }


if __name__ == "__main__":
    truth, started = simulate(), time.perf_counter()
    fitted = fit_and_forecast(truth.y, int(sys.argv[1]) if sys.argv[1:] else 8000)
    for name, value in recovery(truth, *fitted).items():
        print(f"{name}: {value:.4f}")
    print(f"{time.perf_counter() - started:.1f} s")
