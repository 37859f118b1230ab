"""Smaller folds for jobs with a family whose forecasts are costly.

Every candidate is scored on the same sample, so that scores and weights stay comparable.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from tuner.evaluation.folds import Fold, Validation
from tuner.evaluation.layout import sample_size
from tuner.family import COSTLY_FORECAST, DataSize, Family, Params
from tuner.spec import DEFAULT_SECONDS, JobSpec
from tuner.system import machine

FEWEST_FORECASTS, FEWEST_ORIGINS = 32, 4  # in a fold; below that, a score is mostly chance
# What scoring one costly configuration may take, per fold: this much in a job of so many
# core-seconds. It grows with their root, since a longer job also wants more configurations.
FOLD_SECONDS, JOB_SECONDS = 15, 240
GPU_CORES = 200  # that would forecast as fast as one card


def most_forecasts(firsts: Iterable[tuple[Family, Params]], size: DataSize, spec: JobSpec) -> float:
    """Per fold, given each family's first configuration."""
    seconds = max(family.traits.cost(params, size).forecast for family, params in firsts)
    if seconds < COSTLY_FORECAST:
        return math.inf
    cores = spec.workers or machine.cpu_count()
    if spec.device == "cuda" or (spec.device == "auto" and machine.gpu_count()):
        seconds /= GPU_CORES
    length = cores * (spec.time_limit or DEFAULT_SECONDS) / JOB_SECONDS
    return max(FOLD_SECONDS * min(length, length**0.5) / seconds, FEWEST_FORECASTS)


def sampled(validation: Validation, most: float, size: DataSize, spec: JobSpec) -> Validation:
    """Fewer series first, since they share their shocks; then fewer origins over the same span."""

    def smaller(fold: Fold, is_as_asked: bool) -> Fold:
        if size.series * fold.count <= most:
            return fold
        is_small = size.series <= 2 * math.sqrt(most)  # then every series is worth keeping
        origins = max(int(most / (size.series if is_small else math.sqrt(most))), FEWEST_ORIGINS)
        stride = 1 if is_as_asked else -(-fold.count // origins)
        if stride > 1 and fold.step * stride % 7 == 0 != fold.step % 7:
            stride += 1  # or every origin would fall on one weekday
        count = -(-fold.count // stride)
        kept = min(max(int(most // count), 1), sample_size(fold, size.horizon))
        return replace(fold, count=count, step=fold.step * stride, series=kept)

    holdout = validation.holdout and smaller(validation.holdout, bool(spec.holdout or spec.step))
    folds = tuple(smaller(fold, bool(spec.origins or spec.step)) for fold in validation.folds)
    return replace(validation, folds=folds, holdout=holdout)
