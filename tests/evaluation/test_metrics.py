import numpy as np
import pandas as pd
import pytest
from utilsforecast import losses

from tuner.evaluation.metrics import Truth, naive_error, quantile_name

LEVELS, SEASON = (0.1, 0.3, 0.5, 0.7, 0.9), 4


def truth_for(y, training=None):
    training = y if training is None else training
    scales = (naive_error(training, SEASON, power) for power in (1, 2))
    return Truth(np.arange(len(y)), np.zeros(len(y), int), y, *scales, LEVELS)


def long_frame(y, first=0):
    series, step = np.indices(y.shape).reshape(2, -1)
    return pd.DataFrame({"unique_id": series, "ds": first + step, "y": y.ravel()})


def test_metrics_match_utilsforecast():
    rng = np.random.default_rng(0)
    size = np.array([[1], [10], [100]])
    training, y = rng.gamma(5, size=(3, 40)) * size, rng.gamma(5, size=(3, 12)) * size
    forecast = rng.gamma(5, size=(3, 12, 6)) * size[..., None]
    forecast[..., 1:].sort()
    names = list(map(quantile_name, LEVELS))
    frame = long_frame(y, 40).assign(
        **dict(zip(["m", *names], forecast.reshape(-1, 6).T, strict=True))
    )
    frame = frame.assign(**{"m-lo-80": frame.q10, "m-hi-80": frame.q90})
    pooled, scaled = (
        frame.assign(unique_id=0),
        {"seasonality": SEASON, "train_df": long_frame(training)},
    )
    expected = {
        "mase": losses.mase(frame, ["m"], **scaled),
        "rmsse": losses.rmsse(frame, ["m"], **scaled),
        **{name: getattr(losses, name)(pooled, ["m"]) for name in ("mae", "mse", "rmse", "mape")},
        "smape": 2 * losses.smape(pooled, ["m"]),
        "wape": losses.nd(pooled, ["m"]),
        "wql": losses.scaled_crps(pooled, {"m": names}, np.array(LEVELS)),
        "crps": 2 * losses.mqloss(pooled, {"m": names}, np.array(LEVELS)),
        "coverage": losses.coverage(pooled, ["m"], 80),
        "bias": losses.bias(pooled, ["m"]).assign(m=lambda table: table.m / np.nanmean(np.abs(y))),
    }
    found = truth_for(y, training).scores(forecast)
    assert found == pytest.approx({name: table.m.mean() for name, table in expected.items()})


def test_missing_truths_are_not_scored():
    rng = np.random.default_rng(1)
    y, forecast = rng.normal(size=(2, 9)), np.sort(rng.normal(size=(2, 9, 6)))
    gappy = np.where(np.arange(9) < 6, y, np.nan)
    expected = truth_for(y[:, :6], y).scores(forecast[:, :6])
    assert truth_for(gappy, y).scores(forecast) == pytest.approx(expected)


@pytest.mark.parametrize("rows", [[0, 0], [7, 7], [0, 1]])
def test_constant_series_leave_every_metric_finite(rows):
    y = np.array([np.arange(9.0) if row == 1 else np.full(9, row, float) for row in rows])
    scores = truth_for(y).scores(np.full((2, 9, 6), 0.5))
    assert np.isfinite(list(scores.values())).all()
    assert scores["mase"] > 0
