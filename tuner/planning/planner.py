"""Makes a job's plan. Everything here precedes training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.evaluation.folds import Fold, Validation
from tuner.evaluation.layout import (
    benchmark_on,
    forecasts_in,
    lay_out,
    min_history,
    sample_size,
    scored_series,
    training_of,
    truth_of,
)
from tuner.evaluation.results import Metrics, mean_metrics
from tuner.family import BUILT_IN_MODELS, DataSize, Setup, Shape
from tuner.forecast.repairs import extremes
from tuner.models import baselines
from tuner.panel import Panel
from tuner.planning.catalogue import find_families
from tuner.planning.narrowing import SHIPPED_SECONDS, narrowed, quick_to_ship
from tuner.planning.notes import note_extremes
from tuner.planning.plan import DataSummary, FoldDates, Plan
from tuner.planning.sampling import most_forecasts, sampled
from tuner.planning.space import Config, build_space
from tuner.spec import JobSpec
from tuner.system.credentials import without_password
from tuner.system.machine import describe_resources

MOSTLY_ZERO = 0.5
COMPARABLE_SHARE = 0.95
STEPS_MEASURED = 840  # whole weeks, even of business days


def make_plan(
    dataset: Dataset,
    spec: JobSpec,
    starts: Mapping[str, Sequence[Config]] | None = None,
    earlier: Plan | None = None,
) -> Plan:
    """Raises InputError for whatever would go wrong. `starts` are the `earlier` job's winners."""
    panel, season, notes = dataset.panel, dataset.schema.season, list(dataset.notes)
    resources = describe_resources(spec)
    validation = _validation(dataset, spec, notes)
    # What is decided here is a choice too, so it may not see the holdout.
    seen = training_of(panel, replace(validation.holdout or validation.final, first=0)).y
    zeros = (seen == 0).sum() / (~np.isnan(seen)).sum()
    if not spec.metric and zeros > MOSTLY_ZERO:
        notes.append(f"{zeros:.0%} of values are zero, so the metric is rmsse rather than mase.")
    metric = spec.metric or ("rmsse" if zeros > MOSTLY_ZERO else "mase")
    year = round(_steps_in(dataset, 364))
    week = steps if (steps := round(_steps_in(dataset, 7))) >= 5 else 0
    setup = Setup(panel.reach, season, tuple(spec.quantiles), metric, spec.seed)
    setup = replace(setup, year=year, week=week, floor=spec.floor, cap=spec.cap)
    spikes = [(row, column) for row, found in extremes(panel, setup).items() for column in found]
    notes += note_extremes(dataset, spikes)

    found = find_families(spec.models, notes)
    if unknown := spec.space.keys() - found.keys() - set(BUILT_IN_MODELS):
        raise InputError(f"space: {min(unknown)!r} is not a model; use {', '.join(found)}")
    lengths = {"horizon": panel.reach, "season": season, "week": week or season}
    training = min(fold.cutoff - fold.first for fold in validation.folds)
    features = panel.known.shape[2] + panel.past.shape[2]
    size = DataSize(
        len(panel.y),
        panel.length,
        panel.reach,
        features,
        _forecasts(panel, validation),
        panel.past.shape[2],
    )
    shape, spaces = (
        Shape(size, training, setup, bool(len(panel.calendar_sizes)), bool(spec.holidays)),
        {},
    )
    for name, (family, written) in found.items():
        overrides = spec.space.get(name) or {}
        space = build_space(name, written, overrides, lengths)
        space = narrowed(family, space, overrides, shape, notes)
        if not spec.models and not overrides:
            if not (quick := quick_to_ship(family, space, size)):
                notes.append(
                    f"{name} is left out, as it would take over {SHIPPED_SECONDS} s to forecast "
                    f"{size.series:,} series. Name it in --models to have it all the same."
                )
                continue
            space = quick
        own = [*map(space.snap, space.starts)]
        winners = [*map(space.snap, (starts or {}).get(name, ()))]
        inherited = tuple(config for config in winners if config not in own)
        spaces[name] = replace(space, starts=(*winners, *own), inherited=inherited)
    families = {name: found[name][0] for name in spaces}
    firsts = [(families[name], space.starts[0]) for name, space in spaces.items()]
    validation = sampled(validation, most_forecasts(firsts, size, spec), size, spec)
    size = replace(size, forecasts=_forecasts(panel, validation))
    _note_samples(panel, validation, season, notes)

    named = [(f"fold {n}", fold) for n, fold in enumerate(validation.folds, 1)]
    named += [("holdout", validation.holdout)] if validation.holdout else []
    uri = spec.tracking_uri and without_password(spec.tracking_uri)
    chosen_until = _chosen_until(earlier) if earlier else None
    return Plan(
        spec=spec.model_copy(update={"tracking_uri": uri}),
        setup=setup,
        validation=validation,
        families=families,
        spaces=spaces,
        size=size,
        data=cast(DataSummary, dataset.summary() | {"digest": dataset.digest()}),
        fold_dates=[_dates(dataset, name, fold, spec.gap) for name, fold in named],
        resources=resources,
        notes=notes,
        baselines=tuple(baselines.suited(setup, panel.length)),
        benchmark=_benchmark(dataset, validation, setup, spec.gap, notes),
        chosen_until=chosen_until,
        holdout_was_seen=_reaches(dataset, chosen_until, validation.holdout),
    )


def _forecasts(panel: Panel, validation: Validation) -> int:
    return forecasts_in(validation.folds[-1], len(panel.y), panel.reach)


def _note_samples(panel: Panel, validation: Validation, season: int, notes: list[str]) -> None:
    fold = validation.folds[-1]
    if len(scored_series(panel, fold, season)) > (most := sample_size(fold, panel.reach)):
        notes.append(f"Each fold scores a fixed sample of {most:,} series.")


def _benchmark(
    dataset: Dataset, validation: Validation, setup: Setup, gap: int, notes: list[str]
) -> Metrics | None:
    """The scores of the user's own forecast, if it has a value for nearly all the folds' points."""
    if dataset.benchmark is None:
        return None
    truths = [truth_of(dataset.panel, f, setup.season, gap, setup.levels) for f in validation.folds]
    pairs = [benchmark_on(dataset.benchmark, truth, gap) for truth in truths]
    covered = min(
        own.seen.sum() / all_.seen.sum() for (own, _), all_ in zip(pairs, truths, strict=True)
    )
    if covered < COMPARABLE_SHARE:
        notes.append(
            f"The benchmark has values for only {covered:.0%} of a fold's points, so it is not in "
            "the leaderboard. The verdict compares with it on the holdout points that it has."
        )
        return None
    return mean_metrics([truth.scores(forecast) for truth, forecast in pairs])


def _chosen_until(earlier: Plan) -> str:
    own = earlier.fold_dates[len(earlier.validation.folds) - 1]["test_end"]
    return max(own, earlier.chosen_until or own, key=lambda time: (len(time), time))


def _reaches(dataset: Dataset, time: str | None, holdout: Fold | None) -> bool:
    try:
        return bool(time and holdout and dataset.column_of(time) >= holdout.cutoff)
    except InputError:  # another kind of time, so other data
        return False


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
    if validation.final.own_ends:
        notes.append(
            "The series cover separate periods, so each is validated on its own last steps. "
            "The folds' dates are those of the latest series."
        )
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
    return replace(validation, folds=folds, holdout=holdout)


def _steps_in(dataset: Dataset, days: float) -> float:
    """0 if the steps have no dates."""
    grid = dataset.schema.grid
    if not grid.duration:
        return 0
    steps = 12 if grid.unit == "month" else STEPS_MEASURED
    first, last = grid.times(np.array([0, steps]))
    return float(steps * days * 86400 / (last - first).total_seconds())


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
