"""A model family of your own: tuner run DATA --horizon 24 --models mlp,examples/recent_median.py

It forecasts the median of the latest values, and learns that forecast's error at each quantile
by stochastic descent on the pinball loss. Its search space is in recent_median.yaml.
"""

import numpy as np

from tuner.models.history import OriginSampler, fill_targets, gather


def recent_median(panel, rows, origins, lookback):
    return np.median(gather(fill_targets(panel.y), rows, origins, -lookback, 0), axis=1)


class Trainer:
    def __init__(self, panel, params, setup, state=None):
        self.panel, self.params, self.setup = panel, params, setup
        self.levels = np.array([0.5, *setup.levels])
        self.sampler = OriginSampler.of(panel, params["lookback"])
        self.offsets = state["offsets"] if state else np.zeros(len(self.levels))
        self.done = int(state["done"]) if state else 0

    def advance(self, steps):
        losses = []
        for step in range(self.done, self.done + steps):
            # Seeded by the step, so that a paused trial goes on exactly as it would have.
            rows, origins = self.sampler.draw(np.random.default_rng([self.setup.seed, step]), 64)
            centre = recent_median(self.panel, rows, origins, self.params["lookback"])
            errors = gather(self.panel.y, rows, origins, 0, self.setup.horizon) - centre[:, None]
            miss = errors[~np.isnan(errors), None] - self.offsets
            slope = self.levels - (miss < 0)
            losses.append((slope * miss).mean())
            self.offsets = self.offsets + self.params["learning_rate"] * losses[-1] * slope.mean(0)
        self.done += steps
        return float(np.mean(losses))

    def state(self):
        return {"offsets": self.offsets, "done": np.array(self.done)}

    def weights(self):
        return {"offsets": self.offsets}


class Forecaster:
    def __init__(self, weights, params, setup):
        self.offsets, self.context, self.setup = weights["offsets"], params["lookback"], setup

    def predict(self, panel, rows, origins):
        centre = recent_median(panel, rows, origins, self.context)
        return np.repeat(centre[:, None, None] + self.offsets, self.setup.horizon, axis=1)


trainer, forecaster = Trainer, Forecaster
