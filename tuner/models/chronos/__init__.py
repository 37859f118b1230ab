"""Chronos-2, a pretrained forecaster. A fit only chooses what the network is shown."""

from numpy._core._multiarray_umath import __cpu_features__

from tuner.family import (
    Cost,
    DataSize,
    Forecaster,
    Narrowing,
    Params,
    Setup,
    Shape,
    Stepless,
    Trainer,
    Traits,
)
from tuner.models.calendar import WEEKS
from tuner.models.chronos.weights import WEIGHTS
from tuner.panel import Arrays, Panel

PATCH, LONGEST_CONTEXT, REACH = 16, 8192, 1024  # of the published network, in steps
MOST_COVARIATES = 5  # variates that the user's columns become; each costs as much as the target
TOKEN_SECONDS = 0.75e-3 if __cpu_features__.get("AVX512VNNI") else 1.3e-3  # on one core


def _cost(params: Params, size: DataSize) -> Cost:
    columns = params["known"] * (size.covariates - size.past) + params["past"] * size.past
    variates = 1 + min(columns, MOST_COVARIATES) + params["holidays"] + params["last_year"]
    context = min(params["context"], size.length)
    tokens = sum(
        (min(context + done, LONGEST_CONTEXT) + min(size.horizon - done, REACH)) / PATCH + 2
        for done in range(0, size.horizon, REACH)
    )
    grouping = 1.25 if variates > 1 else 1
    return Cost(fit=0.02, step=0, forecast=TOKEN_SECONDS * grouping * variates * tokens)


def _narrow(shape: Shape) -> dict[str, Narrowing]:
    size, setup = shape.size, shape.setup
    offered = {
        "known": size.covariates > size.past,
        "past": size.past > 0,
        "holidays": shape.has_holidays and setup.year >= WEEKS,
        "last_year": setup.year > 1 and 1.1 * max(setup.year, setup.horizon) <= shape.training,
    }
    absent = {name: Narrowing(only=False) for name, is_there in offered.items() if not is_there}
    return absent | {"context": Narrowing(most=size.length, most_if_asked=LONGEST_CONTEXT)}


TRAITS = Traits(
    trains_with=("torch", "safetensors"),
    forecasts_with=("torch", "safetensors"),
    preload=("tuner.models.chronos.forecast",),
    loading=2,
    cost=_cost,
    narrow=_narrow,
    effort="context",
    trust=0.35,
    is_default=True,
    pretrained=WEIGHTS,
)


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.chronos.inputs import choose

    return Stepless(lambda: choose(panel, params, setup, MOST_COVARIATES))


def forecaster(weights: Arrays, params: Params, setup: Setup) -> Forecaster:
    from tuner.models.chronos.forecast import ChronosForecaster

    return ChronosForecaster(weights, params, setup)
