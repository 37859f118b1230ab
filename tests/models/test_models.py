from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.fft import idct
from scipy.stats import norm

from examples import simulated_trips as trips
from tuner.contract import CUTOFF, Subject
from tuner.models.baselines import local_trend
from tuner.models.hierarchical import fit
from tuner.models.hierarchical.cells import summarise
from tuner.models.hierarchical.model import level_of, log_likelihood
from tuner.models.hierarchical.start import level_gain
from tuner.models.informer.layers import ProbSparseAttention
from tuner.models.informer.network import Informer
from tuner.models.neural.network import bind, initial_weights
from tuner.models.neural.noise import Noise, Silence
from tuner.models.neural.profiles import Profiles
from tuner.models.neural.statistics import Sizes

TUTORIAL = {"lookback": 10, "width": 128, "layers": 2, "heads": 4, "feed_forward": 32, "factor": 3}
TUTORIAL |= {"distil": True, "decoder_share": 0.5, "scaler": "series"}


def test_the_tutorials_informer_has_its_published_size():
    network = Informer(TUTORIAL, Sizes(horizon=1, season=24, outputs=1))
    assert sum(parameter.numel() for parameter in network.parameters()) == 341_985


@pytest.mark.parametrize("causal", [False, True])
def test_each_query_gets_full_attention_or_the_mean(causal):
    layer = ProbSparseAttention({"width": 8, "heads": 1, "factor": 2}, causal=causal)
    bind(layer, initial_weights(layer, 0))
    x = 3 * torch.randn(2, 40, 8, generator=torch.Generator().manual_seed(0))
    query, (key, value) = layer.query(x), layer.key_value(x).chunk(2, dim=-1)
    full, lazy = (
        layer.out(torch.nn.functional.scaled_dot_product_attention(q, key, value, is_causal=causal))
        for q in (query, 0 * query)
    )
    result = layer(x, x, Silence("cpu"))
    is_full, is_lazy = (torch.isclose(result, t, atol=1e-5).all(dim=-1) for t in (full, lazy))
    assert (is_full | is_lazy).all()
    assert is_full[:, 1:].sum(dim=1).tolist() in ([8, 8], [7, 8], [8, 7], [7, 7])


def test_dropout_keeps_the_mean_and_varies():
    noise, masks = Noise(0.25, seed=0), []
    for offset in (3, 500):
        noise.begin_step(torch.tensor([offset]))
        masks += [noise.drop(torch.ones(20_000)), noise.drop(torch.ones(20_000))]
    assert torch.stack(masks).mean(dim=1).tolist() == pytest.approx([1] * 4, abs=0.02)
    assert (np.abs(np.corrcoef(torch.stack(masks).numpy()) - np.eye(4)) < 0.05).all()


@pytest.mark.parametrize("gaps", ["none", "shared", "scattered"])
@pytest.mark.parametrize("covariates", [0, 2])
def test_the_reformulated_likelihood_equals_the_direct_one(gaps, covariates):
    rng, length, period = np.random.default_rng(0), 38, 7
    destination, origin = np.divmod(np.arange(1, 12), 3)  # 4 x 3, with one pair absent
    z, known = rng.normal(size=(11, length)), rng.normal(size=(11, length, covariates))
    if gaps != "none":
        z[np.broadcast_to(rng.random((1 if gaps == "shared" else 11, length)) < 0.3, z.shape)] = (
            np.nan
        )
    level, seasonal = rng.normal(size=(4, length)), rng.normal(size=(4, 3, period))
    scale, beta = rng.uniform(0.5, 2, (4, 3)), rng.normal(size=covariates)

    mean = level[destination] + seasonal[destination, origin][:, np.arange(length) % period]
    direct = np.nansum(norm.logpdf(z, mean + known @ beta, scale[destination, origin, None]))
    cells = summarise(z, known, destination, origin, period)
    assert cells.seen.shape[1] == (3 if gaps == "scattered" else 1)
    assert float(log_likelihood(cells, level, seasonal, scale, beta)) == pytest.approx(direct, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 9, 24])
def test_the_level_is_a_random_walk_with_unit_steps(length):
    levels = np.asarray(level_of(np.eye(length, dtype=np.float32)))
    np.testing.assert_allclose(levels, idct(np.diag(level_gain(length)), norm="ortho"), atol=1e-5)
    np.testing.assert_allclose(np.diff(levels).T @ np.diff(levels), np.eye(length - 1), atol=1e-5)


def test_the_hierarchical_model_recovers_a_simulation():
    truth = trips.simulate(stations=12)
    found = trips.recovery(truth, *trips.fit_and_forecast(truth.y, 200))
    assert 0.75 < found["drift scale over the truth"] < 1.3
    assert found["noise scales, mean error"] < 0.03
    assert 0.75 < found["80% band, first day"] < 0.85
    assert 0.72 < found["80% band, last day"] < 0.9


def test_a_second_hierarchical_trial_of_one_shape_compiles_nothing():
    first = Subject.of("hierarchical")
    first.fit(first.dataset.panel)
    compiled = fit._run._cache_size()
    other = Subject.of("hierarchical", drift_limit=0.01, learning_rate=0.1, steps=77)
    replace(other, setup=replace(other.setup, seed=5)).fit(other.dataset.panel)
    assert fit._run._cache_size() == compiled


def test_the_hierarchical_level_follows_newer_history_and_its_band_widens():
    subject = Subject.of("hierarchical")
    panel, weights = subject.dataset.panel, subject.weights | {"drift_scale": np.array(0.1)}
    y = panel.y + 5 * (np.arange(panel.length) >= CUTOFF)
    before, after = (subject.predict(weights, p, CUTOFF + 40) for p in (panel, replace(panel, y=y)))
    np.testing.assert_allclose((after - before)[..., 0], 5, atol=0.3)
    width = before[..., -1] - before[..., 1]
    assert (width[:, -1] > width[:, 0]).all()


@pytest.mark.parametrize(
    ("model", "kinds"),
    [("mlp", "known past static"), ("informer", "known past static"), ("hierarchical", "known")],
)
def test_covariates_reach_the_forecast(model, kinds):
    subject = Subject.of(model)
    panel = subject.dataset.panel
    for kind in ("known", "past", "static"):
        changed = replace(panel, **{kind: 1 - 2 * getattr(panel, kind)})
        forecasts = [subject.predict(subject.weights, p) for p in (panel, changed)]
        assert np.array_equal(*forecasts) == (kind not in kinds)


@pytest.mark.parametrize("model", ["mlp", "informer", "hierarchical"])
def test_missing_targets_are_not_learned_as_values(model):
    """Most 9s are missing and follow a 1, so targets filled forward would teach a lower value."""
    subject = Subject.of(model, metric="mse", steps=200)
    y = np.resize([1.0, 9, 5, 5, 5, 5, 5], subject.dataset.panel.length) + np.zeros((6, 1))
    gaps = (np.random.default_rng(0).random(y.shape) < 0.6) & (y == 9)
    gaps[:, CUTOFF - 20 :] = False
    panel = replace(subject.dataset.panel, y=np.where(gaps, np.nan, y))
    assert (subject.predict(subject.fit(panel), panel)[:, (1 - CUTOFF) % 7, 0] > 7.5).all()


def test_local_trend_continues_each_window_in_its_own_way():
    steps, shape = np.arange(48), np.resize([0.2, -0.1, 0.0, -0.1], 48)
    noise = np.random.default_rng(0).normal(0, 0.01, 48)
    truth = np.exp([2 + 0.03 * steps + shape, 2 - 0.02 * steps + shape, 2 + 0 * steps, 2 + shape])
    y, real = (truth * np.exp(noise))[:, :40], np.ones((4, 40), bool)
    y[3, :20], real[3, :20] = y[3, 20], False  # a series that starts late
    forecast = local_trend.forecast(y, real, 4, 8, np.array([1, 0.85, 1, 0.9]))
    np.testing.assert_allclose(forecast, truth[:, 40:], rtol=0.06)


def test_the_seasonal_part_ignores_trend_noise_and_padding():
    shape, steps = torch.tensor([3.0, -1, 0, -2]), torch.arange(48)
    noise = torch.randn(48, generator=torch.Generator().manual_seed(0))
    late = torch.where(steps < 28, 50, shape.tile(12))
    history = torch.stack([shape.tile(12) + 0.5 * steps, late, noise])
    batch = SimpleNamespace(age=lambda: torch.tensor([48, 20, 48]))
    past, future = Profiles(4, 12, "cpu").seasonal_part(history, batch, 8)
    torch.testing.assert_close(future[:2], shape.tile(2, 2), atol=1e-3, rtol=0)
    assert not past[1, :28].any()
    assert future[2].abs().max() < 0.3


def test_a_recursive_forecast_cannot_run_away():
    subject = Subject.of("mlp", strategy="recursive", scaler="last")
    wild = subject.weights | {"average": 1e3 * subject.weights["average"]}
    assert np.abs(subject.predict(wild, subject.dataset.panel)).max() < 200


@pytest.mark.parametrize("model", ["mlp", "informer"])
def test_the_step_that_a_gpu_captures_trains_as_the_cpus_does(model):
    subject = Subject.of(model, metric="mse", scaler="adjusted")
    usual, by_cursor = (subject.trainer(subject.dataset.panel) for _ in range(2))
    by_cursor.capture_at = 10**9
    assert by_cursor.advance(60) == pytest.approx(usual.advance(60), rel=0.01)
    assert int(by_cursor.cursor) == 10
