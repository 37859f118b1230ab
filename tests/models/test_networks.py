"""What the MLP and the Informer make of dates, weights, patches and covariates."""

import tracemalloc
from dataclasses import replace

import holidays
import numpy as np
import pandas as pd
import pytest

from tuner import contract
from tuner.contract import CUTOFF, Subject
from tuner.family import Family
from tuner.jobs.submit import prepare, resolve
from tuner.models.informer import PLAIN
from tuner.models.neural import examples, training
from tuner.models.neural.evidence import trust_in_known

NETWORKS = pytest.mark.parametrize("model", ["mlp", "informer"])
BRIEF = {"steps": 80, "width": 16, "batch_size": 32}


def daily(days, **columns):
    return pd.DataFrame({"ds": pd.date_range("2021-01-01", periods=days), **columns})


def planned(model, frame, **options):
    dataset, plan = prepare(frame, resolve(options | {"models": [model]}))
    return dataset.panel, plan.spaces[model].starts, plan.setup


def fitted(model, panel, params, setup):
    """A function from a panel and an origin to the first series' point forecast."""
    family = Family(model).load()
    trainer = family.trainer(panel, params, setup)
    trainer.advance(params["steps"])
    forecaster = family.forecaster(trainer.weights(), params, setup)

    def forecast(panel, origin):
        return forecaster.predict(panel, np.array([0]), np.array([origin]))[0, :, 0]

    forecast.context = forecaster.context
    return forecast


def rentals():
    """Two years that end in a Christmas dip, and the truth of the 90 days after them."""
    day = np.arange(730 + 90)
    truth = (1000 - 400 * np.cos(2 * np.pi * day / 365)) * np.where(day % 365 > 355, 0.5, 1)
    return daily(730, y=truth[:730] * np.random.default_rng(0).normal(1, 0.05, 730)), truth[730:]


@NETWORKS
def test_an_early_start_follows_the_year_out_of_a_dip(model):
    frame, truth = rentals()
    panel, starts, setup = planned(model, frame, horizon=90)
    params = next(start for start in starts[:3] if start["year"] == "last_year")
    forecast = fitted(model, panel, params, setup)
    error = np.abs(forecast(panel, 730) / truth - 1).mean()
    assert error < 0.2  # a flat line misses by 0.57
    recent = panel.between(730 - forecast.context, 730)
    np.testing.assert_allclose(forecast(recent, recent.length), forecast(panel, 730), rtol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"strategy": "recursive"}])
def test_last_year_shows_nothing_after_an_origin(changes):
    panel, starts, setup = planned("mlp", rentals()[0], horizon=7)
    params = starts[0] | {"year": "both", "day_of_month": True, "steps": 3} | changes
    forecast = fitted("mlp", panel, params, setup)
    hidden = replace(panel, y=np.where(np.arange(730) < 600, panel.y, -1e3))
    np.testing.assert_array_equal(forecast(hidden, 600), forecast(panel, 600))


@NETWORKS
def test_a_holiday_is_expected_and_leaves_no_trace_after_it(model):
    frame = daily(1100, y=np.random.default_rng(0).normal(100, 2, 1100))
    closed = holidays.US()
    frame.loc[[day in closed for day in frame.ds], "y"] = 40
    panel, starts, setup = planned(model, frame, horizon=7, holidays="US")
    christmas = (pd.Timestamp("2023-12-25") - frame.ds[0]).days
    forecast = fitted(model, panel.between(0, christmas - 30), starts[0] | BRIEF, setup)
    before = forecast(panel, christmas - 5)
    assert before[5] < 75
    np.testing.assert_allclose(before[:3], 100, atol=6)
    assert forecast(panel, christmas + 1)[:4].mean() == pytest.approx(100, abs=8)


@NETWORKS
def test_heavier_values_pull_the_forecast(model):
    subject = Subject.of(model)
    panel = subject.dataset.panel
    y = np.random.default_rng(0).choice([10.0, 20.0], panel.y.shape)
    for heavy in (10, 20):
        weighed = replace(panel, y=y, weight=np.where(y == heavy, 9e6, 1e6).astype(np.float32))
        forecast = subject.predict(subject.fit(weighed), weighed)
        assert forecast[..., 0].mean() == pytest.approx(heavy, abs=2)


@NETWORKS
def test_a_price_that_changed_twice_gets_no_large_effect(model):
    price = np.repeat([2.0, 2.1, 2.4], 300)
    sales = np.random.default_rng(0).poisson(np.repeat([9, 6, 3, 3, 2, 2], 150))
    panel, starts, setup = planned(model, daily(900, y=sales, p=price), horizon=14, known="p")
    forecast = fitted(model, panel, starts[0] | BRIEF, setup)
    totals = []
    for offered in (2.4, 2.0):
        known = np.where(np.arange(914)[:, None] < 900, panel.known, np.float32(offered))
        totals.append(forecast(replace(panel, known=known), 900).sum())
    assert totals[1] == pytest.approx(totals[0], rel=0.1)


def test_the_decoder_learns_that_both_cold_and_heat_raise_the_load():
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2000, freq="h")
    temp = rng.normal(18, 6, len(hours))
    load = 100 + 3 * np.abs(temp - 18) + rng.normal(size=len(hours))
    frame = pd.DataFrame({"ds": hours, "y": load, "temp": temp})
    panel, starts, setup = planned("mlp", frame, horizon=24, known="temp")
    params = next(start for start in starts if start["decoder"]) | {"steps": 300}
    forecast = fitted("mlp", panel.between(0, 1900), params, setup)
    assert np.abs(forecast(panel, 1950) - load[1950:1974]).mean() < 3  # a straight line: 8.5


def test_a_covariate_is_trusted_if_it_moves_often_or_clearly_matters():
    rng, day = np.random.default_rng(0), np.arange(400)
    weather, offer, step = rng.normal(size=400), day % 130 == 60, day > 200
    frame = daily(400, y=rng.normal(size=400) + 9 * offer, a=weather, b=1 * offer, c=1 * step)
    panel = planned("mlp", frame, horizon=7, known=["a", "b", "c"])[0]
    assert trust_in_known(panel, 7).tolist() == [True, True, False]


@pytest.mark.parametrize("shape", [{"patch": 5, "lookback": 13}, {"patch": 32, "lookback": 8}])
@pytest.mark.parametrize(
    "check",
    [
        contract.nothing_after_an_origin_reaches_its_forecast,
        contract.a_forecast_is_the_same_alone_in_a_batch_and_twice,
    ],
)
def test_patches_need_not_divide_the_window(shape, check):
    check(Subject.of("informer", steps=3, layers=2, periods=0, embed_ids=True, **shape))


def test_a_configuration_without_the_later_parameters_is_the_papers_informer():
    plain = Subject.of("informer", steps=3, **PLAIN)
    later = {*PLAIN, "year", "day_of_month"}
    early = replace(plain, params={k: v for k, v in plain.params.items() if k not in later})
    np.testing.assert_array_equal(
        *(s.predict(s.weights, s.dataset.panel, CUTOFF) for s in (plain, early))
    )


def test_the_calendar_takes_a_few_bytes_per_step():
    steps = 100_000
    frame = pd.DataFrame({"ds": pd.date_range("2024", periods=steps, freq="min")})
    panel, starts, setup = planned("mlp", frame.assign(y=np.arange(steps) % 60), horizon=10)
    params = starts[0] | {"calendar": "all", "lookback": 16, "periods": 0, "steps": 1}
    fitted("mlp", panel.between(0, 1000), params, setup)  # so that imports are not counted
    tracemalloc.start()
    try:
        fitted("mlp", panel, params, setup)
        assert tracemalloc.get_traced_memory()[1] < 150 * steps
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", ["mlp", "informer"])
def test_windows_prepared_once_train_as_those_prepared_at_each_step(model, monkeypatch):
    subject = Subject.of(model, scaler="adjusted", embed_ids=True)
    monkeypatch.setattr(training, "REUSE", 0)
    from_a_table = subject.fit(subject.dataset.panel)
    monkeypatch.setattr(examples, "LARGEST_TABLE", 0)
    afresh = subject.fit(subject.dataset.panel)
    panel = subject.dataset.panel
    found, expected = (subject.predict(weights, panel) for weights in (from_a_table, afresh))
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=0.05)
