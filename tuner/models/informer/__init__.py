"""The Informer (Zhou et al., 2021): ProbSparse attention, distilling and a one-pass decoder."""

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
SHORTEST_PATCH = 4
# The paper's model, which is what a configuration without these parameters means.
PLAIN: Params = {"patch": 1, "shortcuts": False, "period": 1, "periods": 0, "embed_ids": False}


def _cost(params: Params, size: DataSize) -> Cost:
    params = PLAIN | params
    lookback, width, layers = params["lookback"], params["width"], params["layers"]
    behind, ahead = (-(-steps // params["patch"]) for steps in (lookback, size.horizon))
    encoded = behind * (2 - 0.5 ** (layers - 1) if params["distil"] else layers)
    tokens = encoded + 0.5 * behind * (1 + params["decoder_share"]) + 2 * ahead
    attention = 3e-8 * params["heads"] * params["factor"]
    token = 15 * width**2 / FLOPS + 8e-9 * (width + params["feed_forward"]) + attention
    values = (2 * lookback + size.horizon) * (3 + size.covariates)  # read into tokens, or written
    linear = 3 * (values * width + lookback * size.horizon * params["shortcuts"]) / FLOPS
    window = tokens * token + 2e-9 * values + linear
    return network_cost(params, size, 1.2e-3 + 8e-4 * layers, window)


def _narrow(shape: Shape) -> dict[str, Narrowing]:
    shortest = max(SHORTEST_PATCH, shape.setup.season // 8, shape.size.horizon // 32)
    return window_narrowing(shape, LONGEST_LOOKBACK) | {"patch": Narrowing(least=shortest)}


TRAITS = Traits(
    trains_with=("torch",),
    forecasts_with=("torch",),
    preload=("tuner.models.informer.network", "tuner.models.neural.training"),
    loading=2,
    cost=_cost,
    narrow=_narrow,
    trust=0.08,
    is_default=True,
)


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.informer.network import Informer
    from tuner.models.neural.training import NeuralTrainer

    return NeuralTrainer(Informer, panel, params, setup, state)


def forecaster(weights: Arrays, params: Params, setup: Setup) -> Forecaster:
    from tuner.models.informer.network import Informer
    from tuner.models.neural.forecasting import NeuralForecaster

    return NeuralForecaster(Informer, weights, params, setup)
