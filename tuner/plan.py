"""A job's plan: its options resolved against the data. Everything here precedes training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.catalogue import find_family
from tuner.costs import DataSize
from tuner.credentials import without_password
from tuner.data import Dataset
from tuner.errors import InputError
from tuner.family import Family, Setup
from tuner.folds import Fold, Validation, lay_out, min_history, sample_size, scored_series
from tuner.machine import describe_resources
from tuner.panel import Panel
from tuner.space import Config, Dimension, Space, Value, build_space
from tuner.spec import BUILT_IN_MODELS, JobSpec, Strict

MOSTLY_ZERO = 0.5
LONGEST_LOOKBACK = {"mlp": 1024, "informer": 384}
SHORTEST = {"history": 64, "lookback": 8}  # for data with a short season or none
LONGEST_RECURSION = 48
MOST_RECURSIVE_POINTS = 10_000  # in a fold; beyond that, sampling paths costs more than training


class Plan(Strict):
    spec: JobSpec  # without credentials
    setup: Setup
    validation: Validation
    families: dict[str, Family]
    spaces: dict[str, Space]
    size: DataSize
    data: dict  # the data's summary and digest
    fold_dates: list[dict]
    resources: str
    notes: list[str]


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
    setup = Setup(panel.reach, season, tuple(spec.quantiles), metric, spec.seed)

    found = {family.name: (family, space) for family, space in map(find_family, spec.models)}
    if unknown := spec.space.keys() - found.keys() - set(BUILT_IN_MODELS):
        raise InputError(f"space: {min(unknown)!r} is not a model; use {', '.join(found)}")
    lengths = {"horizon": panel.reach, "season": season, "week": _week(dataset)}
    training = min(fold.cutoff - fold.first for fold in validation.folds)
    forecasts = min(len(panel.y), sample_size(panel.reach)) * validation.folds[-1].count
    features = panel.known.shape[2] + panel.past.shape[2]
    size = DataSize(len(panel.y), panel.length, panel.reach, features, forecasts)
    spaces, pointless = {}, _pointless(panel, size)
    for name, (family, written) in found.items():
        overrides = spec.space.get(name) or {}
        space = build_space(name, written, overrides, lengths)
        dimensions = dict(space.dimensions)
        if family.is_built_in:
            dimensions |= _narrowed(name, space, overrides, training, notes)
            for key in pointless.keys() & dimensions.keys() - overrides.keys():
                dimensions[key] = Dimension((pointless[key],))
        space = replace(space, dimensions=dimensions)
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
        data=dataset.summary() | {"digest": dataset.digest()},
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


def _week(dataset: Dataset) -> int:
    """Steps in a week, for data of a day or finer; otherwise the season."""
    season, times = dataset.schema.season, dataset.schema.grid.times(np.array([0, 840]))
    if not isinstance(times, pd.DatetimeIndex):
        return season
    steps = round(840 * pd.Timedelta(weeks=1) / (times[1] - times[0]))
    return steps if steps >= 5 else season


def _narrowed(
    family: str, space: Space, overrides: dict, training: int, notes: list[str]
) -> dict[str, Dimension]:
    """The dimensions that this data shortens."""
    dimensions, changed = space.dimensions, {}
    for name in SHORTEST.keys() & dimensions.keys() - overrides.keys():
        longer = {max(int(value), SHORTEST[name]) for value in dimensions[name].values}
        dimensions = dimensions | {name: Dimension(tuple(sorted(longer)))}
    half = max(training // 2, 1)
    lookback = (
        training - 1 if "lookback" in overrides else min(half, LONGEST_LOOKBACK.get(family, 0))
    )
    for name, limit in {"lookback": lookback, "history": training, "period": half}.items():
        if name not in dimensions:
            continue
        if name in overrides and int(dimensions[name].example) > limit:
            raise InputError(
                f"space: {family}.{name} is at least {dimensions[name].example}, but the first "
                f"fold trains on {training} steps, which allows {limit}"
            )
        changed[name] = dimensions[name].up_to(limit)
        if changed[name] != dimensions[name]:
            notes.append(f"{family}.{name} is narrowed to {changed[name].as_yaml()}.")
    return changed


def _pointless(panel: Panel, size: DataSize) -> Config:
    """The parameters that are not worth searching on this data, and the values that they take."""
    points = size.forecasts * size.horizon
    can_recur = 1 < size.horizon <= LONGEST_RECURSION and points <= MOST_RECURSIVE_POINTS
    rules: dict[str, tuple[Value, bool]] = {
        "calendar": ("none", not len(panel.calendar_sizes)),
        "embed_ids": (False, size.series == 1),
        "strategy": ("direct", not can_recur),
    }
    return {name: value for name, (value, applies) in rules.items() if applies}


def _dates(dataset: Dataset, name: str, fold: Fold, gap: int) -> dict:
    last = fold.origins[-1] + dataset.panel.reach - 1
    times = dataset.times(np.array([fold.first, fold.cutoff - 1, fold.cutoff + gap, last]))
    keys = ("train_start", "train_end", "test_start", "test_end")
    return {"name": name, **dict(zip(keys, times.astype(str), strict=True)), "origins": fold.count}
