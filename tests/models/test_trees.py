from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tuner.family import Setup
from tuner.jobs.submit import prepare, resolve
from tuner.models import trees
from tuner.models.trees import forecasting
from tuner.panel import Panel

PARAMS = {
    **{"transform": "none", "calendar": "year", "ids": False, "recency": 1.0, "rows": 4000},
    **{"rounds": 80, "learning_rate": 0.15, "leaves": 12, "leaf_size": 10, "feature_share": 0.5},
    **{"random_splits": False, "last_year": True},
}


def daily(y: np.ndarray, horizon: int, options: dict | None = None, **columns) -> tuple:
    """A panel of the rows of `y` that ends `horizon` days early, and its setup."""
    y = np.atleast_2d(y)
    index = pd.MultiIndex.from_product(
        [range(len(y)), pd.date_range("2021-01-01", periods=y.shape[1])], names=["shop", "ds"]
    )
    values = {name: np.broadcast_to(v, y.shape).ravel() for name, v in ({"y": y} | columns).items()}
    spec = {"id": "shop", "horizon": horizon, "models": ["trees"], "folds": 1, "holdout": 0}
    dataset, plan = prepare(
        pd.DataFrame(values, index).reset_index(), resolve(spec | (options or {}))
    )
    return dataset.panel.between(0, y.shape[1] - horizon), plan.setup


def fitted(panel: Panel, setup: Setup, **changes) -> forecasting.TreeForecaster:
    params = PARAMS | changes
    return trees.forecaster(trees.trainer(panel, params, setup).weights(), params, setup)


def ahead(model: forecasting.TreeForecaster, panel: Panel) -> np.ndarray:
    rows = np.arange(len(panel.y))
    return model.predict(panel, rows, np.full(len(rows), panel.length))


def forecast(panel: Panel, setup: Setup, **changes) -> np.ndarray:
    return ahead(fitted(panel, setup, **changes), panel)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(("length", "horizon"), [(400, 90), (730, 90), (420, 365), (730, 365)])
def test_a_year_or_two_of_days_show_their_yearly_cycle(length, horizon):
    cycle = 100 - 40 * np.cos(2 * np.pi * np.arange(length + horizon) / 365.25)
    point = forecast(*daily(cycle + 5 * noise(len(cycle)), horizon))[0, :, 0]
    assert np.abs(point - cycle[length:]).mean() < 10  # a flat line is 25 or more off


def test_a_trend_goes_on_beyond_every_value_seen():
    line = 50 + 2.0 * np.arange(228)
    point = forecast(*daily(line + 3 * noise(228), 28))[0, :, 0]
    np.testing.assert_allclose(point, line[200:], atol=10)


def test_hours_with_a_strong_week_follow_the_latest_level():
    hours = pd.date_range("2024-01-01", periods=24 * 7 * 12, freq="h")
    week = np.where(hours.day_of_week < 5, 30, 0) * (1.5 - np.cos(np.arange(2016) * np.pi / 12))
    y = 200 + week + 0.3 * noise(len(hours)).cumsum() + 0.03 * np.arange(-1700, 316).clip(0)
    options = {"horizon": 24, "models": ["trees"]}
    dataset, plan = prepare(pd.DataFrame({"ds": hours, "y": y}), resolve(options))
    model, origins = fitted(dataset.panel.between(0, 1680), plan.setup), np.arange(1680, 2016, 24)
    point = model.predict(dataset.panel, np.zeros_like(origins), origins)[..., 0]
    assert np.abs(point.ravel() - y[1680:]).mean() < 3.8  # 4.5 without the week's own level


@pytest.mark.parametrize("transform", ["none", "log"])
def test_a_discount_lifts_shops_of_any_size_and_its_effect_stops_growing(transform):
    price = np.where(np.random.default_rng(1).random((6, 157)) < 0.15, 3.0, 4.0)
    price[:, 150:] = [4, 4, 3, 4, 4, 4, 4]
    usual = 10.0 ** np.arange(6)[:, None]
    y = usual * (4 / price) ** 2 * np.exp(0.1 * noise(6, 157))
    panel, setup = daily(y, 7, {"known": "price"}, price=price)
    model = fitted(panel, setup, transform=transform)
    np.testing.assert_allclose(ahead(model, panel)[..., 0] / usual, (4 / price[:, 150:]) ** 2, 0.15)
    panel.known[:, 152] = 0.04
    free = ahead(model, panel)[:, 2]
    panel.known[:, 152] = 0.0004
    np.testing.assert_allclose(ahead(model, panel)[:, 2], free)


def test_a_price_that_barely_moved_has_little_effect():
    is_later = np.arange(314) % 100 >= 50
    price = np.where(is_later, 9.99, 9.96)
    panel, setup = daily(50 - 5 * is_later + 3 * noise(314), 14, {"known": "price"}, price=price)
    model = fitted(panel, setup)
    usual = ahead(model, panel)[..., 0].sum()
    panel.known[:, 300:] *= 0.8
    assert ahead(model, panel)[..., 0].sum() == pytest.approx(usual, rel=0.1)


def test_a_holiday_is_forecast_and_leaves_no_echo_a_week_later():
    dates = pd.date_range("2021-01-01", "2023-12-07")
    is_closed = dates.isin(pd.to_datetime(["2021-11-25", "2022-11-24", "2023-11-23"]))
    y = 100 - 80 * is_closed + 2 * noise(3, len(dates))
    before = forecast(*daily(y, 21, {"holidays": "US"}))[..., 0]
    after = forecast(*daily(y, 10, {"holidays": "US"}))[..., 0]
    assert before[:, 6].max() < 30
    assert min(np.delete(before, 6, axis=1).min(), after.min()) > 93


@pytest.mark.parametrize("transform", ["none", "sqrt", "log"])
def test_bands_hold_their_share_and_never_cross(transform):
    y = 100 + noise(60, 134) * np.linspace(1, 10, 60)[:, None]
    quantiles = forecast(*daily(y, 14), transform=transform)[..., 1:]
    inside = (quantiles[..., 0] <= y[:, 120:]) & (y[:, 120:] <= quantiles[..., -1])
    assert 0.73 < inside[:30].mean() < 0.87
    assert 0.73 < inside[30:].mean() < 0.87
    assert (np.diff(quantiles) >= 0).all()


def test_mostly_zero_counts_get_their_mean_and_quantiles():
    rates = np.repeat([0.03, 0.35, 6], 10)
    y = np.random.default_rng(0).poisson(rates[:, None], (30, 307))
    result = forecast(*daily(y, 7, {"metric": "rmsse"}), rows=12000)
    mean, q10, q50, q90 = result[..., [0, 1, 5, 9]].reshape(3, -1, 4).mean(axis=1).T
    np.testing.assert_allclose(mean, [0.03, 0.35, 6], rtol=0.1, atol=0.05)
    np.testing.assert_allclose([q10, q50, q90], [[0, 0, 3], [0, 0, 6], [0, 1, 9]], atol=0.6)
    assert (np.diff(result[..., 1:]) >= 0).all()


def test_heavier_rows_decide_what_an_offer_does():
    rng = np.random.default_rng(0)
    offer, is_up = rng.random(607) < 0.5, rng.random(607) < 0.5
    offer[600:] = True
    y = 100 + offer * np.where(is_up, 10, -10) + noise(607)
    panel, setup = daily(y, 7, {"known": "offer"}, offer=offer)
    up, down = (
        forecast(replace(panel, weight=np.where(heavy, 20.0, 1)[None, :600]), setup)[0, :, 0].mean()
        for heavy in (is_up, ~is_up)
    )
    assert up > 106 > 94 > down


def test_the_context_is_enough_and_chunks_change_nothing(monkeypatch):
    panel, setup = daily(50 + noise(3, 830).cumsum(axis=1) / 3, 30, {"holidays": "US"})
    model = fitted(panel.between(0, 400), setup)
    whole = ahead(model, panel)
    monkeypatch.setattr(forecasting, "CHUNK_POINTS", 60)
    assert model.context < 800
    np.testing.assert_allclose(ahead(model, panel.between(800 - model.context, 800)), whole, 1e-4)


def test_a_gap_longer_than_the_context_is_forecast_from_the_value_before_it():
    panel, setup = daily(500 + noise(2, 307), 7)
    model = fitted(panel, setup)
    panel.y[1, 20:] = np.nan
    np.testing.assert_allclose(ahead(model, panel)[..., 0], 500, atol=5)


@pytest.mark.parametrize("length", [2, 3, 9])
def test_a_few_values_are_enough_to_fit(length):
    panel, setup = daily(20 + noise(60), 7)
    np.testing.assert_allclose(forecast(panel.between(0, length), setup)[..., 0], 20, atol=4)
