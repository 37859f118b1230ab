from dataclasses import replace

import numpy as np
import pytest

from tuner.evaluation.metrics import Truth
from tuner.family import Setup
from tuner.forecast.calibration import calibrated
from tuner.forecast.pipeline import finished
from tuner.forecast.recipe import Finish
from tuner.forecast.situation import Limits
from tuner.models.history import normal_scores

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


def finish(forecast, rules, metric="mae", floor=-np.inf):
    setup = Setup(forecast.shape[1], 1, LEVELS, metric)
    return finished(
        [forecast],
        [1],
        rules,
        setup,
        replace(Limits.none(len(forecast)), floor=np.full(len(forecast), floor)),
    )


def normal_case(origins, deviation):
    """Values of that deviation per step, and forecasts of standard normal ones."""
    y = np.random.default_rng(2).normal(size=(origins * 20, 12)) * deviation
    rows, ones = np.arange(len(y)), np.ones(len(y))
    forecast = np.broadcast_to(normal_scores((0.5, *LEVELS)), (*y.shape, 6))
    return Truth(rows, rows // 20, y, ones, ones, LEVELS), forecast


def test_calibration_restores_the_coverage_of_each_step():
    truth, forecast = normal_case(100, np.arange(1, 13) ** 0.4)
    done = finish(forecast, calibrated(Finish(), [truth], [forecast], "mae"))
    for step in (slice(1), slice(5, 6), slice(11, None)):
        assert truth.steps(step).scores(done[:, step])["coverage"] == pytest.approx(0.8, abs=0.04)
    assert truth.scores(forecast)["coverage"] < 0.55


def test_calibration_needs_many_origins_or_a_large_error():
    def factor(origins, deviation):
        truth, forecast = normal_case(origins, deviation)
        return calibrated(Finish(), [truth], [forecast], "mae").widening[-1]

    assert factor(300, 1.2) == pytest.approx(1.2, rel=0.03)
    assert factor(3, 1.2) < 1.1
    assert factor(3, 3) > 2.2


def test_members_that_disagree_widen_the_band():
    _, forecast = normal_case(1, 1)
    rules = (Finish(disagreement=True), Setup(12, 1, LEVELS, "mae"), Limits.none(20))
    done = finished([forecast - 2, forecast + 2], [0.5, 0.5], *rules)
    assert done == pytest.approx(5**0.5 * forecast)


def test_narrowing_leaves_a_quantile_on_its_bound():
    forecast = np.array([[[2.0, 0, 1, 2, 3, 4]]])
    narrowed = finish(forecast, Finish(widening=(0.5,) * 5), floor=0)
    assert narrowed.ravel().tolist() == [2, 0, 1.5, 2, 2.5, 3]


def test_finishing_orders_clips_and_rounds_but_leaves_a_mean_fractional():
    forecast, rules = np.array([[[0.4, 2.2, -3, 0.7, 0.1, 5.6]]]), Finish(whole=True)
    assert finish(forecast, rules, "mae", 0).ravel().tolist() == [1, 0, 0, 1, 2, 6]
    assert finish(forecast, rules, "mse", 0).ravel().tolist() == [0.4, 0, 0, 1, 2, 6]
