"""Exports of many kinds give the values of their plain twin, at fit time and as newer history."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import tuner
from tuner.data import Dataset, read_history, write_table
from tuner.errors import InputError

MONTHS = pd.date_range("2020-01", periods=12, freq="MS")
DAYS = pd.date_range("2024-01-13", periods=4)


def plain(times):
    return pd.DataFrame({"ds": times, "y": np.arange(len(times)) + 1.0})


def column(times, header="when"):
    return f"{header};sales\n" + "".join(f"{time};{n + 1}\n" for n, time in enumerate(times))


def matrix(corner, rows, headers):
    values = np.arange(len(rows) * len(headers)).reshape(len(rows), -1) + 1
    return pd.DataFrame(values, pd.Index(rows, name=corner), list(headers))


def steps(start, count, freq):
    return pd.date_range(start, periods=count, freq=freq)


def intervals(times, form, mark, end=None):
    return times.strftime(form) + mark + times.shift().strftime(end or form)


def numbered(count, first=1):
    return [f"{day:%d/%m/%Y};{n + first}" for day in DAYS for n in range(count)]


WEEK, DAILY, WEEKS = (
    steps("2024-01-15", 7, "D"),
    steps("2024-01-15", 21, "D"),
    pd.to_timedelta([0, 7, 14], "D"),
)
YEARS, DATES = [2020, 2021, 2022], DAYS.strftime("%d.%m.%Y")
MONTHLY, HOURLY, HALVES = (
    steps("2020", 36, "MS"),
    steps(DAYS[0], 96, "h"),
    steps(DAYS[0], 192, "30min"),
)
KINDS = {
    "year by month": (matrix("Year", YEARS, MONTHS.strftime("%B")).assign(Total=9), MONTHLY),
    "year by month number": (matrix("an", YEARS, range(1, 13)), MONTHLY),
    "month by year": (matrix("Year", YEARS, MONTHS.strftime("%b")).T, MONTHLY),
    "year by quarter": (matrix("yr", YEARS, ["Q1", "Q2", "Q3", "Q4"]), steps("2020", 12, "QS")),
    "split year by month": (
        matrix("season", ["2020/21", "2021/22"], MONTHS.shift(3).strftime("%b")),
        steps("2020-04", 24, "MS"),
    ),
    "German months": (
        matrix(
            "Jahr",
            YEARS,
            ["Jän", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"],
        ),
        MONTHLY,
    ),
    "week by weekday": (matrix("week", WEEK[0] + WEEKS, WEEK.strftime("%a")), DAILY),
    "week by its last day": (matrix("date", WEEK[6] + WEEKS, WEEK.strftime("%A")), DAILY),
    "week by business day": (
        matrix("week ending", WEEK[6] + WEEKS, WEEK[:5].strftime("%a")),
        steps(WEEK[0], 15, "B"),
    ),
    "day by four digits": (matrix("day", DATES, HALVES[:48].strftime("%H%M")), HALVES),
    "day by clock": (matrix("day", DATES, HALVES[:48].strftime("%H:%M")), HALVES),
    "day by closing clock": (matrix("day", DATES, HALVES[1:49].strftime("%H:%M")), HALVES.shift()),
    "day by interval": (matrix("day", DATES, intervals(HOURLY[:24], "%H:%M", "-")), HOURLY),
    "day by decimal hour": (matrix("day", DATES, np.arange(48) / 2), HALVES),
    "day by hour": (matrix("day", DATES, range(24)), HOURLY),
    "day by period": (matrix("day", DATES, [f"HH{n + 1}" for n in range(48)]), HALVES),
    "clock by day": (matrix("day", DATES, HOURLY[:24].strftime("%H:%M")).T, HOURLY),
    "period of day": (column(numbered(48), "date;settlement period"), HALVES),
    "hourly period": (column(numbered(24), "date;Period"), HOURLY),
    "slot from zero": (column(numbered(96, 0), "date;slot"), steps(DAYS[0], 384, "15min")),
    "intervals": (column(intervals(HALVES, "%d.%m.%Y %H:%M", " - ")), HALVES),
    "ISO intervals": (column(intervals(HOURLY, "%Y-%m-%dT%H:%M", "/")), HOURLY),
    "intervals of days": (column(intervals(DAYS, "%d %b %Y", " to ")), DAYS),
    "intervals of clocks": (column(intervals(HALVES, "%Y-%m-%d %H:%M", "-", "%H:%M")), HALVES),
    "date and interval": (
        column(intervals(HOURLY, "%Y-%m-%d;%H:%M", " - ", "%H:%M"), "date;time"),
        HOURLY,
    ),
    "year.month": (column(MONTHLY.strftime("%Y.%m").astype(float)), MONTHLY),
    "summer time": (column(HOURLY.strftime("%d-%m-%Y %H:%M DST")), HOURLY),
    "flags": ("ds,y\n2024-01-13,1 p\n2024-01-14,2*\n2024-01-15,3\n2024-01-16,4 (e)\n", DAYS),
    "aligned text": (
        "Hill top\nLat 5, Lon 4, 40m\n  year  month  rain\n"
        + "".join(f"  {t.year}  {t.month:5}  {n + 1:4}\n" for n, t in enumerate(MONTHLY)),
        MONTHLY,
    ),
    "JSON lines": (plain(DAYS.astype(str)).to_json(orient="records", lines=True), DAYS),
    "JSON records": (plain(DAYS.astype(str)).to_json(orient="records", indent=1), DAYS),
    "JSON columns": (plain(DAYS.astype(str)).to_json(), DAYS),
    "JSON split": (plain(DAYS.astype(str)).to_json(orient="split"), DAYS),
    "JSON envelope": (
        json.dumps({"n": 4, "rows": plain(DAYS.astype(str)).to_dict("records")}),
        DAYS,
    ),
}


@pytest.mark.parametrize(("source", "times"), KINDS.values(), ids=KINDS)
def test_kinds(read, tmp_path, source, times):
    expected = read(plain(times)).digest()
    dataset = read(source if isinstance(source, str) else source.to_csv())
    assert dataset.digest() == expected
    for newer in (tmp_path / "data.csv", dataset.history_frame()):
        assert read_history(dataset.schema, newer).digest() == expected
    if not isinstance(source, str):
        assert read(source).digest() == expected


def test_a_matrix_of_several_series_and_short_months(read):
    days = steps("2023-01", 90, "D")
    long = plain(days).assign(year=days.year, month=days.month, day=days.day)
    wide = long.pivot(index=["year", "month"], columns="day", values="y")
    both = pd.concat({"a": wide, "b": wide * 2}, names=["gauge"]).to_csv()
    assert read(both).panel.y.tolist() == [list(range(1, 91)), list(range(2, 181, 2))]


def test_columns_that_are_named_stay_series(read):
    months = matrix("Year", YEARS, MONTHS.strftime("%b"))
    assert read(months, target="Jan,Feb").panel.y.shape == (2, 3)
    assert read(months, time="Year", target="*").panel.y.shape == (1, 36)
    assert read(months, target=list(months)).panel.y.shape == (1, 36)
    products = matrix("Year", YEARS, ["P1", "P2", "P3", "P4"])
    assert read(products, target="*").panel.y.shape == read(products.T).panel.y.shape == (4, 3)
    assert read(matrix("day", DATES, range(1, 25)), target="*").panel.y.shape == (24, 4)


def test_periods_keep_their_length_in_newer_history(read):
    schema = read(column(numbered(48), "date;period")).schema
    newer = pd.DataFrame({"date": ["01/02/2024"], "period": [3], "sales": [1]})
    assert read_history(schema, newer).summary()["start"] == "2024-02-01T01:00:00"


@pytest.mark.parametrize("form", ["{}-{:.2}", "{}/{:.2}", "FY{}-{:.2}", "{}-{}", "FY {}"])
@pytest.mark.parametrize("years", [range(2000, 2005), range(1995, 2020)])
def test_split_years_continue(read, tmp_path, form, years):
    digits = slice(2, None) if ".2" in form else slice(None)
    labels = [form.format(year, str(year + 1)[digits]) for year in years]
    read(column(labels[:-2])).save(tmp_path)
    dataset = Dataset.load(tmp_path)
    assert (dataset.summary()["freq"], dataset.summary()["season"]) == ("YS", 1)
    assert dataset.times(np.arange(len(labels))).tolist() == labels
    newer = read_history(dataset.schema, pd.DataFrame({"when": labels[-2:-1], "sales": 1}))
    assert newer.times(np.array([1])).tolist() == labels[-1:]


def test_a_month_that_looks_like_a_split_year_stays_one(read):
    schema = read(column(["2011-10", "2011-11"])).schema
    assert read_history(schema, pd.DataFrame({"when": ["2011-12"], "sales": 1})).panel.start == 2


def test_a_split_year_beside_dates_is_no_second_time(read):
    frame = plain(DAYS).rename(columns={"ds": "day"}).assign(season="2023-24")
    assert read(frame).schema.time == ["day"]


def test_named_months_beside_years_are_no_series(read):
    frame = pd.DataFrame({"year": MONTHLY.year, "period": MONTHLY.strftime("%b"), "y": range(36)})
    assert read(frame).panel.y.tolist() == [list(range(36))]


def test_series_in_separate_periods(read):
    frame = pd.concat(plain(DAYS.shift(400 * n)).assign(site=site) for n, site in enumerate("ab"))
    assert read(frame).schema.id == ["site"]
    assert read(plain(HOURLY).assign(day_name=HOURLY.day_name())).schema.id == []


def test_two_header_rows_with_other_columns_and_a_field_lacking(read):
    rows = "".join(f"1,2,3,x,{day.date()}\n" for day in DAYS)
    dataset = read("Close,Close,Open,remark,date\nA,B,A,,\n" + rows, target="Close,Open")
    assert dataset.series_names() == ["A / Close", "A / Open", "B / Close"]
    assert dataset.panel.y[:, 0].tolist() == [1, 3, 2]


def retail(weeks, leap):
    """Period ends of years that end on the Saturday nearest 31 January, or after 52 weeks."""
    year = pd.offsets.FY5253(weekday=5, startingMonth=1) if leap else "364D"
    ends = pd.date_range("2015-01-31", periods=11, freq=year)
    within = [pd.Timedelta(weeks=n) for n in np.cumsum([0, *weeks[:-1]])]
    return pd.DatetimeIndex([end + offset for end in ends for offset in within])


@pytest.mark.parametrize(
    ("weeks", "leap"),
    [((4, 4, 5) * 4, False), ((5, 4, 4) * 4, False), ((4, 5, 4) * 4, True), ((4,) * 13, True)],
)
@pytest.mark.parametrize("first", [0, 1, 26])
def test_retail_periods_continue(read, tmp_path, weeks, leap, first):
    times = retail(weeks, leap)[first:]
    read(plain(times[:50].delete(7))).save(tmp_path)
    dataset = Dataset.load(tmp_path)
    assert (dataset.summary()["season"], dataset.summary()["missing"]) == (len(weeks), 1)
    assert dataset.times(np.arange(len(times))).tolist() == times.tolist()
    assert read_history(dataset.schema, plain(times[-1:])).panel.start == len(times) - 1


def test_retail_periods_are_never_cut(read):
    frame = plain(retail((4, 4, 5) * 4, leap=False)[2:50])
    for options in ({"freq": "4-4-5"}, {"freq": "MS"}, {"freq": "MS", "aggregate": "sum"}):
        assert read(frame, **options).panel.y.tolist() == [frame["y"].tolist()]


@pytest.mark.parametrize("target", ["Close", "Close,Open", "Close B"])
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_two_header_rows(read, tmp_path, target, swapped, name):
    pairs = pd.MultiIndex.from_product([["Close", "Open"], ["A", "B"]], names=["Price", "Ticker"])
    frame = pd.DataFrame(np.arange(16).reshape(4, 4), DAYS.rename("Date"), pairs)
    expected = {"Close": [0, 1], "Close,Open": [0, 2, 1, 3], "Close B": [1]}[target]
    if swapped:
        frame, target = frame.swaplevel(axis=1).sort_index(axis=1), " ".join(target.split()[::-1])
    getattr(frame, f"to_{name[2:].replace('xlsx', 'excel')}")(tmp_path / name)
    dataset = read(tmp_path / name, target=target)
    assert dataset.panel.y[:, 0].tolist() == expected
    assert dataset.schema.time + dataset.schema.id == ["Date", "Ticker"][: min(len(expected), 2)]
    assert read_history(dataset.schema, tmp_path / name).digest() == dataset.digest()


@pytest.mark.parametrize("rows", [3, 12, 300])
@pytest.mark.parametrize(
    "top",
    [
        ",gold\n,Price at noon\nunit,USD\nlast update,4/2/2022 15:57\n",
        ",gold,flags\nRegion,London,\nmultiplier,1,\n",
        "month,gold\nunit,USD\nsource,The bank\n",
        "Station,Hill\nUnit,mm\nmois,gold\n",
        ",gold\n",
    ],
)
def test_metadata_around_the_header(read, top, rows):
    dataset = read(top + plain(steps("2000", rows, "MS")).to_csv(index=False, header=False))
    assert (dataset.schema.target, dataset.panel.length) == (["gold"], rows)


def test_a_name_that_holds_time_does_not_hide_years(read):
    assert read("geo\\TIME_PERIOD,2001,2002\nA,1,2\nB,3,4\n").panel.y.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("ids", [[], ["state", "land"]])
def test_part_of_an_id_may_be_blank(read, tmp_path, ids):
    text = "state,land,2021,2022,2023\n,A,1,2,3\nEast,B,4,5,6\n,B,7,8,9\n"
    dataset = read(text, id=ids)
    assert dataset.panel.y[:, 0].tolist() == [1, 7, 4]
    long = dataset.history_frame().astype(object).replace("", None)
    read(long, id=ids).save(tmp_path)
    stored = Dataset.load(tmp_path)
    assert stored.digest() == dataset.digest()
    write_table(stored.history_frame(), tmp_path / "newer.csv")
    assert read_history(stored.schema, tmp_path / "newer.csv").panel.series.tolist() == [0, 1, 2]


def test_parquet_periods_and_folders(read, tmp_path):
    plain(MONTHS.to_period()).set_index("ds").to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").times(np.array([12]))[0] == pd.Period("2021-01")
    frame = pd.concat([plain(DAYS).assign(shop=shop, aisle=3) for shop in ("007", "12")])
    frame.to_parquet(tmp_path / "sales", partition_cols=["shop", "aisle"], index=False)
    (tmp_path / "sales" / "_SUCCESS").touch()
    dataset = read(tmp_path / "sales", id="shop,aisle")
    assert dataset.digest() == read(frame, id="shop,aisle").digest()
    assert dataset.ids["aisle"].tolist() == [3, 3]


def test_json_is_known_by_its_content(read):
    packed = gzip.compress(KINDS["JSON lines"][0].replace("\n", " \r\n\r\n").encode())
    assert read(packed, "data.gz").digest() == read(plain(DAYS)).digest()


LONG = column(steps("2024", 250, "D").date)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "\nland;a;b;c;d\n", "Row 253 has more cells.*one table"),
        (LONG + "\nland;sales\nA;4\n", "row 253 .*'land'.*another table"),
        (LONG + '2025-01-01;"4\n', "Row 252 opens a quote"),
        ('{"ds": 1, "y": 2}\n{"ds": 2, y}\n', "Line 2 is not valid JSON"),
        ('{"ds": 1, "y": 2}', "not one list of records"),
        (
            column(["2020", "2021", "2022", "2020 Q1", "2020 Q2"]),
            "mix of years, quarters and months",
        ),
        (column(["2020 Q1", "2020 Q2", "2020-01", "2020-02"]), "mix of years, quarters and months"),
        (column(["2019-12", "2019-13", "2020-01"]), "'2019-13' is a year with a part"),
        ("geo,2001,2002\nA,1,2\nB,3,4 kg\n", "Column '2002', row 3: '4 kg'"),
        ("date,hour,y\n2024-01-01,1,5\n2024-01-01,99,6\n", "'2024-01-01' with '99'"),
        (matrix("Year", YEARS, MONTHS.shift(3).strftime("%b")).to_csv(), "which calendar year"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_blank_that_means_as_above_is_refused(read):
    rows = [f"{land * (n == 0)},{land}{land},{n},1\n" for land in "NS" for n in range(6)]
    with pytest.raises(InputError, match=r"row 3.*a blank names no series"):
        read("land,shop,ds,y\n" + "".join(rows), id="land,shop")


def test_columns_that_mark_the_weekday_are_no_matrix():
    marks = pd.get_dummies(DAILY.strftime("%a"), dtype=int)
    with pytest.raises(InputError, match="which column to forecast"):
        tuner.check(marks.assign(day=DAILY, sales=range(21)), horizon=2)


@pytest.mark.parametrize("name", ["week", "calendar week"])
def test_a_sunday_beside_business_days_may_start_or_end_the_week(name):
    table = matrix(name, WEEK[6] + WEEKS, WEEK[:5].strftime("%a"))
    with pytest.raises(InputError, match="may start or end its week"):
        tuner.check(table, horizon=2)
