"""A known covariate that is blank where nothing was sold must not tell when something was."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tuner.data import read_history

SHAPE = (60, 300)


def held(values, changes):
    return np.take_along_axis(values, np.maximum.accumulate(changes * np.arange(SHAPE[1]), 1), 1)


def prices(rng):
    return rng.normal(5, 0.3, SHAPE)


PROCESSES = {
    "daily prices": prices,
    "few daily prices": lambda rng: rng.integers(3, 8, SHAPE),
    "sticky prices": lambda rng: held(prices(rng), rng.random(SHAPE) < 0.05),
    "weekly prices": lambda rng: held(prices(rng), np.broadcast_to(np.arange(300) % 7 == 0, SHAPE)),
    "flag": lambda rng: rng.random(SHAPE) < 0.15,
    "lasting flag": lambda rng: held(rng.random(SHAPE) < 0.3, rng.random(SHAPE) < 0.15),
    "drift": lambda rng: rng.normal(size=SHAPE).cumsum(axis=1),
}


def sales(covariate, sold):
    item, day = np.indices(SHAPE).reshape(2, -1)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    columns = {"y": 3.0 * sold.ravel(), "x": np.where(sold, covariate, np.nan).ravel()}
    return pd.DataFrame({"unique_id": item, "ds": dates, **columns})


def sale_days(covariate, sold):
    return sales(covariate, sold).query("y > 0")


@pytest.fixture
def sold():
    return np.random.default_rng(1).random(SHAPE) < 0.25


@pytest.mark.parametrize("process", PROCESSES)
def test_a_filled_covariate_does_not_predict_sale_days(read, sold, process):
    truth = PROCESSES[process](np.random.default_rng(0)).astype(np.float32)
    x = read(sale_days(truth, sold), known="x", absent="zero").panel.known[:, : SHAPE[1], 0]
    assert_array_equal(x[sold], truth[sold])
    before, after = np.abs(x - np.roll(x, 1, axis=1)), np.abs(x - np.roll(x, -1, axis=1))
    inputs = np.stack([x, before, after, before == 0, after == 0], -1).reshape(2, -1, 5)
    train, test = map(lightgbm.Dataset, inputs, sold.reshape(2, -1))
    settings = {"objective": "binary", "metric": "auc", "num_leaves": 8, "num_threads": 1}
    trees = lightgbm.train(settings | {"verbose": -1}, train, 20, valid_sets=[test])
    assert trees.best_score["valid_0"]["auc"] < (0.55 if process == "drift" else 0.525)
    assert (before > 0).mean() == pytest.approx((np.diff(truth) != 0).mean(), rel=0.5)


def test_a_value_that_series_share_is_taken_from_the_others(read, sold):
    truth = np.broadcast_to(prices(np.random.default_rng(0))[0].astype(np.float32), SHAPE)
    known = read(sale_days(truth, sold), known="x", absent="zero").panel.known
    assert_array_equal(known[:, : SHAPE[1], 0], truth)


def test_a_value_that_the_weekday_settles_is_filled_by_it(read, sold):
    weekend = np.broadcast_to(np.arange(SHAPE[1]) % 7 >= 5, SHAPE)
    frame = sale_days(weekend, sold).query("unique_id == 0")
    panel = read(frame, known="x", absent="zero").panel
    assert_array_equal(panel.known[0, : panel.length, 0], panel.calendar[: panel.length, 0] >= 5)


@pytest.mark.parametrize("as_text", [False, True])
def test_zero_rows_with_blank_covariates_are_filled_in_newer_history_too(read, sold, as_text):
    frame = sales(np.random.default_rng(0).integers(3, size=SHAPE), sold)
    if as_text:
        frame["x"] = frame["x"].map({0: "web", 1: "shop", 2: "phone"})
    dataset = read(frame, known="x")
    assert "Blanks in 'x'" in dataset.notes[-1]
    for panel in (dataset.panel, read_history(dataset.schema, frame).panel):
        past, future = np.split(panel.known, [SHAPE[1]], axis=1)
        assert np.isnan(future).all()
        assert (past.sum(axis=2) == 1).all() if as_text else np.isin(past, range(3)).all()


def test_no_price_before_a_launch_stays_blank(read):
    launched = np.broadcast_to(np.arange(SHAPE[1]) >= 50, SHAPE)
    assert np.isnan(read(sales(2.0, launched), known="x").panel.known[:, :50]).all()
