"""Makes a job's plan. Everything here precedes training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.evaluation.folds import Fold, Validation
from tuner.evaluation.layout import lay_out, min_history, sample_size, scored_series
from tuner.family import BUILT_IN_MODELS, DataSize, Setup, Shape
from tuner.planning.catalogue import find_families
from tuner.planning.narrowing import narrowed
from tuner.planning.plan import DataSummary, FoldDates, Plan
from tuner.planning.space import Config, build_space
from tuner.spec import JobSpec
from tuner.system.credentials import without_password
from tuner.system.machine import describe_resources

MOSTLY_ZERO = 0.5
STEPS_MEASURED = 840  # whole weeks, even of business days


def make_plan(
    dataset: Dataset, spec: JobSpec, starts: Mapping[str, Sequence[Config]] | None = None
) -> Plan:
    """Raises InputError for whatever would go wrong. `starts` go before the built-in ones."""
    panel, season, notes = dataset.panel, dataset.schema.season, list(dataset.notes)
    resources = describe_resources(spec)
    validation = _validation(dataset, spec, notes)
    # What is decided here is a choice too, so it may not see the holdout.
    seen = panel.y[:, : (validation.holdout or validation.final).cutoff]
    zeros = (seen == 0).sum() / (~np.isnan(seen)).sum()
    if not spec.metric and zeros > MOSTLY_ZERO:
        notes.append(f"{zeros:.0%} of values are zero, so the metric is rmsse rather than mase.")
    metric = spec.metric or ("rmsse" if zeros > MOSTLY_ZERO else "mase")
    year = round(_steps_in(dataset, 364))
    setup = Setup(panel.reach, season, tuple(spec.quantiles), metric, spec.seed, year=year)

    found = find_families(spec.models, notes)
    if unknown := spec.space.keys() - found.keys() - set(BUILT_IN_MODELS):
        raise InputError(f"space: {min(unknown)!r} is not a model; use {', '.join(found)}")
    lengths = {"horizon": panel.reach, "season": season, "week": _week(dataset)}
    training = min(fold.cutoff - fold.first for fold in validation.folds)
    forecasts = min(len(panel.y), sample_size(panel.reach)) * validation.folds[-1].count
    features = panel.known.shape[2] + panel.past.shape[2]
    size = DataSize(len(panel.y), panel.length, panel.reach, features, forecasts)
    shape, spaces = Shape(size, training, setup, bool(len(panel.calendar_sizes))), {}
    for name, (family, written) in found.items():
        overrides = spec.space.get(name) or {}
        space = build_space(name, written, overrides, lengths)
        space = narrowed(family, space, overrides, shape, notes)
        first = [*(starts or {}).get(name, ()), *space.starts]
        spaces[name] = replace(space, starts=tuple(map(space.snap, first)))

    named = [(f"fold {n}", fold) for n, fold in enumerate(validation.folds, 1)]
    named += [("holdout", validation.holdout)] if validation.holdout else []
    uri = spec.tracking_uri and without_password(spec.tracking_uri)
    return Plan(
        spec=spec.model_copy(update={"tracking_uri": uri}),
        setup=setup,
        validation=validation,
        families={name: family for name, (family, _) in found.items()},
        spaces=spaces,
        size=size,
        data=cast(DataSummary, dataset.summary() | {"digest": dataset.digest()}),
        fold_dates=[_dates(dataset, name, fold, spec.gap) for name, fold in named],
        resources=resources,
        notes=notes,
    )


def _validation(dataset: Dataset, spec: JobSpec, notes: list[str]) -> Validation:
    panel, season = dataset.panel, dataset.schema.season
    validation = lay_out(panel, spec, [dataset.column_of(text) + 1 for text in spec.cutoffs])
    scored = {
        fold: scored_series(panel, fold, season)
        for fold in (*validation.folds, validation.holdout)
        if fold
    }
    folds = tuple(fold for fold in validation.folds if len(scored[fold]))
    if not folds:
        raise InputError(
            "no fold has a series with values both before and after its cutoff; "
            "choose other --cutoffs or a shorter --horizon"
        )
    if len(folds) < len(validation.folds):
        notes.append(f"{len(validation.folds) - len(folds)} fold(s) had nothing to score: dropped.")
    holdout = validation.holdout
    if holdout and not len(scored[holdout]):
        notes.append("No series in the holdout has enough history to be scored, so there is none.")
        holdout = None

    names = np.array(dataset.series_names(), object)

    def note(left_out: np.ndarray, rule: str) -> None:
        if left_out.any():
            more = ", ..." if left_out.sum() > 5 else ""
            listed = ", ".join(names[left_out][:5]) + more
            notes.append(f"{left_out.sum():,} series ({listed}) {rule}; they still get a forecast.")

    counts = np.bincount(np.concatenate([scored[fold] for fold in folds]), minlength=len(names))
    needed = min_history(season, folds[0].cutoff - folds[0].first)
    note((~np.isnan(panel.y)).sum(axis=1) < 2, "have one value, too few to train on")
    note(
        counts < len(folds),
        f"are not scored in every fold, which takes {needed} values before it and one in it",
    )
    if len(scored[folds[-1]]) > sample_size(panel.reach):
        notes.append(f"Each fold scores a fixed sample of {sample_size(panel.reach):,} series.")
    return replace(validation, folds=folds, holdout=holdout)


def _steps_in(dataset: Dataset, days: float) -> float:
    """0 if the steps have no dates."""
    grid = dataset.schema.grid
    if not grid.duration:
        return 0
    steps = 12 if grid.unit == "month" else STEPS_MEASURED
    first, last = grid.times(np.array([0, steps]))
    return float(steps * days * 86400 / (last - first).total_seconds())


def _week(dataset: Dataset) -> int:
    """Steps in a week, for data of a day or finer; otherwise the season."""
    steps = round(_steps_in(dataset, 7))
    return steps if steps >= 5 else dataset.schema.season


def _dates(dataset: Dataset, name: str, fold: Fold, gap: int) -> FoldDates:
    last = fold.origins[-1] + dataset.panel.reach - 1
    times = dataset.times(np.array([fold.first, fold.cutoff - 1, fold.cutoff + gap, last]))
    train_start, train_end, test_start, test_end = times.astype(str)
    return FoldDates(
        name=name,
        train_start=train_start,
        train_end=train_end,
        test_start=test_start,
        test_end=test_end,
        origins=fold.count,
    )
