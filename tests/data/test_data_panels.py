"""Gaps, covariates, newer history and the frames that a dataset hands back."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from tuner.data import Dataset, Schema, limits, read_history, write_table
from tuner.errors import InputError


def test_panel(read, shops):
    frame, options = shops
    before = frame.copy()
    dataset = read(frame, **options)
    panel = dataset.panel
    assert_array_equal(panel.y, [[7, 8, 9, 10, 11, 12], [1, 2, nan, 4, 5, 6]])
    assert panel.known[0, [0, 1, 3, 6]].tolist() == [
        [3.5, 1, 0],
        [3.5, 0, 0],
        [3.5, 0, 1],
        [3.5, 1, 0],
    ]
    assert panel.past[1, :, 0].tolist() == [5, 6, 7, 8, 9, 10]
    assert panel.static.tolist() == [[0, 1], [1, 0]]
    assert panel.calendar[[0, 7]].tolist() == [[4, 2], [4, 2]]
    assert dataset.summary()["end"] == "2024-03-06T00:00:00"
    assert (dataset.summary()["observations"], dataset.summary()["missing"]) == (11, 1)
    assert Schema.model_validate_json(dataset.schema.model_dump_json()) == dataset.schema
    dataset.require_future()
    pd.testing.assert_frame_equal(frame, before)


def test_unnamed_columns_are_not_used(read, shops):
    panel = read(shops[0], target="sales", id="shop").panel
    assert (panel.known.shape, panel.past.shape, panel.static.shape) == (
        (2, 8, 0),
        (2, 6, 0),
        (2, 0),
    )


def test_id_is_inferred_only_if_one_reading_fits(read, shops):
    assert read(shops[0][["shop", "day", "sales"]], target="sales").schema.id == ["shop"]
    with pytest.raises(InputError, match="--id shop or --id size"):
        read(shops[0], target="sales")


def test_absent_rows(read):
    frame = pd.DataFrame({"unique_id": list("aaab"), "ds": [0, 1, 7, 2], "y": [1, 2, 3, 4]})
    sparse = frame.assign(ds=[0, 1, 11, 2])
    with pytest.raises(InputError, match="--absent zero or --absent missing"):
        read(sparse)
    assert read(sparse, absent="missing").panel.ends().tolist() == [12, 3]
    filled = read(frame.assign(y=[1, nan, 3, 4]), absent="zero")
    assert_array_equal(filled.panel.y, [[1, nan, 0, 0, 0, 0, 0, 3], [0, 0, 4, 0, 0, 0, 0, 0]])
    assert read_history(filled.schema, filled.history_frame()).digest() == filled.digest()


def test_staggered_series_are_not_taken_for_sparse_ones(read):
    days = [day + 7 * week for day in (0, 1) for week in range(6)]
    frame = pd.DataFrame({"unique_id": list("aaaaaabbbbbb"), "y": 0.0})
    frame["ds"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    with pytest.raises(InputError, match="--freq and --aggregate"):
        read(frame)
    assert read(frame, freq="W", aggregate="sum").panel.y.shape == (2, 6)


def test_markers(read):
    frame = pd.DataFrame({"ds": range(20), "y": [*range(9), -200, -200, *range(9)]})
    assert "--missing -200" in read(frame).notes[0]
    assert read(frame, missing="-200").summary()["mean"] == 4
    assert read("ds,y\n1,5\n2,?\n3,n/a\n4,7\n", missing="?").summary()["missing"] == 2


def test_duplicates(read):
    text = "unique_id,ds,y,price\na,1,5,2\na,2,6,2\na,2,7,4\na,3,,1\na,3,,1\na,4,1,1\n"
    with pytest.raises(InputError, match="Rows 3 and 4 both give series 'a' at 2"):
        read(text)
    panel = read(text, aggregate="sum", past="price").panel
    assert_array_equal(panel.y, [[5, 13, nan, 1]])
    assert panel.past[0, :, 0].tolist() == [2, 3, 1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"static": "visits", "past": []}, "'visits', row 1.*series '10'"),
        ({"past": "sales"}, "--target and --past"),
        ({"known": "prices"}, "Did you mean 'price'"),
    ],
)
def test_bad_roles(read, shops, change, message):
    with pytest.raises(InputError, match=message):
        read(shops[0], **shops[1] | change)


def test_a_stray_word_does_not_make_a_covariate_categorical(read):
    frame = pd.DataFrame({"ds": range(30), "y": 1, "price": ["2.5"] * 29 + ["tbd"]})
    with pytest.raises(InputError, match="row 29: 'tbd' is not a number"):
        read(frame, known="price")


@pytest.mark.parametrize("name", ["forecast", "q97.5"])
def test_reserved_names(read, shops, name):
    with pytest.raises(InputError, match="Rename"):
        read(shops[0].rename(columns={"shop": name}), target="sales", id=name)


@pytest.mark.parametrize("limit", ["MAX_SERIES", "MAX_STEPS", "MAX_GRID_CELLS", "MAX_CATEGORIES"])
def test_limits(read, shops, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read(shops[0], **shops[1])


def test_rare_categories_share_a_code(read):
    frame = pd.DataFrame({"ds": range(50), "y": 1, "kind": [f"k{min(n, 40)}" for n in range(50)]})
    known = read(frame, known="kind").panel.known[0, :50]
    assert (known.shape[1], known.sum()) == (32, 41)


def test_history_of_old_and_new_series(read, shops):
    frame, options = shops
    schema = read(frame, **options).schema
    newer = frame.iloc[[4, 12]].assign(shop=["10", "new"], event=["sale", "strike"])
    panel = read_history(schema, newer).panel
    assert (panel.start, panel.y.tolist()) == (4, [[5], [11]])
    assert (panel.series.tolist(), panel.groups.tolist()) == ([1, -1], [[1], [-1]])
    assert panel.known[:, 0, 1:].tolist() == [[0, 1], [0, 0]]
    with pytest.raises(InputError, match="off the regular step"):
        read_history(schema, newer.assign(day="2024-03-05 12:00"))
    with pytest.raises(InputError, match="no column 'visits'"):
        read_history(schema, newer.drop(columns="visits"))


def test_future_rows(read, shops, tmp_path):
    frame, options = shops
    dataset = read(frame.drop(index=[5, 6, 7, 15]), **options)
    with pytest.raises(InputError, match=r"'price', 'event'.*3 rows.*'9', '10'.*--template FILE"):
        dataset.require_future()
    template = dataset.future_template()
    assert template["day"].dt.day.tolist() == [7, 8, 7, 8]
    assert_array_equal(template["price"], [3.5, nan, nan, nan])
    write_table(template.assign(price=[1, 2, 3, 4]), tmp_path / "future.csv")
    filled = dataset.with_future(tmp_path / "future.csv")
    filled.require_future()
    assert filled.future_template()["price"].tolist() == [1, 2, 3, 4]
    for_all = pd.DataFrame({"day": pd.date_range("2024-03-06", periods=9), "price": 8})
    assert dataset.with_future(for_all).panel.known[:, 5, 0].tolist() == [3.5, 8]


@pytest.mark.parametrize("dtype", ["int16", "Int64", "category", "string", "object", "float64"])
def test_ids_keep_their_type(read, shops, dtype, tmp_path):
    frame = shops[0].astype({"shop": dtype})
    read(frame, **shops[1]).save(tmp_path)
    values = {"forecast": np.array([[1.0, 2.0]])}
    forecast = Dataset.load(tmp_path).frame(np.array([1]), np.array([6]), values)
    expected = frame.loc[6:7, ["shop", "day"]].reset_index(drop=True).assign(forecast=[1.0, 2.0])
    pd.testing.assert_frame_equal(forecast, expected)


def test_several_targets(read, shops):
    dataset = read(shops[0], id="shop", target="visits,sales", known="price")
    assert dataset.series_names() == ["9 / visits", "9 / sales", "10 / visits", "10 / sales"]
    assert dataset.future_template()["price"].tolist() == [3.5, 3.5, 2.24, 2.24]
    assert read_history(dataset.schema, dataset.history_frame()).digest() == dataset.digest()
    one = read_history(dataset.schema, dataset.history_frame(np.array([3])))
    assert one.panel.series.tolist() == [3]


def test_tail_keeps_values_of_each_series(read, shops):
    dataset = read(shops[0], **shops[1])
    tail = dataset.tail(4)
    assert (tail.panel.start, tail.panel.length) == (1, 5)
    assert tail.times(np.array([0]))[0] == pd.Timestamp("2024-03-02")
    assert dataset.tail(99).digest() == dataset.digest()


def test_import_is_light():
    heavy = "{'ray', 'mlflow', 'torch', 'jax', 'scipy'}"
    code = f"import sys, tuner.data; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def _cities(names, steps):
    return pd.DataFrame({"unique_id": names, "ds": steps, "y": 1.0})


@pytest.mark.parametrize("odd", ["New\u00a0York", "New  York", "New\nYork", " New York"])
def test_spaces_do_not_split_a_series(read, odd):
    clean = read(_cities("New York", [1, 2, 3]))
    assert read(_cities(["New York", odd, "New York"], [1, 2, 3])).digest() == clean.digest()
    assert read_history(clean.schema, _cities(odd, [4])).panel.series.tolist() == [0]
    stored = clean.schema.model_dump() | {"series": [(odd,)]}
    panel = read_history(Schema(**stored), _cities(odd, [4])).panel
    assert (panel.series.tolist(), panel.groups.tolist()) == ([0], [[0]])


def test_a_respelled_id_is_refused(read):
    respelled = _cities(["Oslo", "Oslo", "OSLO", "Oslo"], [1, 2, 3, 4])
    with pytest.raises(InputError, match=r"row 2: 'OSLO'.*spelling of 'Oslo'"):
        read(respelled)
    with pytest.raises(InputError, match="spelling of 'Oslo'"):
        read_history(read(respelled[:2]).schema, respelled)


def test_look_alikes_that_share_a_time_are_different_series(read):
    dataset = read(_cities(["aB", "aB", "ab", "ab"], [1, 2, 2, 3]))
    assert dataset.series_names() == ["aB", "ab"]
    assert "different series" in dataset.notes[0]
    newer = read_history(dataset.schema, _cities(["aB", "ab"], [4, 5]))
    assert newer.panel.series.tolist() == [0, 1]


def test_a_sum_leaves_out_steps_that_the_data_cover_in_part(read):
    hours = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=24 * 6, freq="h"), "y": 1.0})
    whole, cut = (read(frame, freq="D", aggregate="sum") for frame in (hours, hours[5:-1]))
    assert_array_equal(whole.panel.y, [[24] * 6])
    assert_array_equal(cut.panel.y, [[24] * 4])
    assert "Left out the sum at 2024-01-06" in " ".join(cut.notes)
    assert read(hours[5:-1], freq="D", aggregate="mean").panel.length == 6

    days = pd.DataFrame({"ds": pd.bdate_range("2023-10-02", "2024-03-29"), "y": 1.0})
    assert read(days, freq="MS", aggregate="sum").panel.length == 6
    assert read(days[:-5], freq="MS", aggregate="sum").panel.length == 5


@pytest.mark.parametrize("kind", ["polars", "lazy", "arrow"])
def test_other_frames_are_read_as_pandas_ones_are(read, shops, kind):
    frame, options = shops
    polars = pl.from_pandas(frame).with_columns(pl.col("day").cast(pl.Date))
    other = {"polars": polars, "lazy": polars.lazy(), "arrow": polars.to_arrow()}[kind]
    dataset = read(other, **options)
    assert dataset.digest() == read(frame, **options).digest()
    assert dataset.future_template()["shop"].tolist() == [9, 9, 10, 10]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_rare_and_blank_static_labels_are_kept(read, tmp_path, dtype):
    states = pd.Series([*(f"state {n}" for n in range(49)), None], dtype=dtype)
    frame = pd.DataFrame({"unique_id": range(50), "state": states, "y": 1})
    read(frame.merge(pd.Series(range(3), name="ds"), "cross"), static="state").save(tmp_path)
    labels = Dataset.load(tmp_path).only(np.arange(47, 50)).labels()
    assert labels["state"].dropna().tolist() == ["state 47", "state 48"]
    assert labels["unique_id"].tolist() == [47, 48, 49]
