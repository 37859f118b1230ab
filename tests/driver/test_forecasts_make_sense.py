"""Whole jobs on awkward data, and forecasts that a person would sign."""

import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _same_data_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def daily(y, start="2023-01-02", **columns):
    return pd.DataFrame({"ds": pd.date_range(start, periods=len(y)), "y": y, **columns})


def weekly(days, level=100):
    day = np.arange(days)
    return level * (1 + 0.1 * np.sin(2 * np.pi * day / 7) + RNG.normal(0, 0.02, days))


def test_a_spike_is_reported_and_a_shift_is_followed(tuned):
    y = weekly(300)
    finisher, model, status = tuned(daily(np.r_[y[:-1], 1e5]))
    assert "100000 at 2023-10-28" in " ".join(finisher.state.plan.notes)
    assert "isolated extreme" in status["holdout"]["verdict"]
    forecast = model.predict()
    assert forecast.forecast.between(80, 120).all()
    assert "100000 at 2023-10-28" in " ".join(forecast.attrs["notes"])
    assert model.predict(daily(np.r_[y, 3 * weekly(28)])).forecast.mean() > 280


def test_a_price_beyond_the_range_is_named_and_has_no_further_effect(tuned):
    price = RNG.choice([2.0, 2.2], 300)
    _, model, _ = tuned(daily(weekly(300) - 100 * (price - 2), price=price), known="price")
    usual, low, far = (model.predict(future=model.template().assign(price=p)) for p in (2.2, 2, 1))
    assert 12 < low.forecast.mean() - usual.forecast.mean() < 22  # 20 in truth
    assert far.forecast.equals(low.forecast)
    assert "'price' is outside the range" in far.attrs["notes"][0]
    assert not low.attrs


def test_separate_periods_are_validated_and_forecast_from_their_own_ends(tuned):
    starts = {"a": "2015-03-02", "b": "2018-06-04", "c": "2021-09-06"}
    data = pd.concat(daily(weekly(120), start, site=site) for site, start in starts.items())
    finisher, model, status = tuned(data, id="site")
    validation = finisher.state.plan.validation
    for fold in (*validation.folds, validation.holdout):
        truth, training = finisher.problem.truth(fold), finisher.problem.at(fold).training
        assert set(truth.rows) == {0, 1, 2}
        assert (training.ends()[truth.rows] <= truth.origins).all()
    assert status["holdout"]["metrics"]["wape"] < 0.03
    firsts = model.predict().groupby("site").ds.min()
    assert (firsts == data.groupby("site").ds.max() + pd.Timedelta(days=1)).all()


def test_little_evidence_gives_the_widest_bands(tuned):
    parts = [daily(weekly(300, 100 * (n + 1)), shop=f"s{n}") for n in range(3)]
    back = daily(np.r_[weekly(150), np.full(149, np.nan), 95], shop="back")
    new = daily([40.0], "2023-10-28", shop="new")
    forecast = tuned(pd.concat([*parts, back, new]), id="shop")[1].predict()
    width = ((forecast.q90 - forecast.q10) / forecast.forecast).groupby(forecast.shop).mean()
    assert width[["back", "new"]].min() > 2 * width[["s0", "s1", "s2"]].max()


def test_bounds_come_from_a_pile_up_or_the_user_and_yield_to_newer_data(tuned):
    data = daily(np.minimum(RNG.normal(99, 2, 300), 100))
    model = tuned(data)[1]
    assert model.predict().q90.max() == 100
    assert model.predict(data.assign(y=data.y + 20)).forecast.min() > 110
    bounded = tuned(data, floor=98, cap=99.5)[1].predict().loc[:, "forecast":]
    assert (bounded.min(axis=None), bounded.max(axis=None)) == (98, 99.5)


def rentals(days):
    """Three times as many in summer as in winter, a dip at Christmas, and 30% more each year."""
    dates = pd.date_range("2021-01-01", periods=days)
    season = 1 - 0.5 * np.cos(2 * np.pi * (dates.day_of_year - 15) / 365)
    dip = np.where((dates.month == 12) & (dates.day > 21), 0.5, 1)
    return (3000 * 1.3 ** (np.arange(days) / 365) * season * dip).to_numpy()


@pytest.mark.parametrize(("horizon", "holdout"), [(90, None), (365, 0)])
def test_two_years_of_days_keep_their_yearly_cycle(tuned, horizon, holdout):
    expected = rentals(731 + horizon)
    y = expected[:731] * np.random.default_rng(0).lognormal(0, 0.15, 731)
    forecast = tuned(daily(y, "2021-01-01"), horizon=horizon, holdout=holdout)[1].predict()
    months = forecast.assign(truth=expected[731:]).groupby(forecast.ds.dt.month)
    assert (months.forecast.mean() / months.truth.mean()).between(0.7, 1.3).all()


def test_the_verdict_compares_with_last_year_when_that_is_the_best_naive(tuned):
    y = rentals(1500) / 1.3 ** (np.arange(1500) / 365) + RNG.normal(0, 100, 1500)
    holdout = tuned(daily(y), horizon=200)[2]["holdout"]
    assert holdout["baseline"] == "last_year"
    assert "last year's" in holdout["verdict"]
