"""The ensemble and the verdict."""

import math

import numpy as np
import pytest

from tuner.evaluation.metrics import Truth
from tuner.evaluation.verdict import CONFIDENCE, judge
from tuner.forecast.ensemble import Candidate, choose_weights
from tuner.planning.space import Dimension, Space, on_the_edge


def truth_for(y, rows=None, origins=None):
    rows = np.zeros(len(y), int) if rows is None else rows
    origins = np.arange(len(y)) * y.shape[1] if origins is None else origins
    return Truth(rows, origins, y, np.ones(len(y)), np.ones(len(y)), (0.5,))


def as_forecast(point):
    return np.stack([point, point], axis=-1)


def weights_for(noises, budget=math.inf, origins=40, **fields):
    """Each candidate is a family of its own, unless `fields` give them one value each."""
    rng = np.random.default_rng(0)
    truths = [truth_for(rng.normal(size=(origins, 5))) for _ in range(3)]
    candidates = [
        Candidate(
            number,
            [as_forecast(t.y + rng.normal(0, noise, t.y.shape)) for t in truths],
            **{"family": str(number), "cost": 1} | {k: v[number] for k, v in fields.items()},
        )
        for number, noise in enumerate(noises)
    ]
    return choose_weights(truths, candidates, "mae", budget)


def test_independent_errors_are_averaged_and_a_bad_model_is_left_out():
    assert weights_for([1, 1, 1, 30]) == pytest.approx({0: 1 / 3, 1: 1 / 3, 2: 1 / 3}, abs=0.1)


def test_a_clearly_best_model_stays_alone():
    assert weights_for([0.05, 3, 3]) == {0: 1}


@pytest.mark.parametrize(("origins", "is_blended"), [(2, True), (3000, False)])
def test_a_narrow_lead_needs_many_origins_to_stand_alone(origins, is_blended):
    truth = truth_for(np.zeros((origins, 5)))
    errors = as_forecast(np.ones_like(truth.y))
    candidates = [Candidate(0, [errors], "a"), Candidate(1, [1.1 * errors], "b")]
    assert (choose_weights([truth], candidates, "mae", math.inf).get(1, 0) > 0.3) == is_blended


def test_a_family_without_trust_gets_no_weight_beside_its_equals():
    assert weights_for([1, 1, 1], trust=[1, 1, 0]).keys() == {0, 1}


def test_the_ensemble_fits_its_budget():
    assert len(weights_for([1] * 6, budget=2)) == 2


@pytest.mark.parametrize("step", [6, 1])
def test_random_walks_rarely_give_a_win(step):
    """Series share their shocks, and the model is as good as the baseline but never better."""
    wins, runs, horizon = 0, 400, 6
    origins = 10 + np.arange(0, 90, step)
    rows, origins = np.repeat(np.arange(8), len(origins)), np.tile(origins, 8)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        walks = (rng.normal(size=110) + 0.3 * rng.normal(size=(8, 110))).cumsum(axis=1)
        y = walks[rows[:, None], origins[:, None] + np.arange(horizon)]
        last = walks[rows, origins - 1, None] + np.zeros(horizon)
        naive = {"naive": as_forecast(last - 0.3)}
        judged = judge(truth_for(y, rows, origins), as_forecast(last + 0.3), naive, "mase", horizon)
        wins += judged["conclusion"] == "better"
    assert 0 < wins <= (1 - CONFIDENCE) * runs


def test_the_verdict_tells_a_gain_from_too_little_data():
    y = np.random.default_rng(0).normal(size=(12, 50))
    naive = {"naive": as_forecast(0 * y), "seasonal_naive": as_forecast(0 * y + 5)}
    judged = judge(truth_for(y), as_forecast(0.5 * y), naive, "mae", 50)
    assert judged["verdict"].startswith("Better than naive: on the holdout, mae is 50.0% lower")
    assert judged["interval"][0] < 0.5 < judged["interval"][1]
    one_origin = truth_for(y, np.arange(12), np.zeros(12, int))
    assert (
        judge(one_origin, as_forecast(0.5 * y), naive, "mae", 50)["conclusion"] == "too little data"
    )


def test_values_on_the_edge_are_named():
    ranges = {"width": Dimension(low=32, high=256), "dropout": Dimension(low=0.0, high=0.5)}
    space = Space(ranges | {"lookback": Dimension((8, 16, 32))}, ())
    found = on_the_edge({"width": 255, "dropout": 0.001, "lookback": 8}, space)
    assert found == ["width = 255 (top)", "lookback = 8 (bottom)"]


def test_the_prior_counts_for_more_with_less_evidence():
    few, many = (weights_for([1, 1], origins=n, trust=[1, 30])[1] for n in (10, 1000))
    assert few > many + 0.03
    assert many == pytest.approx(0.5, abs=0.07)


def test_a_family_of_many_trials_keeps_its_weight_in_a_few():
    weights = weights_for([1] * 41, family=["lone", *["many"] * 40])
    assert len(weights) <= 10
    assert sum(weights.values()) == pytest.approx(1)
    assert weights[0] < 0.2


def test_a_candidate_that_the_folds_cannot_judge_keeps_its_least_weight():
    assert weights_for([0.05, 3], least_weight=[0, 0.3]) == pytest.approx({0: 0.7, 1: 0.3})
