from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuner.errors import InputError
from tuner.evaluation.layout import truth_of
from tuner.jobs.submit import prepare, resolve


def counting(length, name="a", first=0):
    """Each value is its own column number."""
    steps = np.arange(first, length)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D")
    return pd.DataFrame({"unique_id": name, "ds": days, "y": steps * 1.0})


def planned(frame, **options):
    return prepare(frame, resolve(options | {"models": "mlp"}))


def maybe(high, low=1):
    return st.none() | st.integers(low, high)


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(
    length=st.integers(8, 600),
    options=st.fixed_dictionaries(
        {"horizon": st.integers(1, 30), "gap": st.integers(0, 4), "folds": maybe(5)}
        | {"origins": maybe(6), "holdout": maybe(4, 0), "step": maybe(12), "window": maybe(90, 8)}
    ),
)
def test_folds_never_overlap_or_reach_the_holdout(length, options):
    try:
        dataset, plan = planned(counting(length), **options)
    except InputError as error:
        assert "too long" in str(error)
        return
    validation, gap = plan.validation, options["gap"]
    folds = [*validation.folds, *filter(None, [validation.holdout])]
    truths = [truth_of(dataset.panel, fold, 7, gap, (0.5,)) for fold in folds]
    for fold, truth in zip(folds, truths, strict=True):
        assert fold.cutoff - fold.first == min(options["window"] or length, fold.cutoff)
        assert truth.origins.min() == fold.cutoff
        expected = truth.origins[:, None] + gap + np.arange(options["horizon"])
        np.testing.assert_array_equal(truth.y, expected)
    for (_, earlier), (later, _) in pairwise(zip(folds, truths, strict=True)):
        assert earlier.y.max() < later.cutoff
    assert truths[-1].y.max() == length - 1 == validation.final.cutoff - 1
    assert len(validation.folds) == (options["folds"] or len(validation.folds))


def test_by_default_a_long_series_gets_three_folds_of_many_origins():
    _, plan = planned(counting(1000), horizon=10)
    assert [(fold.cutoff, fold.count) for fold in plan.validation.folds] == [
        (600, 10), (700, 10), (800, 10),
    ]  # fmt: skip
    assert plan.validation.holdout.cutoff == 900


def test_cutoffs_name_the_last_training_time():
    _, plan = planned(counting(200), horizon=5, cutoffs="2020-03-31,2020-04-30", holdout=2)
    assert [fold["train_end"] for fold in plan.fold_dates] == [
        "2020-03-31", "2020-04-30", "2020-07-08",
    ]  # fmt: skip
    with pytest.raises(InputError, match="cutoffs must leave"):
        planned(counting(200), horizon=5, cutoffs="2031-01-01")


def test_short_series_are_reported_and_not_scored():
    frame = pd.concat([counting(200), counting(200, "late", 195), counting(200, "one", 199)])
    dataset, plan = planned(frame, horizon=5)
    assert any("2 series (late, one) are not scored" in note for note in plan.notes)
    assert any("(one) have one value" in note for note in plan.notes)
    assert set(truth_of(dataset.panel, plan.validation.holdout, 7, 0, (0.5,)).rows) == {0}


def test_mostly_zero_data_change_the_default_metric():
    frame = counting(200).assign(y=lambda f: (f.y % 5 == 0) * 2.0)
    assert planned(frame, horizon=5)[1].setup.metric == "rmsse"
    assert planned(counting(200), horizon=5)[1].setup.metric == "mase"
