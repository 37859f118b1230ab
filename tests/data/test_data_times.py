"""Times are read, placed on a grid and continued correctly."""

import io

import numpy as np
import pandas as pd
import pytest

from tuner.data import Dataset, read_history, write_table
from tuner.errors import InputError


def table(times, header="ds"):
    return f"{header};y\n" + "".join(f"{time};{n + 1}\n" for n, time in enumerate(times))


def series(times):
    return pd.DataFrame({"ds": times, "y": np.arange(len(times)) + 1.0})


def next_time(dataset):
    return dataset.times(np.array([dataset.panel.length]))[0]


@pytest.mark.parametrize(
    ("times", "freq", "following"),
    [
        ("1998 Q3|1998 Q4", "QS", "1999-01-01"),
        ("Q3-1998|Q4-1998", "QS", "1999-01-01"),
        ("2004-11|2004-12", "MS", "2005-01-01"),
        ("2004M11|2004M12", "MS", "2005-01-01"),
        ("200411|200412", "MS", "2005-01-01"),
        ("11/2004|12/2004", "MS", "2005-01-01"),
        ("11.2004|12.2004", "MS", "2005-01-01"),
        ("Nov-04|Dec-04", "MS", "2005-01-01"),
        ("1949 September|1949 October", "MS", "1949-11-01"),
        ("19580329|19580405", "W-SAT", "1958-04-12"),
        ("2020-W52|2020-W53", "W-MON", "2021-01-04"),
        ("202052|202053|202101", "W-MON", "2021-01-11"),
        ("Tue, Jan 30th, 2024|Wed, Jan 31st, 2024", "D", "2024-02-01"),
        ("30JAN2024|31JAN2024", "D", "2024-02-01"),
        ("30/12/49|31/12/49", "D", "1950-01-01"),
        ("2024/1/30|2024/1/31", "D", "2024-02-01"),
        ("1/13/2024 11:00 PM|1/14/2024 12:00 AM", "h", "2024-01-14 01:00"),
        ("2024-01-13 23:00|2024-01-13 24:00", "h", "2024-01-14 01:00"),
        ("2024-01-01T00:00:00Z|2024-01-01T00:15:00Z", "15min", "2024-01-01 00:30Z"),
        ("1704067200|1704070800", "h", "2024-01-01 02:00Z"),
        ("2024-03-31 01:00+01:00|2024-03-31 03:00+02:00", "h", "2024-03-31 02:00Z"),
        ("2024-01-01 02:00 GMT+2|2024-01-01 03:00 GMT+2", "h", "2024-01-01 02:00Z"),
        ("2024-03-31 01:00 CET|2024-03-31 03:00 CEST", "h", "2024-03-31 02:00Z"),
        ("1/13/2024 10:00 PM EST|1/13/2024 11:00 PM EST", "h", "2024-01-14 05:00Z"),
        ("2024-01-15|2024-01-31|2024-02-15", "SME", "2024-02-29"),
        ("2023-02-01|2023-02-15|2023-03-01|2023-03-15|2023-03-29", "2W-WED", "2023-04-12"),
        ("2024-03-31 00:00+01:00|2024-04-01 00:00+02:00", "D", "2024-04-02"),
        ("01/11/2023|01/12/2023|01/01/2024", "MS", "2024-02-01"),
        ("11/01/2023|12/01/2023|01/01/2024", "MS", "2024-02-01"),
        ("2023-12-30|2024-01-30|2024-02-29", "MS", "2024-03-30"),
    ],
)
def test_written_times(read, times, freq, following):
    dataset = read(table(times.split("|")))
    assert (dataset.summary()["freq"], next_time(dataset)) == (freq, pd.Timestamp(following))


@pytest.mark.parametrize(
    ("header", "times", "following"),
    [
        ("Date;Time", "13/03/2004;18.00.00|13/03/2004;19.00.00", "2004-03-13 20:00"),
        ("date;hour", "2024-01-01;23|2024-01-01;24", "2024-01-02 01:00"),
        ("year;month", "2023;11|2023;12", "2024-01-01"),
        ("Month;Year", "Nov;2023|Dec;2023", "2024-01-01"),
        ("year;quarter", "2023;Q3|2023;Q4", "2024-01-01"),
        ("year;week", "2024;1|2024;2", "2024-01-15"),
        ("year;month;day;hour;minute", "2024;1;2;3;0|2024;1;2;3;5", "2024-01-02 03:10"),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_split_times(read, header, times, following, named):
    dataset = read(table(times.split("|"), header), time=header.split(";") if named else [])
    assert next_time(dataset) == pd.Timestamp(following)
    assert read_history(dataset.schema, dataset.history_frame()).digest() == dataset.digest()


@pytest.mark.parametrize(
    ("freq", "season", "sizes"),
    [
        ("15min", 96, [4, 24, 7, 12]),
        ("h", 24, [24, 7, 12]),
        ("D", 7, [7, 12]),
        ("B", 5, [7, 12]),
        ("W-WED", 52, [12]),
        ("2W-SUN", 26, [12]),
        ("SMS", 24, [12]),
        ("SMS-16", 24, [12]),
        ("SME", 24, [12]),
        ("MS", 12, [12]),
        ("ME", 12, [12]),
        ("BME", 12, [12]),
        ("BMS", 12, [12]),
        ("QE", 4, [4]),
        ("YS", 1, []),
    ],
)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_grids(read, freq, season, sizes, zone):
    times = pd.date_range("2021-03-13", periods=41, freq=freq, tz=zone)
    dataset = read(series(times[:-1].delete(5)))
    summary = dataset.summary()
    assert (summary["freq"], summary["season"], summary["missing"]) == (freq, season, 1)
    assert dataset.panel.calendar_sizes.tolist() == sizes
    assert dataset.times(np.arange(41)).equals(times)
    assert read(series(times[:-1].delete(5)), freq=freq).digest() == dataset.digest()


DAYS = pd.date_range("2024-01-30", periods=5)
TYPED = {
    "seconds": DAYS.as_unit("s"),
    "nanoseconds in a zone": DAYS.as_unit("ns").tz_localize("Asia/Kolkata"),
    "fixed offset": DAYS.tz_localize("+02:00"),
    "dates": pd.Index(DAYS.date),
    "months": pd.period_range("2024-01", periods=5, freq="M"),
    "weeks": pd.period_range("2024-01-01", periods=5, freq="W"),
    "fiscal quarters": pd.period_range("2024Q1", periods=5, freq="Q-MAR"),
    "steps": pd.Index([-5, 0, 5, 10, 15], dtype="int32"),
    "years": pd.Index(range(1998, 2003), dtype="int64"),
    "digits": pd.Index([20240130, 20240131, 20240201, 20240202, 20240203]),
}


@pytest.mark.parametrize("times", TYPED.values(), ids=TYPED)
def test_types_come_back(read, times, tmp_path):
    read(series(times[:3])).save(tmp_path)
    dataset = Dataset.load(tmp_path)
    frame = dataset.frame(np.array([0]), np.array([3]), {"y": np.ones((1, 2))})
    pd.testing.assert_series_equal(frame["ds"], pd.Series(times[3:], name="ds"))
    write_table(frame, tmp_path / "newer.csv")
    newer = read_history(dataset.schema, tmp_path / "newer.csv")
    assert (newer.panel.start, newer.times(np.array([0]))[0]) == (3, times[3])


def test_time_in_the_index(read):
    assert next_time(read(pd.DataFrame({"load": [1, 2]}, index=DAYS[:2]))) == DAYS[2]


def test_ambiguous_order_needs_the_option(read):
    text = table(["01/02/2024", "01/03/2024", "01/04/2024"])
    with pytest.raises(InputError, match=r"row 2.*--date-order"):
        read(text)
    assert read(text, date_order="month-first").summary()["freq"] == "D"
    dataset = read(text, date_order="day-first")
    assert dataset.summary()["freq"] == "MS"
    assert dataset.column_of("01/03/2024") == 1


def test_clock_changes(read):
    times = pd.date_range("2023-10-28", "2024-04-01", freq="h", tz="Europe/Paris")
    local = series(times.tz_localize(None))
    zoned = read(local, timezone="Europe/Paris")
    assert zoned.digest() == read(series(times)).digest()
    assert zoned.digest() == read(local[::-1], timezone="Europe/Paris").digest()
    assert zoned.panel.calendar[25:29, 0].tolist() == [1, 2, 2, 3]
    plain = read(local)
    assert (plain.panel.y[0, 26], plain.summary()["missing"]) == (27.5, 1)
    assert "clock change" in plain.notes[0]


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        ("2024-03-31 01:00", {}, "Rows 27 and 28 both give the series"),
        ("2024-03-31 01:30", {}, r"row 28.*off the regular step \(h\)"),
        ("9999-12-31 00:00", {}, "row 28: '9999-12-31 00:00'"),
        ("9999-12-31 00:00", {"timezone": "Europe/Paris"}, "row 28: '9999-12-31 00:00'"),
        ("2024-02-30 00:00", {}, "row 28.*not a time"),
        ("2024-03-31 02:00", {"timezone": "Europe/Paris"}, "does not exist in Europe/Paris"),
        ("2024-03-31 02:00", {"timezone": "Mars"}, "--timezone Mars"),
        ("2024-03-31 02:00Z", {}, "with and without a zone"),
        ("2024-03-31 02:00", {"freq": "fortnight"}, "--freq fortnight"),
    ],
)
def test_bad_times(read, last, options, message):
    hours = pd.date_range("2024-03-30", periods=26, freq="h")
    with pytest.raises(InputError, match=message):
        read(table([*hours, last]), **options)


@pytest.mark.parametrize("freq", ["6h", "D", "W", "W-TUE", "SMS", "MS", "ME", "QS", "QE"])
@pytest.mark.parametrize("rule", ["sum", "last"])
def test_resampling_agrees_with_pandas(read, freq, rule):
    frame = series(pd.date_range("2024-01-10 03:00", periods=12_000, freq="h"))
    expected = frame.resample(freq, on="ds")["y"].agg(rule)
    expected = expected[1:-1] if rule == "sum" else expected  # both ends are partial
    dataset = read(frame[::-1], freq=freq, aggregate=rule)
    assert dataset.panel.y[0].tolist() == expected.tolist()
    assert dataset.times(np.arange(len(expected))).tolist() == expected.index.tolist()


def test_column_of(read):
    dataset = read(series(pd.date_range("2024-01-31", periods=6, freq="ME"))).tail(5)
    cutoffs = ["2024-03-30", "2024-03-31", "2020-01-31"]
    assert [dataset.column_of(text) for text in cutoffs] == [0, 1, -49]
    with pytest.raises(InputError, match="like 2024-06-30"):
        dataset.column_of("soon")


def test_history_takes_iso_text_whatever_the_fitted_format(read):
    dataset = read(table(["13/01/2024", "14/01/2024"]), timezone="Europe/Paris")
    for text in ("2024-02-01", "01/02/2024", "2024-01-31T23:00:00Z"):
        newer = read_history(dataset.schema, pd.read_csv(io.StringIO(table([text])), sep=";"))
        assert newer.panel.start == 19


def test_a_zone_name_with_several_meanings_needs_the_option(read):
    times = pd.date_range("2023-11-04 23:00", periods=6, freq="h", tz="America/Chicago")
    text = table(times.strftime("%Y-%m-%d %H:%M %Z"))
    with pytest.raises(InputError, match=r"row 2.*several zones.*--timezone"):
        read(text)
    with pytest.raises(InputError, match="Asia/Tokyo does not use"):
        read(text, timezone="Asia/Tokyo")
    assert read(text, timezone="America/Chicago").digest() == read(series(times)).digest()


def test_resampling_to_half_months_that_end_on_their_label(read):
    dataset = read(series(pd.date_range("2024-02-01", "2024-03-15")), freq="SME", aggregate="last")
    assert dataset.panel.y.tolist() == [[15, 29, 44]]
    assert dataset.times(np.arange(3)).day.tolist() == [15, 29, 15]
