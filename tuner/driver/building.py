"""Puts fits on all the data together as the model that ships."""

from collections.abc import Sequence
from dataclasses import replace

from tuner.data import Dataset
from tuner.evaluation.backtest import Backtest
from tuner.execution.worker import Outcome
from tuner.export.model import About, Model
from tuner.forecast import calibration
from tuner.forecast.fitted import Fitted
from tuner.forecast.recipe import Recipe


def build_model(
    dataset: Dataset,
    recipe: Recipe,
    fits: Sequence[Outcome],
    about: About,
    backtest: Backtest | None = None,
) -> Model:
    """`fits` are the members', in order. The finish keeps only the rules that the data obey."""
    y = dataset.panel.y
    whole = recipe.finish.whole and calibration.is_whole(y)
    finish = replace(recipe.finish, nonnegative=calibration.is_nonnegative(y), whole=whole)
    fitted = Fitted(replace(recipe, finish=finish), [fit.weights or {} for fit in fits], {})
    return Model(fitted, dataset.tail(max(fit.context for fit in fits)), about)
