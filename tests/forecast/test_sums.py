"""Sums of forecasts whose true distribution is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tuner.family import Setup
from tuner.forecast.joint import learn
from tuner.forecast.marginals import Marginals
from tuner.forecast.situation import Limits, Situation
from tuner.forecast.sums import Terms, group_sums, sum_quantiles
from tuner.panel import Panel

DECILES = tuple(n / 10 for n in range(1, 10))
SERIES, ORIGINS, STEPS, BEFORE = 12, 150, 14, 56
COUNT = SERIES * ORIGINS
ORIGIN, REGION = np.arange(COUNT) // SERIES, np.arange(COUNT) % SERIES // 4


def marginals_of(distribution, levels=DECILES, floor=-np.inf):
    """Forecasts that are right: every value has this distribution."""
    forecast = np.tile(distribution.ppf([0.5, *levels]), (COUNT, STEPS, 1))
    history = distribution.rvs((COUNT, BEFORE), random_state=1).astype(float)
    panel = Panel(history, *[np.empty(0)] * 7)
    limits = replace(Limits.none(COUNT), floor=np.full(COUNT, float(floor)))
    situation = Situation(panel, np.arange(COUNT), np.full(COUNT, BEFORE), limits, [])
    return Marginals(forecast, Setup(STEPS, 1, levels, "mase"), situation)


def summed(marginals, y, groups, levels):
    """The mean and quantiles of the sum of all steps, per group."""
    errors = learn(marginals, y, ORIGIN, {"region": REGION})
    cumulants = replace(marginals, corrections=errors.corrections).cumulants()
    terms = Terms.of_blocks(cumulants, np.ones(y.shape, bool), STEPS).grouped(groups)
    quantiles = sum_quantiles(terms, groups, {"region": REGION}, errors, STEPS, levels)
    return terms.mean[:, 0], quantiles[:, 0]


@pytest.mark.parametrize("levels", [DECILES, (0.1, 0.9), (0.05, 0.5, 0.95)])
def test_a_normal_forecast_stays_normal(levels):
    marginals, wanted = marginals_of(stats.norm(10, 2), levels), [0.01, 0.05, 0.25, 0.5, 0.975]
    found = marginals.quantiles(wanted)[0, 0]
    assert found == pytest.approx(stats.norm(10, 2).ppf(wanted), abs=0.15)
    assert marginals.cumulants()[:, 0, 0] == pytest.approx([10, 4, 0], abs=0.1)
    assert (marginals.quantiles(levels) == marginals.forecast[..., 1:]).all()


@pytest.mark.parametrize(
    ("own", "regional", "shared"), [(0, 0, 0), (0.5, 0, 0), (0, 0.4, 0), (0.2, 0.2, 0.2)]
)
def test_sums_have_the_spread_of_errors_that_move_together(own, regional, shared):
    random = np.random.default_rng(0)
    draws = (np.arange(COUNT), ORIGIN * 3 + REGION, ORIGIN)
    y = np.sqrt(1 - own - regional - shared) * random.normal(size=(COUNT, STEPS))
    for share, groups in zip((own, regional, shared), draws, strict=True):
        y += np.sqrt(share) * random.normal(size=groups.max() + 1)[groups, None]
    for groups in draws:
        _, quantiles = summed(marginals_of(stats.norm()), y, groups, [0.05, 0.95])
        spread = group_sums(y, groups).sum(axis=1).std()
        assert np.diff(quantiles).mean() == pytest.approx(2 * 1.645 * spread, rel=0.15)


@pytest.mark.parametrize("levels", [DECILES, (0.5,), (0.95,)])
@pytest.mark.parametrize("rate", [0.07, 0.4, 5])
def test_rare_sales_add_up_to_their_mean_though_their_median_is_zero(rate, levels):
    y = stats.poisson(rate).rvs((COUNT, STEPS), random_state=0).astype(float)
    marginals = marginals_of(stats.poisson(rate), levels, floor=0)
    mean, quantiles = summed(marginals, y, np.arange(COUNT), [0.95])
    assert mean.mean() == pytest.approx(STEPS * rate, rel=0.15)
    assert 0.92 < (y.sum(axis=1) <= quantiles[:, 0].round()).mean() < 0.99
