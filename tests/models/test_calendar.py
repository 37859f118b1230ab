from dataclasses import replace

import numpy as np
import pytest

from tuner.family import Setup
from tuner.models import calendar
from tuner.panel import Panel

SETUP = Setup(horizon=14, season=7, levels=(0.1, 0.9), metric="mase", year=364)
FIRST = np.datetime64("2021-01-01")
CLOSED = ("2021-04-05", "2022-04-18", "2023-04-10")  # Easter Mondays
OPEN = ("2021-10-11", "2022-10-10")
UNSEEN = ("2023-04-17",)


def column(date: str) -> int:
    return int((np.datetime64(date) - FIRST).astype(int))


def shops(setup: Setup = SETUP) -> Panel:
    """Three shops of different sizes, up to 2023-04-07. They close on one holiday of two."""
    length = column("2023-04-08")
    steps = np.arange(length + setup.horizon)
    holidays = np.zeros((1, len(steps)), np.int16)
    for code, dates in enumerate((CLOSED, OPEN, UNSEEN), 1):
        holidays[0, [column(date) for date in dates]] = code
    y = 10 + 3 * (steps % 7 == 1) + np.random.default_rng(0).normal(0, 0.3, (3, len(steps)))
    return Panel(
        y=(y * (holidays != 1) * [[1], [10], [100]])[:, :length],
        known=np.zeros((3, len(steps), 0), np.float32),
        past=np.zeros((3, length, 0), np.float32),
        static=np.zeros((3, 0), np.float32),
        calendar=np.zeros((len(steps), 0), np.int16),
        calendar_sizes=np.zeros(0, int),
        series=np.arange(3),
        groups=np.arange(3)[:, None],
        days=(FIRST + steps).astype(np.int32),
        holidays=holidays,
        holiday_offsets=np.zeros(holidays.shape, np.int8),
        regions=np.zeros(3, int),
    )


def columns(panel: Panel, name: str, setup: Setup = SETUP) -> np.ndarray:
    return calendar.with_calendar(panel, setup, calendar.learn(panel, setup, [name])).known


def test_each_holiday_gets_its_own_effect_and_a_new_one_gets_the_usual() -> None:
    effect = columns(shops(), "holidays")[0, :, 0]
    assert effect[column(CLOSED[-1])] < -4
    assert abs(effect[column(OPEN[-1])]) < 0.5
    assert 0.3 < effect[column(UNSEEN[0])] / effect[column(CLOSED[-1])] < 0.7
    assert np.count_nonzero(effect) == 6


def test_last_year_keeps_the_weekday_but_follows_a_holiday_that_moves() -> None:
    (before,) = calendar.columns_a_year_before(shops(), SETUP)
    assert before[column("2023-03-01")] == column("2022-03-02")
    assert before[column(CLOSED[2])] == column(CLOSED[1])
    assert before[column("2022-04-04")] == column("2021-03-29")


@pytest.mark.parametrize("horizon", [14, 360, 365])
def test_last_year_reads_no_target_at_or_after_an_origin(horizon: int) -> None:
    setup = replace(SETUP, horizon=horizon)
    panel = shops(setup)
    numbered = replace(panel, y=np.arange(panel.length) + 0 * panel.y)
    read = columns(numbered, "last_year", setup)[0, :, 0]
    assert np.nanmin(np.arange(len(read)) - read) >= horizon
    assert not np.isnan(read[panel.length :]).any()


def test_the_columns_need_no_more_history_than_they_ask_for() -> None:
    panel = shops()
    weights = calendar.learn(panel, SETUP, calendar.INPUTS)
    tail = panel.between(panel.length - calendar.extra_context(weights), panel.length)
    whole, cut = (calendar.with_calendar(p, SETUP, weights).known for p in (panel, tail))
    assert whole.shape[2] == 8
    np.testing.assert_array_equal(whole[:, -SETUP.horizon :], cut[:, -SETUP.horizon :])


def test_inputs_that_the_data_cannot_support_are_left_out() -> None:
    short = replace(shops().between(0, 200), holidays=None, regions=None)
    assert calendar.inputs_of(calendar.learn(short, SETUP, calendar.INPUTS)) == ["day_of_month"]
    undated = replace(short, days=None)
    weights = calendar.learn(undated, replace(SETUP, year=0), calendar.INPUTS)
    assert calendar.with_calendar(undated, SETUP, weights) is undated
    assert calendar.with_calendar(undated, SETUP, {}) is undated
