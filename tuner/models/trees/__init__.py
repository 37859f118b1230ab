"""Gradient-boosted trees over a linear start: one model for every series and step ahead."""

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
from tuner.panel import Arrays, Panel


def _cost(params: Params, size: DataSize) -> Cost:
    """Boosting often stops early, so these are the seconds of a fit that runs to its end."""
    rows = min(params["rows"], size.series * size.length * size.horizon)
    features = 50 + 7 * min(size.covariates, 24)
    boosting = params["rounds"] * (2e-4 + 1e-5 * params["leaves"] + 2e-9 * rows * features)
    point = 4e-6 + 3e-8 * params["rounds"]
    return Cost(fit=0.05 + 3e-7 * rows * features + boosting, step=0, forecast=point * size.horizon)


def _narrow(shape: Shape) -> dict[str, Narrowing]:
    has_years = WEEKS <= shape.setup.year <= shape.size.length
    return {
        "last_year": Narrowing(only=None if has_years else False),
        "calendar": Narrowing(only=None if shape.has_calendar else "none"),
        "transform": Narrowing(only="none" if shape.setup.wants_mean else None),
        "ids": Narrowing(only=False if shape.size.series == 1 else None),
    }


TRAITS = Traits(
    trains_with=("lightgbm",),
    forecasts_with=("lightgbm",),
    runs_on="cpu",
    preload=("tuner.models.trees.training",),
    cost=_cost,
    narrow=_narrow,
    effort="rows",
    trust=0.27,
    is_default=True,
)


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Trainer:
    from tuner.models.trees.training import fit

    return Stepless(lambda: fit(panel, params, setup))


def forecaster(weights: Arrays, params: Params, setup: Setup) -> Forecaster:
    from tuner.models.trees.forecasting import TreeForecaster

    return TreeForecaster(weights, params, setup)
