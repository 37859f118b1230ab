from dataclasses import replace

import numpy as np
import pytest

from tuner.evaluation.metrics import Truth
from tuner.family import Setup
from tuner.forecast.calibration import widening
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


def test_calibration_restores_the_coverage_of_a_narrow_band():
    y = np.random.default_rng(2).normal(size=(100, 50))
    truth = Truth(np.arange(100), np.zeros(100, int), y, np.ones(100), np.ones(100), LEVELS)
    forecast = np.broadcast_to(0.5 * normal_scores((0.5, *LEVELS)), (100, 50, 6))
    calibrated = finish(forecast, Finish(widening=widening(truth, forecast, "mae")))
    assert truth.scores(forecast)["coverage"] < 0.5
    assert truth.scores(calibrated)["coverage"] == pytest.approx(0.8, abs=0.02)


def test_finishing_orders_clips_and_rounds_but_leaves_a_mean_fractional():
    forecast, rules = np.array([[[0.4, 2.2, -3, 0.7, 0.1, 5.6]]]), Finish(whole=True)
    assert finish(forecast, rules, "mae", 0).ravel().tolist() == [1, 0, 0, 1, 2, 6]
    assert finish(forecast, rules, "mse", 0).ravel().tolist() == [0.4, 0, 0, 1, 2, 6]
