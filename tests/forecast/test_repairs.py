"""What counts as an isolated extreme, and what must be left alone."""

import numpy as np
import pandas as pd
import pytest

from tuner.data import read_dataset
from tuner.family import Setup
from tuner.forecast.repairs import extremes, repaired, shifts
from tuner.forecast.situation import Situation
from tuner.forecast.survey import survey
from tuner.spec import DataOptions

SETUP = Setup(7, 7, (0.1, 0.5, 0.9), "mase", year=364, week=7)
DAYS = np.arange(800)


def panel_of(y, **known):
    frame = pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=len(y)), "y": y, **known})
    return read_dataset(frame, DataOptions(known=list(known)), reach=7).panel


def weekly():
    noise = np.random.default_rng(0).normal(0, 2, len(DAYS))
    return 100 + 10 * np.sin(2 * np.pi * DAYS / 7) + noise


def times(factor, columns):
    y = weekly()
    y[columns] *= factor
    return y


@pytest.mark.parametrize(
    ("factor", "columns"),
    [(1000, [799]), (10, [798]), (3, [799]), (0, [799]), (-50, [400]), (100, [300, 301, 795])],
)
def test_an_isolated_extreme_gives_way_to_a_usual_value(factor, columns):
    (found,) = extremes(panel_of(times(factor, columns)), SETUP).values()
    assert list(found) == columns
    assert list(found.values()) == pytest.approx(weekly()[columns], abs=8)


RNG = np.random.default_rng(1)
PATTERNS = {
    "level shift": times(10, slice(-2, None)),
    "growth": 1.02**DAYS,
    "promotions": times(12, slice(19, None, 30)),
    "yearly peak": times(15, [435, 799]),
    "an old closure": times(0, [500]),
    "intermittent": RNG.geometric(0.2, 800) * (RNG.random(800) < 0.05),
    "first sale": np.r_[np.zeros(799), 40],
    "random walk's jump": 1000 + np.r_[RNG.normal(size=799), 25].cumsum(),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_real_pattern_is_left_alone(name):
    assert extremes(panel_of(PATTERNS[name]), SETUP) == {}


@pytest.mark.parametrize("factor", [1.6, 10, 0.4])
def test_history_before_a_lasting_step_moves_to_the_new_level(factor):
    mended = repaired(panel_of(times(factor, slice(-10, None))), SETUP)
    assert mended.y[0] == pytest.approx(factor * weekly(), rel=0.04)


@pytest.mark.parametrize(
    "y",
    [
        *PATTERNS.values(),
        times(3, slice(700, 750)),
        times(3, np.r_[420:436, 784:800]),
        times(0, slice(-10, None)),
    ],
)
def test_no_step_is_found_in_what_is_brief_recurs_or_is_a_closure(y):
    assert shifts(panel_of(y), SETUP) == {}


def test_a_peak_that_a_covariate_explains_is_left_alone():
    assert extremes(panel_of(times(10, [799]), promo=DAYS == 799), SETUP) == {}


def test_each_origin_sees_a_shift_as_it_looked_then():
    panel = panel_of(times(10, slice(790, None)))
    origins = np.array([790, 791, 795])
    seen = survey(panel.between(0, 790), SETUP)
    found = Situation.of(panel, np.zeros(3, int), origins, SETUP, seen)
    assert found.extremes == [(1, 790)]
    assert found.panel.y[found.rows[1:], 790] == pytest.approx([92, 920], rel=0.1)
    assert panel.y[0, 790] > 800


def test_last_blanks_follow_the_season():
    panel = panel_of(weekly())
    panel.y[0, -4:] = np.nan
    found = Situation.of(panel, np.array([0]), np.array([800]), SETUP, survey(panel, SETUP))
    assert found.panel.y[0, -4:] == pytest.approx(weekly()[-4:], abs=6)
    assert found.limits.doubt > 0


@pytest.mark.parametrize(
    ("y", "bounds"),
    [
        (np.minimum(RNG.normal(97, 3, 800), 100), (0, 100)),
        (RNG.integers(2, size=800), (0, 1)),
        (np.maximum(RNG.normal(0, 3, 800), -2), (-2, np.inf)),
        (RNG.poisson(0.7, 800), (0, np.inf)),
        (RNG.normal(size=800), (-np.inf, np.inf)),
        (np.minimum(DAYS, 700), (0, np.inf)),
    ],
)
def test_only_an_end_that_values_keep_returning_to_is_a_bound(y, bounds):
    assert tuple(survey(panel_of(y), SETUP)["bounds"][:, 0]) == bounds
