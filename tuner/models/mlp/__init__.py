"""The autoregressive MLP: a window of lags in, the next value or the whole horizon out."""

from tuner.family import (
    Cost,
    DataSize,
    Forecaster,
    Narrowing,
    Params,
    Setup,
    Shape,
    Trainer,
    Traits,
)
from tuner.models.neural.traits import FLOPS, network_cost, window_narrowing
from tuner.panel import Arrays, Panel

LONGEST_LOOKBACK = 1024
LONGEST_RECURSION = 48
MOST_RECURSIVE_POINTS = 10_000  # in a fold; beyond that, sampling paths costs more than training


def _cost(params: Params, size: DataSize) -> Cost:
    lookback, width, layers = params["lookback"], params["width"], params["layers"]
    outputs = 1 if params["strategy"] == "recursive" else size.horizon
    inputs = lookback + 2 * size.covariates * size.horizon
    weights = width * (inputs + (layers - 1) * width + 3 * outputs) + lookback * outputs
    overhead = 3.5e-4 + 2e-9 * weights
    window = 3 * weights / FLOPS + 3e-9 * (inputs + layers * width + 3 * outputs)
    if params.get("decoder"):
        overhead += 3e-4
        window += outputs * (2.5e-7 + 3e-8 * size.covariates)
    passes = 1 if outputs == size.horizon else 32 * size.horizon
    return network_cost(params, size, overhead, window, passes)


def _narrow(shape: Shape) -> dict[str, Narrowing]:
    size = shape.size
    points = size.forecasts * size.horizon
    can_recur = 1 < size.horizon <= LONGEST_RECURSION and points <= MOST_RECURSIVE_POINTS
    return window_narrowing(shape, LONGEST_LOOKBACK) | {
        "strategy": Narrowing(only=None if can_recur else "direct"),
    }


TRAITS = Traits(
    trains_with=("torch",),
    forecasts_with=("torch",),
    preload=("tuner.models.mlp.network", "tuner.models.neural.training"),
    loading=2,
    cost=_cost,
    narrow=_narrow,
    trust=0.18,
    is_default=True,
)


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.mlp.network import MLP
    from tuner.models.neural.training import NeuralTrainer

    return NeuralTrainer(MLP, panel, params, setup, state)


def forecaster(weights: Arrays, params: Params, setup: Setup) -> Forecaster:
    from tuner.models.mlp.network import MLP
    from tuner.models.neural.forecasting import NeuralForecaster

    return NeuralForecaster(MLP, weights, params, setup)
