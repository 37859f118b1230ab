"""Dates, holidays, weights and the benchmark column."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from tuner.data import Dataset, read_history
from tuner.data.calendars import holiday_code
from tuner.errors import InputError


def steady(start, periods, freq="D", **columns):
    times = pd.date_range(start, periods=periods, freq=freq)
    return pd.DataFrame({"ds": times, "y": 1.0, **columns})


def holidays_of(dataset, row=0):
    region = dataset.panel.regions[row]
    codes, offsets = dataset.panel.holidays[region], dataset.panel.holiday_offsets[region]
    columns = np.flatnonzero((codes > 0) & (offsets == 0))
    return dict(zip(dataset.times(columns).strftime("%m-%d"), codes[columns], strict=True))


def test_days_are_local_dates(read, tmp_path):
    dataset = read(steady(pd.Timestamp("1970-01-02 22:00", tz="Asia/Tokyo"), 4, "h"))
    assert dataset.panel.days.tolist() == [1, 1, 2, 2, 2, 2]
    assert read(pd.DataFrame({"ds": range(4), "y": 1})).panel.days is None

    replace(dataset, panel=replace(dataset.panel, days=None)).save(tmp_path)
    stored = tmp_path / "dataset.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"format": 1}))
    assert_array_equal(Dataset.load(tmp_path).panel.days, dataset.panel.days)


def test_holidays_keep_their_code_when_observed_and_in_later_reads(read):
    dataset = read(steady("2021-12-20", 11), holidays="us")
    christmas, new_year = holiday_code("Christmas Day"), holiday_code("New Year's Day")
    expected = {"12-24": christmas, "12-25": christmas, "12-31": new_year, "01-01": new_year}
    assert holidays_of(dataset) == expected
    assert holidays_of(read_history(dataset.schema, steady("2030-12-23", 1))) == {
        "12-25": christmas
    }


def test_days_around_a_holiday_see_it_even_beyond_the_panel(read):
    panel = read(steady("2024-06-22", 10), holidays="US").panel
    assert panel.holiday_offsets[0].tolist() == [3, *[0] * 8, -3, -2, -1]
    assert panel.holidays[0, -4:].tolist() == [0, *[holiday_code("Independence Day")] * 3]
    assert not read(steady("1950", 5), holidays="DE").panel.holidays.any()


@pytest.mark.parametrize(
    ("start", "freq", "options", "expected"),
    [
        ("2024-06-17", "W-MON", {}, ["06-17", "07-01"]),
        ("2024-06-24", "D", {"freq": "W", "aggregate": "mean"}, ["07-07"]),
        ("2023-11-08", "B", {}, ["11-10", "11-23"]),
    ],
)
def test_a_step_gets_the_holiday_in_it(read, start, freq, options, expected):
    frame = steady(start, 4 if freq == "W-MON" else 21, freq)
    assert list(holidays_of(read(frame, holidays="US", **options))) == expected


def test_regions_come_from_a_column(read):
    frame = pd.concat([steady("2024-01-03", 5, unique_id=n, land=n) for n in ("DE-BY", "DE-BE")])
    dataset = read(frame, holidays="land")
    assert [list(holidays_of(dataset, row)) for row in (0, 1)] == [[], ["01-06"]]
    assert read_history(dataset.schema, dataset.history_frame()).digest() == dataset.digest()
    newer = read_history(dataset.schema, steady("2024-07-13", 1, unique_id="new", land="FR"))
    assert list(holidays_of(newer)) == ["07-14"]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.DataFrame({"ds": range(9), "y": 1}), {"holidays": "US"}, "steps are integers"),
        (steady("2024-01", 9, "MS"), {"holidays": "US"}, "steps are MS"),
        (steady("2024", 9), {"holidays": "Atlantis"}, "'Atlantis'.*US or DE-BY"),
        (steady("2024", 9), {"holidays": "DE-XX"}, "regions of DE are .*'BY'"),
        (steady("2024", 3, c=["US", "US", "ZZ"]), {"holidays": "c"}, "row 2: 'ZZ'"),
        (steady("2024", 3, c=["US", "US", "FR"]), {"holidays": "c"}, "one value per series"),
        (steady("2024", 3, w=[1, -2, 1]), {"weight": "w"}, "row 1: '-2' is no weight"),
        (steady("2024", 3, w=0), {"weight": "w"}, "no value above zero"),
        (steady("2024", 3), {"weight": "y"}, "--metric wape"),
        (steady("2024", 3, b=1), {"benchmark": "b", "known": "b"}, "--benchmark and --known"),
        (steady("2024", 3, b=1, z=2), {"benchmark": "b", "target": "y,z"}, "2 targets"),
    ],
)
def test_refusals(read, frame, options, message):
    with pytest.raises(InputError, match=message):
        read(frame, **options)


def test_gaps_in_weights_are_filled(read):
    weights = {"a": [nan, 2, nan, 4], "b": nan, "c": 5.5}
    frame = pd.concat([steady("2024", 4, unique_id=n, price=w) for n, w in weights.items()])
    assert read(frame, weight="price", known="price").panel.weight[0].tolist() == [2, 2, 2, 4]
    dataset = read(frame, weight="price")
    assert dataset.panel.weight[1:, 0].tolist() == [4, 5.5]
    assert read_history(dataset.schema, frame.drop(columns="price")).panel.weight is None


def test_the_benchmark_is_stored_apart_from_the_panel(read, tmp_path):
    frame = steady("2024-01-01", 21, plan=2.0)
    options = {"freq": "W", "aggregate": "sum"}
    read(frame, benchmark="plan", **options).save(tmp_path)
    dataset = Dataset.load(tmp_path)
    assert dataset.benchmark.tolist() == [[14, 14, 14]]
    assert dataset.tail(9).digest() == read(frame, **options).digest()
