"""The hierarchical model: a drifting level per destination, seasons, and pair affinities.

    z[o, d, t] ~ Normal(level[d, t] + seasonal_o[o, t] + seasonal_d[d, t] + pair[o, d] + x . beta,
                        scale_o[o] + scale_d[d])

`z` is the transformed target and `level` a random walk. Training needs JAX; forecasting does not.
"""

from tuner.family import Params, Setup, Trainer
from tuner.models.hierarchical.forecast import HierarchicalForecaster
from tuner.panel import Arrays, Panel

forecaster = HierarchicalForecaster


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.hierarchical.fit import HierarchicalTrainer

    return HierarchicalTrainer(panel, params, setup, state)
