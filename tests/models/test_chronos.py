"""The network against its makers' library, and the forecasts that are read from it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from tiny_chronos import LEVELS, PLAIN, REACH, forecast, panel_of, use_only, waves, write_network

from tuner.contract import CHECKS, Subject
from tuner.errors import InputError
from tuner.family import DataSize, Setup, Shape
from tuner.models import chronos
from tuner.models.chronos import matrices, network
from tuner.models.chronos.quantiles import TRANSFORMS, readout
from tuner.models.history import normal_scores

PRECISION = matrices.PRECISION_VARIABLE
SHAPES = [{}, {"known": 2}, {"known": 1, "past": 2}]


@pytest.fixture(scope="module")
def tiny_folder(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def tiny(tiny_folder, monkeypatch):
    use_only(tiny_folder, monkeypatch)
    monkeypatch.setenv(PRECISION, "float32")
    return tiny_folder


@pytest.fixture
def published(tiny, monkeypatch):
    use_only(None, monkeypatch)
    monkeypatch.delenv("TUNER_CHRONOS_WEIGHTS", raising=False)
    assert chronos.WEIGHTS.find(), "run `tuner download`"
    return chronos.WEIGHTS.find()


def by_the_library(folder, panel):
    """Its quantiles, in order, and their levels."""
    from chronos import Chronos2Pipeline

    inputs = []
    for y, known, past in zip(panel.y, panel.known, panel.past, strict=True):
        before = {f"p{n}": x for n, x in enumerate(past.T)}
        before |= {f"k{n}": x[: len(y)] for n, x in enumerate(known.T)}
        after = {f"k{n}": x[len(y) :] for n, x in enumerate(known.T)}
        inputs.append({"target": y, "past_covariates": before, "future_covariates": after})
    library = Chronos2Pipeline.from_pretrained(folder)
    quantiles = torch.cat(library.predict(inputs, panel.reach, unrolled_quantiles=[0.5])).mT.numpy()
    return np.sort(quantiles), tuple(library.quantiles)


def distance(found, expected):
    """As a share of the width of the 80% band."""
    return np.abs(found - expected).mean() / np.mean(expected[..., -2] - expected[..., 2])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_network_equals_the_library(tiny, shape):
    panel = waves(**shape)
    assert_allclose(forecast(panel)[..., 1:], by_the_library(tiny, panel)[0], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_published_network_equals_the_library(published, monkeypatch, shape):
    panel = waves(**shape)
    expected, levels = by_the_library(published, panel)
    assert_allclose(forecast(panel, levels)[..., 1:], expected, atol=2e-3)
    exact = forecast(panel)
    for precision in ("int8", "bfloat16"):
        monkeypatch.setenv(PRECISION, precision)
        assert distance(forecast(panel), exact) < 0.015


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_short_arithmetic_stays_close(monkeypatch, precision):
    panel = waves(known=1)
    exact = forecast(panel)
    monkeypatch.setenv(PRECISION, precision)
    assert 0 < distance(forecast(panel), exact) < 0.02


def test_bytes_do_not_overflow_at_their_largest():
    if not torch.cpu._is_avx2_supported():
        pytest.skip("int8 is for x86 processors")
    spike = torch.eye(64)[:1]  # evened out, all its values are the largest
    assert_allclose(matrices.product(spike, "int8")(spike), [[1.0]], rtol=0.02)


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv(PRECISION, "half")
    with pytest.raises(InputError, match=r"'half'.*float32, bfloat16, int8"):
        forecast(waves())


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("params", [{}, {"past": True, "transform": "log", "context": 32}])
def test_the_contract_is_kept(check, params):
    check(Subject.of("chronos", metric="rmse" if params else "mase", **params))


@pytest.mark.slow
def test_the_published_network_keeps_the_contract(published, monkeypatch):
    monkeypatch.delenv(PRECISION)
    subject = Subject.of("chronos")
    for check in CHECKS:
        check(subject)


@pytest.mark.slow
def test_a_wave_is_continued_through_blanks_and_beyond_the_reach(published, monkeypatch):
    monkeypatch.delenv(PRECISION)
    wave = 20 + 5 * np.sin(2 * np.pi * np.arange(1500) / 24)
    y = wave[None, :400] + np.random.default_rng(0).normal(0, 0.5, (1, 400))
    y[:, -10:] = np.nan
    found = forecast(panel_of(y, reach=1100), (0.1, 0.9), context=512)[0]
    errors, widths = np.abs(found[:, 0] - wave[400:]), found[:, 2] - found[:, 1]
    assert errors[:24].mean() < 0.4
    assert errors[1024:].mean() < 1.5
    assert widths[1024:].mean() > widths[:24].mean() > 1


def test_blanks_at_the_end_are_forecast_through():
    y = waves().y
    blank = np.hstack([y, np.full((3, 5), np.nan)])
    assert_allclose(forecast(panel_of(blank, reach=9)), forecast(panel_of(y, reach=14))[:, 5:])


def test_a_series_that_ended_long_ago_keeps_its_level_and_phase():
    y = waves().y
    blank = np.hstack([y, np.full((3, 7 * 50 + 2), np.nan)])
    assert_allclose(forecast(panel_of(blank, reach=9)), forecast(panel_of(y, reach=11))[:, 2:])


def test_beyond_its_reach_the_start_is_unchanged_and_the_band_does_not_collapse():
    y = waves().y
    long = forecast(panel_of(y, reach=3 * REACH + 5))
    assert_allclose(long[:, :REACH], forecast(panel_of(y, reach=REACH)))
    widths = long[..., -1] - long[..., 1]
    assert (np.diff(long[..., 1:]) >= 0).all()
    assert widths[:, REACH:].min() > 0.8 * widths[:, :REACH].mean(axis=1).min()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_units_do_not_matter_and_constants_stay(transform):
    y = waves().y - 19
    found = forecast(panel_of(y, reach=5), transform=transform)
    for unit in (1e-9, 1e12):
        scaled = forecast(panel_of(y * unit, reach=5), transform=transform)
        assert_allclose(scaled / unit, found, atol=1e-3, rtol=1e-3)
    flat = np.array([[0.0], [-3.0], [1e15]]) * np.ones(40)
    assert_allclose(forecast(panel_of(flat, reach=1), transform=transform)[:, 0], flat[:, :8])


def test_only_the_context_is_read():
    panel = waves(known=1, past=1)
    assert_allclose(forecast(panel, context=21), forecast(panel.between(79, 100), context=21))


def test_last_year_is_a_covariate_in_the_targets_place():
    y = waves(length=200).y[2:]
    before = np.hstack([np.full((1, 52), np.nan), y])[:, :210, None]
    assert_allclose(
        forecast(panel_of(y, reach=10), year=52, last_year=True),
        forecast(panel_of(y, known=before)),
        atol=1e-3,
    )


def test_a_covariate_that_never_changed_is_left_out():
    panel = waves(known=1)
    known = np.zeros_like(panel.known)
    known[:, panel.length :] = 1
    assert_allclose(forecast(replace(panel, known=known)), forecast(panel, known=False))


def test_many_one_hot_columns_become_a_few_variates_that_keep_their_effects():
    rng = np.random.default_rng(0)
    effects, known = rng.normal(size=30), np.eye(30)[rng.integers(30, size=(4, 405))]
    y = (known @ effects)[:, :400]
    weights = chronos.trainer(panel_of(y, known), PLAIN, Setup(5, 7, LEVELS, "mase")).weights()
    assert weights["known_mix"].shape == (30, chronos.MOST_COVARIATES)
    kept = np.column_stack([weights["known_mix"], np.ones(30)])
    assert_allclose(kept @ np.linalg.lstsq(kept, effects)[0], effects, atol=0.2)


def test_any_level_and_the_mean_are_read_off():
    wanted = (0.001, 0.025, 0.5, 0.62, 0.9999)
    normal = 3 + 2 * normal_scores(LEVELS)
    found = normal @ readout(LEVELS, Setup(1, 1, wanted, "rmse"))
    assert_allclose(found, [3, *(3 + 2 * normal_scores(wanted))])
    skewed = np.exp(0.5 * normal_scores(LEVELS))
    mean, median = ((skewed @ readout(LEVELS, Setup(1, 1, wanted, m)))[0] for m in ("mse", "mae"))
    assert_allclose([mean, median], [np.exp(0.125), 1], rtol=0.02)


def test_choices_that_the_data_make_identical_are_dropped():
    def fixed(year=0, holidays=False, **columns):
        size = replace(DataSize(3, 300, 7, 0, 9), **columns)
        shape = Shape(size, 250, Setup(7, 7, LEVELS, "mase", year=year), True, holidays)
        return {name for name, rule in chronos.TRAITS.narrow(shape).items() if rule.only is False}

    assert fixed(year=364) == {"known", "past", "holidays", "last_year"}
    assert fixed(year=12, holidays=True, covariates=1) == {"past", "holidays"}
    assert fixed(year=52, holidays=True, covariates=2, past=2) == {"known"}


def test_the_cost_follows_tokens_and_variates():
    def cost(length=10_000, columns=0, **params):
        size = DataSize(1, length, 16, columns, 1)
        return chronos.TRAITS.cost(PLAIN | params, size).forecast

    assert cost(context=4096) == pytest.approx(2 * cost(context=2048), rel=0.02)
    assert cost(context=4096, length=100) == cost(context=100)
    assert cost(columns=3, known=False) == cost() < cost(columns=3) / 4
    assert cost(columns=300) == cost(columns=chronos.MOST_COVARIATES)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_threads_share_one_network_and_agree_with_a_cpu(monkeypatch, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA card")
    panel = waves(horizon=REACH + 5, known=1, past=1)
    expected = forecast(panel)
    built = []
    monkeypatch.setattr(network, "_loaded", {})
    monkeypatch.setattr(
        network, "Network", lambda *a, make=network.Network: built.append(1) or make(*a)
    )
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: forecast(panel, device=device), range(8)):
            assert_allclose(found, expected, atol=0.02)
    assert built == [1]
