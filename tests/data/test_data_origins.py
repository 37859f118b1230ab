"""Where a forecast starts, which steps it covers, and the stored history that it continues."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from tuner.data import Dataset, read_dataset, read_for_forecast
from tuner.errors import InputError
from tuner.spec import DataOptions

DAY_0 = pd.Timestamp("2024-01-01")  # a Monday


def rows(name, first, stop, **columns):
    """Days first..stop-1 of a series whose value is the day's number."""
    days = np.arange(first, stop)
    frame = pd.DataFrame({"unique_id": name, "ds": DAY_0 + pd.to_timedelta(days, "D"), "y": days})
    return frame.astype({"y": float}).assign(**columns)


def table(*parts):
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def stored(tmp_path):
    """What an export keeps of a table; forecasts reach seven steps."""

    def stored(*parts, context=10, reach=7, **options):
        dataset = read_dataset(table(*parts), DataOptions(**options), reach=reach)
        dataset.tail(context).save(tmp_path / "history")
        return Dataset.load(tmp_path / "history")

    return stored


def starts(dataset):
    assert dataset.origins().max() <= dataset.panel.length
    return (dataset.times(dataset.origins()) - DAY_0).days.tolist()


def said(dataset):
    return " ".join(dataset.notes)


def test_newer_history_continues_the_stored_one_per_series(stored):
    model = stored(rows("a", 0, 30, x=1), rows("b", 0, 30, x=1), rows("c", 0, 30, x=1), past="x")
    newer = table(rows("a", 28, 31, y=-1, x=2), rows("b", 30, 31, x=2), rows("new", 30, 31, x=2))
    dataset = read_for_forecast(model, newer)
    assert dataset.series_names() == ["a", "b", "new"]
    assert_array_equal(
        dataset.panel.y, [[*range(20, 28), -1, -1, -1], range(20, 31), [nan] * 10 + [30]]
    )
    assert dataset.panel.past[0, :, 0].tolist() == [1] * 8 + [2] * 3
    assert dataset.notes == [
        "1 series were not in the fitted data, and are forecast as new: 'new'."
    ]


def test_stored_values_after_the_given_ones_are_not_used(stored):
    dataset = read_for_forecast(stored(rows("a", 0, 30)), rows("a", 24, 26))
    assert (dataset.panel.y.tolist(), starts(dataset)) == ([[*range(20, 26)]], [26])


def test_blank_newer_rows_lean_on_stored_values(stored):
    model = stored(rows("a", 0, 30), rows("b", 0, 30))
    assert starts(read_for_forecast(model, rows("a", 30, 31, y=nan))) == [31]
    newer = table(rows("a", 30, 31), rows("b", 30, 31, y=nan))
    assert starts(read_for_forecast(model, newer)) == [31, 31]


def test_absent_rows_are_zero_only_within_the_newer_table(stored):
    model = stored(rows("a", 0, 30), rows("b", 0, 30), absent="zero", context=2)
    dataset = read_for_forecast(model, table(rows("a", 31, 32), rows("b", 32, 33)))
    assert_array_equal(dataset.panel.y, [[28, 29, nan, 31, 0], [28, 29, nan, 0, 32]])
    assert "1 steps from 2024-01-31, between the stored history and this one" in said(dataset)


def test_a_week_that_newer_rows_cover_in_part_keeps_its_stored_sum(stored):
    model = stored(rows("a", 0, 28, y=1), freq="W", aggregate="sum")
    assert read_for_forecast(model, rows("a", 25, 49, y=1)).panel.y.tolist() == [[7] * 7]


@pytest.mark.parametrize(
    ("late", "start"),
    [
        ([rows("b", 0, 197)], 200),
        ([rows("b", 0, 197), rows("b", 197, 200, y=nan)], 200),
        ([rows("b", 0, 160), rows("b", 160, 200, y=nan)], 200),
        ([rows("b", 0, 100), rows("b", 150, 160)], 200),
        ([rows("b", 0, 160)], 160),
        ([rows("b", 0, 60), rows("b", 60, 200, y=nan)], 60),
    ],
)
def test_series_share_an_origin_unless_they_have_ended(stored, late, start):
    dataset = read_for_forecast(stored(rows("a", 0, 200), *late, context=1))
    assert (starts(dataset), dataset.ended().tolist()) == ([200, start], [False, start < 200])
    (note,) = dataset.notes
    assert "'b'" in note
    assert ("ended long before" in note) == (start < 200)


def test_data_stored_in_format_1_get_the_same_origins(stored, tmp_path):
    stored(rows("a", 0, 200), rows("b", 0, 197), rows("c", 0, 50))
    file = tmp_path / "history" / "dataset.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 1, "ending": None}))
    assert starts(read_for_forecast(Dataset.load(file.parent))) == [200, 200, 50]


@pytest.mark.parametrize(("blank", "start"), [(1, 31), (6, 36), (7, 30), (40, 30)])
def test_blank_last_rows_are_missing_values_unless_they_span_the_horizon(stored, blank, start):
    parts = rows("a", 0, 30), rows("a", 30, 30 + blank, y=nan)
    model = stored(*parts, holidays="US")
    assert model.panel.ends().tolist() == [model.panel.length]
    for dataset in (read_for_forecast(model), read_for_forecast(model, table(*parts))):
        assert starts(dataset) == [start]
        assert dataset.panel.holidays.shape[1] == dataset.panel.length + 7
        assert f"The last {blank} steps" in said(dataset)


@pytest.mark.parametrize(
    ("blank", "price", "future", "start"),
    [
        (7, 1, None, 30),
        (2, 1, (32, 37), 30),
        (2, 1, (30, 37), 30),
        (2, 1, (0, 90), 30),
        (2, 1, (32, 39), 32),
        (9, 1, (39, 46), 39),
        (2, nan, (32, 39), 32),
        (2, nan, (0, 90), 32),
        (2, nan, (30, 37), 30),
    ],
)
def test_the_future_settles_what_blank_rows_with_covariates_are(
    stored, blank, price, future, start
):
    last = rows("a", 30, 30 + blank, y=nan, price=price)
    model = stored(rows("a", 0, 30, price=1), last, known="price")
    dataset = read_for_forecast(model, future=future and rows("a", *future, price=2))
    dataset.require_future()
    assert starts(dataset) == [start]
    assert dataset.future_template()["ds"].iloc[0] == DAY_0 + pd.Timedelta(days=start)


def test_a_future_that_leaves_a_hole_is_refused(stored):
    model = stored(rows("a", 0, 30, price=1), known="price")
    with pytest.raises(InputError, match="from 2024-01-31 to 2024-02-01"):
        read_for_forecast(model, future=rows("a", 32, 39, price=2)).require_future()


def test_ids_without_history_and_unseen_categories_are_named(stored):
    future = table(rows("a", 30, 37, y=nan, promo="tiktok"), rows("z", 30, 37, y=nan, promo="tv"))
    past = rows("a", 0, 30, promo=["tv", "none"] * 15)
    inline = stored(past, future, known="promo")
    assert inline.schema.known[0].levels == ["none", "tv"]
    apart = stored(past, known="promo")
    for dataset in (read_for_forecast(inline), read_for_forecast(apart, future=future)):
        assert "Unseen categories in 'promo': 'tiktok'." in said(dataset)
        assert "'z'" in said(dataset)


def test_a_series_that_ended_long_ago_does_not_swell_an_export(tmp_path):
    noise = np.random.default_rng(0).random
    live = [rows(f"s{n}", 0, 1000, y=noise(1000)) for n in range(60)]
    dataset = read_dataset(table(rows("old", 0, 20), *live), DataOptions(), reach=7)
    dataset.tail(10).save(tmp_path)
    assert (tmp_path / "panel.npz").stat().st_size < dataset.panel.y.nbytes / 20
    assert np.isfinite(Dataset.load(tmp_path).panel.y).sum(axis=1).tolist() == [10] * 61


def shop(days, **columns):
    hours = pd.date_range(DAY_0, periods=24 * days, freq="h")
    hours = hours[(hours.hour >= 9) & (hours.hour < 17) & (hours.day_of_week < 6)]
    return pd.DataFrame({"ds": hours, "y": 5.0, **columns})


@pytest.mark.parametrize(("reach", "hours"), [(24, 8), (20, 4), (7, 7)])
def test_closed_hours_are_not_forecast(stored, reach, hours):
    model = stored(shop(30, staff=2), known="staff", absent="missing", reach=reach, context=3)
    assert "No value ever falls on Sundays or from 17:00 until 09:00" in said(model)
    template = read_for_forecast(model).future_template()
    assert template["ds"].tolist() == shop(31)["ds"].iloc[-8:][:hours].tolist()
    read_for_forecast(model, future=template.assign(staff=3)).require_future()
    newer = read_for_forecast(model, shop(34, staff=2).tail(2))  # a Saturday
    assert newer.future_template()["ds"].iloc[0] == pd.Timestamp("2024-02-05 09:00")


def test_future_rows_beyond_a_night_are_kept(stored):
    frame = shop(31, staff=2)
    frame.loc[frame.index[-8:], "y"] = nan
    dataset = read_for_forecast(stored(frame, known="staff", absent="missing", reach=7))
    assert dataset.future_template()["staff"].tolist() == [2] * 7


def test_a_series_has_its_own_closed_days_until_it_opens_on_them(stored):
    six_days = rows("b", 0, 70)[np.arange(70) % 7 != 6]
    model = stored(rows("a", 0, 70), six_days)
    assert "'b' has none on Sundays" in said(model)
    assert "no value at" not in said(model)

    def open_days(dataset):
        return dataset.is_open(np.arange(len(dataset.panel.y)), dataset.origins(), 7).sum(axis=1)

    assert open_days(read_for_forecast(model)).tolist() == [7, 6]
    assert open_days(read_for_forecast(model, rows("b", 70, 71))).tolist() == [6]
    assert open_days(read_for_forecast(model, rows("b", 70, 77))).tolist() == [7]
    assert stored(six_days, absent="zero").schema.opening is None


@pytest.mark.parametrize("share", [0.03, 0.15, 0.5, 0.9])
@pytest.mark.parametrize(("freq", "steps"), [("D", 28), ("D", 200), ("h", 600)])
def test_chance_gaps_are_no_closures(share, freq, steps):
    series, step = np.nonzero(np.random.default_rng(0).random((200, steps)) < share)
    times = pd.date_range(DAY_0, periods=steps, freq=freq)[step]
    frame = pd.DataFrame({"unique_id": series, "ds": times, "y": 1.0})
    assert read_dataset(frame, DataOptions(absent="missing"), reach=7).schema.opening is None
