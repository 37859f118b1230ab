"""One fit: draw rows, start with a linear model, boost its errors, then measure their spread."""

from dataclasses import replace

import lightgbm
import numpy as np

from tuner.evaluation.metrics import naive_error, observed_mean
from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.history import moments
from tuner.models.trees import covariates, linear, spread
from tuner.models.trees.boosting import Boosting, Objective, absolute, binned, squared
from tuner.models.trees.rows import Rows
from tuner.models.trees.table import Source
from tuner.models.trees.targets import Transform, effective, sizes
from tuner.models.trees.windows import Spans
from tuner.panel import Arrays, Panel

SAMPLE_CELLS = 2_000_000
MANY_ZEROS = 0.03
CHECK_EVERY = 10  # rounds
PATIENCE = 2  # checks
LATE_SHARE = 0.3  # of the rounds, for after the withheld rows have joined the others
SHARES = np.array([0, 0.25, 0.5, 0.75, 1])  # of the trees' correction
ROUNDING = 0.4  # of the absolute loss, in mean errors


def fit(panel: Panel, params: Params, setup: Setup) -> Arrays:
    params = effective(params, setup)
    rng = np.random.default_rng(setup.seed)
    source = _source(panel, params, setup, rng)
    rows = Rows.drawn(source, rng)
    start, held_out = linear.fit(rows, setup)
    errors, unseen = rows.z - linear.predict(rows.x, start, setup), rows.z - held_out
    data = binned(rows.x, panel.groups.shape[1] if params["ids"] else 0)
    trees, left = _boost(data, rows, errors, unseen, params, setup)
    return source.weights | start | trees | spread.fit(data, rows, unseen, left, source)


def _boost(
    data: lightgbm.Dataset,
    rows: Rows,
    errors: np.ndarray,
    unseen: np.ndarray,
    params: Params,
    setup: Setup,
) -> tuple[Arrays, np.ndarray]:
    """The trees, and the errors that were left before they saw the withheld rows.

    Those rows say when to stop, and how much of the trees' correction to believe. `errors`
    are the linear start's, and `unseen` are what they would be without each row's own fold.
    """
    trees, withheld = Boosting(data, _settings(rows, params, setup)), rows.is_withheld
    wants_mean, rounds = setup.wants_mean, params["rounds"]
    tip = ROUNDING * np.average(np.abs(errors), weights=rows.weight) + 1e-6

    def objective(weight: np.ndarray) -> Objective:
        return squared(errors, weight) if wants_mean else absolute(errors, weight, tip)

    def loss(share: float) -> float:
        misses = np.abs(unseen - share * trees.scores)[withheld]
        return float(rows.weight[withheld] @ misses ** (2 if wants_mean else 1))

    losses: list[float] = []
    while len(losses) * CHECK_EVERY < (1 - LATE_SHARE) * rounds:
        trees.grow(objective(rows.weight * ~withheld), CHECK_EVERY)
        losses.append(loss(1))
        if len(losses) - np.argmin(losses) > PATIENCE:
            break
    share = (1 + 3 * min(SHARES, key=loss)) / 4  # one fold is too little to rule the trees out
    left = unseen - share * trees.scores
    late = round(len(losses) * CHECK_EVERY * LATE_SHARE / (1 - LATE_SHARE))
    trees.grow(objective(rows.weight), late)
    return {"trees": trees.packed(), "share": np.array(share)}, left


def _settings(rows: Rows, params: Params, setup: Setup) -> Params:
    # Rows that forecast one value from different origins count once toward a leaf's size.
    leaf_size = round(params["leaf_size"] * len(rows.z) / rows.targets)
    return {
        "num_leaves": max(params["leaves"], 2),
        "learning_rate": params["learning_rate"],
        "min_data_in_leaf": min(leaf_size, max(len(rows.z) // 20, 2)),
        "feature_fraction": min(params["feature_share"], 1),
        "extra_trees": params["random_splits"],
        "lambda_l2": 5,
        "seed": setup.seed % 2**31,
    }


def _source(panel: Panel, params: Params, setup: Setup, rng: np.random.Generator) -> Source:
    """As many of the series as a fit has time for, and what the features need to know of all."""
    own_sizes = sizes(panel)
    y = Transform(params["transform"], own_sizes[:-1, None]).forward(panel.y)
    counts = (~np.isnan(y)).sum(axis=1)
    cells = panel.length * (1 + (panel.known.shape[2] + panel.past.shape[2]) / 3)
    chosen = rng.permutation(np.flatnonzero(counts > 1))[: max(int(SAMPLE_CELLS / cells), 1)]
    sample = replace(panel, y=y).only(np.sort(chosen))

    change, size = naive_error(sample.y, 1), observed_mean(np.abs(sample.y), 1)
    relative = np.median(change / np.where(size > 0, size, 1))
    weights = {
        "length": np.array(panel.length),
        "sizes": own_sizes,
        "deviations": np.append(np.where(counts > 1, moments(y, 1)[1], np.nan), np.nan),
        "variation": np.array(
            [np.median(change), 0] if params["transform"] == "log" else [0, relative]
        ),
        "is_panel": np.array(len(y) > 1),
        "has_zeros": np.array((y == 0).sum() > MANY_ZEROS * counts.sum() and not (y < 0).any()),
    }
    inputs = ["holidays"]
    if params["calendar"] in ("year", "all") and Spans(setup, panel.length, reads_years=True).years:
        inputs.append("day_of_year")
    if params["calendar"] == "all":
        inputs.append("day_of_month")
    weights |= calendar.learn(sample, setup, inputs) | covariates.choose(sample)
    return Source(sample, weights, params, setup)
