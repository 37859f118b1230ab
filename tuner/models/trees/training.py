"""One fit: sample rows, start with a linear model, boost its errors, then measure their spread."""

from dataclasses import dataclass, replace

import numpy as np

from tuner.evaluation.metrics import SCALE_FREE, naive_error, observed_mean
from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.history import OriginSampler, moments
from tuner.models.trees import linear, spread
from tuner.models.trees.boosting import Boosting, Objective, absolute, binned, squared
from tuner.models.trees.features import Features, Points, Table
from tuner.models.trees.targets import Transform, sizes
from tuner.panel import Arrays, Panel

SAMPLE_CELLS = 3_000_000
MOST_COVARIATES = 24
FOLDS = 5
CHECK_EVERY = 10  # rounds
PATIENCE = 2  # checks
LATE_SHARE = 0.3  # of the rounds, for after the withheld rows have joined the others


@dataclass(frozen=True)
class TreeTrainer:
    """A fit takes seconds and stops by itself, so it has no steps to pause between."""

    panel: Panel
    params: Params
    setup: Setup

    def advance(self, steps: int) -> float:
        return 0.0

    def state(self) -> Arrays:
        return {}

    def weights(self) -> Arrays:
        params, setup, rng = self.params, self.setup, np.random.default_rng(self.setup.seed)
        weights = {"offsets": sizes(self.panel), "length": np.array(self.panel.length)}
        transform = Transform(params["transform"], weights["offsets"][:-1, None])
        whole = replace(self.panel, y=transform.forward(self.panel.y))
        deviations = moments(whole.y, 1)[1]
        weights["deviations"] = np.append(deviations, 0)
        cells = whole.y.size * (1 + whole.known.shape[2] / 4)
        count = max(int(len(whole.y) * SAMPLE_CELLS / cells), 1)
        chosen = np.sort(rng.permutation(len(whole.y))[:count])
        panel = whole.only(chosen)
        inputs = {"all": ["day_of_month", "day_of_year"], "year": ["day_of_year"]}.get(
            params["calendar"], []
        )
        weights |= calendar.learn(panel, setup, ["holidays", *inputs]) | _describe(panel, params)

        features = Features(panel, weights, params, setup)
        points, counts = _sample(features, rng)
        table = features.table(points)
        y = panel.y[points.rows, points.targets].ravel()
        x, z = table.matrix(), table.scaled(y[:, None] - table.level).ravel()
        weight = counts * _importance(features, points, table, weights["offsets"][chosen])
        weight = weight / weight.mean() if weight.any() else weight + 1
        folds = _folds(points.targets.ravel(), setup.horizon)
        start, unseen = linear.fit(
            x, z, weight, folds, table.priors, setup.horizon, not setup.wants_mean
        )
        seen = linear.predict(x, start, setup.horizon)
        return weights | start | self._boost(x, z - seen, z - unseen, weight, folds == 0, y == 0)

    def _boost(
        self,
        x: np.ndarray,
        errors: np.ndarray,
        unseen_errors: np.ndarray,
        weight: np.ndarray,
        is_withheld: np.ndarray,
        is_zero: np.ndarray,
    ) -> Arrays:
        params, setup = self.params, self.setup
        if is_withheld.all():
            is_withheld = ~is_withheld
        data = binned(x, self.panel.groups.shape[1] if params["ids"] else 0)
        settings = {
            "num_leaves": params["leaves"],
            "learning_rate": params["learning_rate"],
            "min_data_in_leaf": min(params["leaf_size"], max(len(x) // 20, 2)),
            "feature_fraction": params["feature_share"],
            "extra_trees": params["random_splits"],
            "lambda_l2": params.get("l2", 5),
            "seed": setup.seed,
        }
        trees = Boosting(data, settings)
        rounding = params.get("rounding", 0.4) * np.average(np.abs(errors), weights=weight) + 1e-6

        def objective(weight: np.ndarray) -> Objective:
            return (
                squared(errors, weight) if setup.wants_mean else absolute(errors, weight, rounding)
            )

        losses: list[float] = []
        while len(losses) * CHECK_EVERY < (1 - LATE_SHARE) * params["rounds"]:
            trees.grow(objective(weight * ~is_withheld), CHECK_EVERY)
            misses = np.abs(unseen_errors - trees.scores)[is_withheld]
            losses.append(weight[is_withheld] @ misses ** (1 + setup.wants_mean))
            if len(losses) - 1 - np.argmin(losses) >= params.get("patience", PATIENCE):
                break
        left = np.where(is_withheld, unseen_errors, errors) - trees.scores
        trees.grow(
            objective(weight), round(len(losses) * CHECK_EVERY * LATE_SHARE / (1 - LATE_SHARE))
        )
        return {"trees": trees.packed()} | spread.fit(data, left, weight, is_withheld, is_zero)


def _describe(panel: Panel, params: Params) -> Arrays:
    """What the features need to know of the training data as a whole."""
    change, size = naive_error(panel.y, 1), observed_mean(np.abs(panel.y), 1)
    variation = [0, np.median(change / np.where(size > 0, size, 1))]
    if params["transform"] == "log":
        variation = [np.median(change), 0]
    known = _most_telling(panel.known[:, : panel.length], panel.y)
    values = panel.known[:, : panel.length, known]
    moves = observed_mean(np.sign(np.abs(np.diff(values, axis=1))), (0, 1))
    return {
        "variation": np.array(variation),
        "zeros": np.array((panel.y == 0).sum() / (~np.isnan(panel.y)).sum() > 0.01),
        "known": known,
        "prices": ~(values <= 0).any(axis=(0, 1)) & (moves < 0.7),
        "past": _most_telling(panel.past, panel.y),
    }


def _most_telling(covariates: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns that move most with the target, if there are too many to use them all."""
    if covariates.shape[2] <= MOST_COVARIATES:
        return np.arange(covariates.shape[2])

    def standard(values: np.ndarray) -> np.ndarray:
        mean, deviation = (moment[:, None] for moment in moments(values, 1))
        return np.nan_to_num((values - mean) / np.where(deviation > 0, deviation, np.inf))

    agreement = np.abs(np.einsum("stk,st->k", standard(covariates), standard(y)))
    return np.sort(np.argsort(-agreement, kind="stable")[:MOST_COVARIATES])


def _sample(features: Features, rng: np.random.Generator) -> tuple[Points, np.ndarray]:
    """Distinct pairs of a target and a step ahead, and how often each was drawn."""
    panel, params, horizon = features.panel, features.params, features.setup.horizon
    spans = features.spans
    least = max(spans.level, 2 * spans.cycle)
    sampler = OriginSampler.of(panel, least)
    rows, targets = sampler.draw(rng, 2 * params["rows"], params["recency"])
    steps = rng.integers(horizon, size=len(rows))
    firsts = (sampler.ends - sampler.counts)[np.searchsorted(sampler.rows, rows)]
    usable = (targets - steps >= firsts) & ~np.isnan(panel.y[rows, targets])
    keys = ((rows * panel.length + targets) * horizon + steps)[usable][: params["rows"]]
    keys, counts = np.unique(keys, return_counts=True)
    rows, targets, steps = np.unravel_index(keys, (*panel.y.shape, horizon))
    return Points(rows[:, None], (targets - steps)[:, None], steps[:, None]), counts


def _importance(features: Features, points: Points, table: Table, sizes: np.ndarray) -> np.ndarray:
    """Each row's weight, such that the loss on the scaled target follows the job's metric."""
    panel, setup, rows = features.panel, features.setup, points.rows.ravel()
    usual = naive_error(panel.y, 1)[rows]
    weight = np.minimum(table.scale.ravel() / np.where(usual > 0, usual, np.inf), 3)
    if setup.metric not in SCALE_FREE:
        weight *= np.sqrt(sizes[rows])
    weight **= 1 + setup.wants_mean
    if panel.weight is not None:
        weight *= np.nan_to_num(panel.weight[rows, points.targets.ravel()])
    return weight


def _folds(targets: np.ndarray, horizon: int) -> np.ndarray:
    """Stretches of time, dealt out in turn from the newest. Nearby rows share their errors."""
    span = np.ptp(targets) + 1
    stretch = np.clip(3 * horizon, span / (6 * FOLDS), span / FOLDS)
    return ((targets.max() - targets) // stretch + 1).astype(int) % FOLDS
