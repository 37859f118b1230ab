import numpy as np
import pytest

from tuner.report import wording
from tuner.report.chart import MOST_POINTS, Axis, Plane, history_steps


@pytest.mark.parametrize(
    ("low", "high", "texts"),
    [
        (2.9e6, 5.1e6, "3M 3.5M 4M 4.5M 5M"),
        (1_000_001, 1_000_032, "1,000,010 1,000,020 1,000,030"),
        (-0.25, 0.35, "-0.2 0 0.2"),
    ],
)
def test_ticks_are_round_and_keep_their_size(low, high, texts):
    assert [tick.text for tick in Axis(low, high).round_ticks()] == texts.split()


@pytest.mark.parametrize("values", [[0.0, 0.0], [5.0], [np.nan], [1e15, 1e15 + 1]])
def test_flat_and_empty_values_have_an_axis(values):
    assert len(Axis.around(values).round_ticks()) >= 2


def test_a_long_line_keeps_its_peak_and_its_gap():
    y = np.zeros(100_000)
    y[12_345], y[50_000:60_000] = 1, np.nan
    path = Plane(Axis(0, len(y)), Axis(0, 1)).line("", np.arange(len(y)), y).path
    assert (path.count("M"), "123,0" in path) == (2, True)
    assert path.count(",") <= MOST_POINTS


def test_history_is_in_proportion_to_the_horizon():
    assert [history_steps(horizon, 24) for horizon in (1, 6, 96)] == [12, 36, 288]


@pytest.mark.parametrize(
    ("freq", "text"),
    [
        ("MS", "3 months"),
        ("W-SUN", "3 weeks"),
        ("15min", "3 steps of 15 minutes"),
        ("1", "3 steps"),
    ],
)
def test_steps_are_spelled_out(freq, text):
    assert wording.duration(3, freq) == text


@pytest.mark.parametrize(
    ("time", "text"),
    [
        ("2024-10-27 02:00:00+01:00", "2024-10-27 02:00 +01:00"),
        ("2024-01-01T00:00:00", "2024-01-01"),
        ("2024-01-01 10:00:30", "2024-01-01 10:00:30"),
        (17, "17"),
    ],
)
def test_times_keep_their_zone(time, text):
    assert wording.short_time(time) == text
