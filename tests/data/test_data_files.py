"""Files as people save them give the same panel as their clean twin, or a message."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from tuner.data import limits, read_dataset, read_history, write_table
from tuner.errors import InputError
from tuner.spec import DataOptions

CLEAN = "date,sales\n2024-01-13,1200.5\n2024-01-14,3\n2024-01-15,-4.25\n"
TWINS = {
    "european": "date;sales\n13.01.2024;1.200,5\n14.01.2024;3\n15.01.2024;-4,25\n",
    "thousands": 'date,sales\n1/13/2024,"1,200.5"\n1/14/2024,3\n1/15/2024,(4.25)\n',
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , ").replace("sales", "SALES"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing separators": CLEAN.replace("\n", ",,\r\n") + ",,,\n\n",
    "title": "Sales, by day\nExported,2024-02-01\n\n" + CLEAN,
    "title with commas": "Sales, net\nBy day, all\ndate;sales\n2024-01-13;1200,5\n"
    "2024-01-14;3,0\n2024-01-15;-4,25\n",
    "comments": "# a, b\n# c\n# d; e\n# f\n" + CLEAN,
    "two-digit years": "date,sales\n13/01/24,1200.5\n14/01/24,3\n15/01/24,-4.25\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": CLEAN.replace("sales\n", "sales\n,EUR\n"),
    "footer": CLEAN + "Total,1199.25\nSource: the till\n",
    "currency": "date,sales\n2024-01-13,$1200.5\n2024-01-14,$3\n2024-01-15,-$4.25\n",
    "trailing minus": CLEAN.replace("-4.25", "4.25-"),
    "serial dates": "date,sales\n45304,1200.5\n45305,3\n45306,-4.25\n",
    "index column": ",date,sales\n0,2024-01-13,1200.5\n1,2024-01-14,3\n2,2024-01-15,-4.25\n",
    "dates as headers": "2024-01-13,2024-01-14,2024-01-15\n1200.5,3,-4.25\n",
}


@pytest.mark.parametrize("text", TWINS.values(), ids=TWINS)
def test_twins(read, text):
    dataset = read(text)
    assert dataset.panel.y.tolist() == [[1200.5, 3, -4.25]]
    assert dataset.digest() == read(CLEAN).digest()


@pytest.mark.parametrize("encoding", ["cp1251", "shift-jis", "utf-8-sig", "utf-16-le"])
def test_a_named_encoding_is_used(read, encoding):
    text = "id,ds,y\n" + "".join(f"Москва,2024-01-0{day},{day}\n" for day in range(1, 8))
    assert read(text.encode(encoding), id="id", encoding=encoding).series_names() == ["Москва"]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_newer_files_may_be_in_the_named_encoding_or_unicode(read, tmp_path, encoding):
    text = "id,ds,y,price\n" + "Москва,1,5,1\n" + "Москва,2,6,1\n"
    dataset = read(text.encode("cp1251"), id="id", known="price", encoding="cp1251")
    newer = tmp_path / "newer.csv"
    newer.write_text(text + "Москва,3,,7\n" + "Москва,4,,8\n", encoding)
    assert read_history(dataset.schema, newer).panel.series.tolist() == [0]
    assert dataset.with_future(newer).future_template()["price"].tolist() == [7, 8]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Côte-Sainte-Catherine", "São Paulo", "€ Vürü-Beçdägü"])
def test_encodings(read, encoding, name):
    text = "id,ds,y\n" + "".join(f"{name},{step},5\n" for step in range(30))
    assert read(text.encode(encoding), id="id").series_names() == [name]


def test_accents_are_composed(read):
    assert read("unique_id,ds,y\nCafe\u0301,1,5\nCaf\u00e9,2,6\n").series_names() == ["Café"]


def _zip(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("data.csv", content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zip", _zip)],
)
def test_compressed(read, suffix, pack):
    assert read(pack(CLEAN.encode()), f"a.csv.{suffix}").digest() == read(CLEAN).digest()


def test_workbook_and_parquet(read, shops, tmp_path):
    frame, options = shops
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        frame.head(3).to_excel(book, sheet_name="Draft", index=False)
        frame.to_excel(book, sheet_name="Final", index=False, startrow=2, startcol=1)
    frame.set_index(["shop", "day"]).to_parquet(tmp_path / "a.parquet")
    expected = read(frame, **options).digest()
    assert read(tmp_path / "a.xlsx", sheet="final", **options).digest() == expected
    assert read(tmp_path / "a.parquet", **options).digest() == expected
    assert "Read sheet 'Draft'" in read(tmp_path / "a.xlsx", **options).notes[0]


def test_merged_labels(read, shops, tmp_path):
    frame, options = shops
    frame.set_index(["shop", "day"]).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert read(tmp_path / "a.xlsx", **options).digest() == read(frame, **options).digest()


def test_ids_stay_text(read):
    rows = "".join(f"{name},{step},1\n" for name in ("NA", "007", "7", "10") for step in (1, 2))
    assert read("unique_id,ds,y\n" + rows).series_names() == ["007", "7", "10", "NA"]


def test_one_column_per_series(read):
    text = "Date;b;empty;a\n2024-01-01;1;;3\n2024-01-02;2;;\n"
    dataset = read(text, target="*")
    assert dataset.series_names() == ["b", "a"]
    np.testing.assert_array_equal(dataset.panel.y, [[1, 2], [3, np.nan]])
    assert dataset.panel.groups.tolist() == [[1], [0]]
    assert "no target value: 'empty'" in read(text, target="a,empty").notes[0]


@pytest.mark.parametrize("headers", ["2021,2022,2023", "Jan 2024,Feb 2024,Mar 2024", "d_1,d_2,d_3"])
def test_one_row_per_series(read, headers):
    dataset = read(f"Report\nsku,kind,{headers}\n12,x,4,,6\n11,x,1,2,3\n", static="kind")
    assert dataset.series_names() == ["11", "12"]
    np.testing.assert_array_equal(dataset.panel.y, [[1, 2, 3], [4, np.nan, 6]])


def test_numbered_series_are_not_years(read):
    dataset = read("date,2001,2002\n2024-01-01,1,2\n2024-01-02,3,4\n", target="*")
    assert dataset.panel.y.tolist() == [[1, 3], [2, 4]]


def test_ambiguous_mark_is_settled_by_option_or_another_column(read):
    text = "ds;y;z\n1;1.234;1\n2;987;2\n"
    with pytest.raises(InputError, match=r"row 2.*'1\.234'.*--decimal"):
        read(text)
    assert read(text, decimal=".").panel.y[0, 0] == 1.234
    assert read(text.replace(";2\n", ";2,5\n")).panel.y[0, 0] == 1234


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("ds,y\n", "no rows"),
        ("ds,y\n1,5\n\n2,oops\n3,6\n", "'y', row 4: 'oops' is not a number"),
        ("ds,y\n1,5\n2,inf\n", "row 3: 'inf' is infinite"),
        ("ds,y\n1,5\n2,6,5\n3,7\n", "Row 3 has more cells"),
        ("ds,y\n1,5\n2,6\n,7\n", "'ds', row 4: a blank"),
        ("ds,y,y\n1,5,6\n2,6,7\n", "More than one column is named 'y'"),
        ("unique_id,ds,y\na,1,5\n,2,6\n", "row 3: a blank names no series"),
        ("ds,a,b\n1,5,6\n2,6,7\n", "--target.*'a', 'b'"),
        ("ds,y\n24/01/13,5\n24/01/14,6\n24/01/15,7\n", "two-digit year"),
        ("a,b\n1,5\n2,6\n", "--time"),
        ("A,2024-01-01,5\nA,2024-01-02,6\n", "Add a row of column names"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx", "a.zip"])
def test_broken_files(read, name):
    with pytest.raises(InputError, match="Cannot read"):
        read(b"ds,y\n1,2\n", name)


@pytest.mark.parametrize(("source", "message"), [("s3://b/a.csv", "URL"), ("none.csv", "no file")])
def test_only_local_files(source, message):
    with pytest.raises(InputError, match=message):
        read_dataset(source, DataOptions(), reach=1)


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="Too many bytes"):
        read(gzip.compress(b"1,1\n" * 1000), "a.csv.gz")


def test_formulas_stay_text_and_read_back(read, tmp_path):
    names = ["'=quoted", "+1", "-x", "=1+1", "@sum"]
    frame = pd.DataFrame({"=id": np.repeat(names, 2), "ds": [1, 2] * 5, "y": -1.5})
    write_table(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert (lines[0], lines[7]) == ("'=id,ds,y", "'=1+1,1,-1.5")
    assert read(tmp_path / "out.csv", id="=id").series_names() == names


def test_write_table_targets(tmp_path):
    frame = pd.DataFrame({"id": pd.Categorical(["=a"]), "y": [-0.0]})
    stream = io.StringIO()
    write_table(frame, stream)
    write_table(frame, tmp_path / "out.parquet")
    assert stream.getvalue() == "id,y\n'=a,0.0\n"
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
    with pytest.raises(InputError, match="Cannot write"):
        write_table(frame, tmp_path / "out.parquet" / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["out.csv", "new/out.tsv.gz"])
def test_csv_output_is_spelled_as_pandas_spells_it(tmp_path, dtype, name):
    random = np.random.default_rng(0)
    sizes = random.normal(size=999) * 10.0 ** random.integers(-9, 18, 999)
    numbers = np.array([*sizes, 0, 5, 0.1, 1e-4, 1e6, np.inf, np.nan], dtype)
    frame = pd.DataFrame({"id": 'a, "b"', "y": numbers, "n": -1, "ok": True})[::-1]
    frame["mixed"] = pd.Series([1, "a\tb", {"k": 2}, "c\nd", None], dtype=object)
    frame["day"] = pd.date_range("2024-01-01", periods=len(frame))
    frame["hour"] = pd.date_range("2024-03-01", periods=len(frame), freq="h", tz="Europe/Paris")
    frame["month"] = frame["day"].dt.to_period("M")
    write_table(frame, tmp_path / name)
    written = (tmp_path / name).read_bytes()
    text = (gzip.decompress(written) if name.endswith("gz") else written).decode()
    assert text == frame.to_csv(index=False, sep="\t" if "tsv" in name else ",")


def test_error_cells_are_blank_as_in_a_workbook(read):
    dataset = read("ds,y\n1,5\n2,#DIV/0!\n3,#REF!\n4,6\n")
    np.testing.assert_array_equal(dataset.panel.y, [[5, np.nan, np.nan, 6]])
