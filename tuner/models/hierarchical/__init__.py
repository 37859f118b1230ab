"""The hierarchical model: a drifting level per destination, seasons, and pair affinities.

    z[o, d, t] ~ Normal(level[d, t] + seasonal_o[o, t] + seasonal_d[d, t] + pair[o, d] + x . beta,
                        scale_o[o] + scale_d[d])

`z` is the transformed target and `level` a random walk. Training needs JAX; forecasting does not.
"""

from tuner.family import Cost, DataSize, Narrowing, Params, Setup, Shape, Trainer, Traits
from tuner.models.hierarchical.forecast import HierarchicalForecaster
from tuner.panel import Arrays, Panel

SHORTEST_HISTORY = 64  # for data with a short season or none


def _cost(params: Params, size: DataSize) -> Cost:
    cells = size.series * min(params["history"], size.length)
    return Cost(fit=0.3 + 1e-6 * cells, step=2e-4 + 2e-8 * cells)


def _narrow(shape: Shape) -> dict[str, Narrowing]:
    return {
        "history": Narrowing(least=SHORTEST_HISTORY, most=shape.training),
        "period": Narrowing(most=max(shape.training // 2, 1)),
    }


TRAITS = Traits(
    trains_with=("jax", "numpyro", "optax"),
    runs_on="jax",
    loading=10,  # to import JAX and compile a shape not seen before
    cost=_cost,
    narrow=_narrow,
    trust=0.04,
    is_default=True,
)

forecaster = HierarchicalForecaster


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.hierarchical.fit import HierarchicalTrainer

    return HierarchicalTrainer(panel, params, setup, state)
