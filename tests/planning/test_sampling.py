from dataclasses import replace

import pytest

from tuner.evaluation.folds import Fold, Validation
from tuner.family import DataSize, Family
from tuner.planning.catalogue import find_families
from tuner.planning.narrowing import SHIPPED_SECONDS, quick_to_ship
from tuner.planning.sampling import sampled
from tuner.planning.space import build_space
from tuner.spec import JobSpec

FOLD = Fold(first=0, cutoff=1000, count=100, step=24)
SIZE = DataSize(series=1, length=5000, horizon=24, covariates=0, forecasts=100)


def smaller(series, **options):
    validation, spec = Validation((FOLD,), FOLD, FOLD), JobSpec(horizon=24, **options)
    return sampled(validation, 64, replace(SIZE, series=series), spec).folds[0]


@pytest.mark.parametrize(("series", "kept"), [(1, 1), (12, 12), (400, 8)])
def test_a_sample_is_affordable_and_still_spans_the_fold(series, kept):
    fold = smaller(series)
    assert min(fold.series, series) == kept
    assert 32 <= kept * fold.count <= 64
    assert 0.7 * 2400 < fold.origins[-1] - fold.cutoff <= FOLD.origins[-1] - FOLD.cutoff


def test_origins_that_were_asked_for_stay():
    assert smaller(400, origins=100).origins == FOLD.origins


def test_a_costly_family_is_shortened_or_left_out_to_ship_in_time(monkeypatch):
    family = Family("chronos")
    monkeypatch.setattr(type(family.traits.pretrained), "fetch", lambda self: None)
    space = build_space("chronos", find_families(["chronos"], [])["chronos"][1], {}, {})
    size = replace(SIZE, series=3000)
    quick = quick_to_ship(family, space, size)
    assert 3000 * family.traits.cost(quick.snap(space.starts[0]), size).forecast <= SHIPPED_SECONDS
    assert quick_to_ship(family, space, replace(SIZE, series=100_000)) is None
