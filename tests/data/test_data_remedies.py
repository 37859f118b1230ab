"""A refusal quotes only what is in the file, and what it suggests gives the right values."""

import re

import numpy as np
import pandas as pd
import pytest

from tuner.errors import InputError


def lines(header, times, cell="{}"):
    return header + "\n" + "".join(f"{t};{cell.format(n + 1)}\n" for n, t in enumerate(times))


def counted(*shape):
    return (np.arange(np.prod(shape)) + 1.0).reshape(shape)


def periods(times):
    numbers = pd.Series(times.date).groupby(times.date).cumcount() + 1
    return [f"{day};{number}" for day, number in zip(times.date, numbers, strict=True)]


DAYS = pd.date_range("2024-01-01", periods=6)
WEEKS = pd.date_range("2024-01-01", periods=20, freq="7D")
DEPOTS = [f"{name};{day.date()}" for name, n in (("a", 0), ("b", 3)) for day in WEEKS.shift(n, "D")]
AUTUMN = pd.date_range("2023-10-28", periods=146, freq="30min", tz="Europe/London")
CHICAGO = pd.date_range("2023-11-04 23:00", periods=6, freq="h", tz="America/Chicago")
FRIDAYS = pd.date_range("2020", periods=30, freq="LWOM-FRI")
# A file, the options that a user takes from each refusal in turn, and the right values.
CASES = {
    "weeks on two weekdays": (
        lines("depot;date;crates", DEPOTS),
        [{"id": "depot"}, {"freq": "W", "aggregate": "sum"}],
        counted(2, 20),
    ),
    "last Fridays": (lines("ds;y", FRIDAYS), [{"freq": "MS", "aggregate": "sum"}], counted(1, 30)),
    "fifty periods": (
        lines("date;period;y", periods(AUTUMN)),
        [{"timezone": "Europe/London"}],
        counted(1, 146),
    ),
    "three shifts": (
        lines("date;period;y", periods(pd.date_range("2024", periods=9, freq="8h"))),
        [{"freq": "8h"}],
        counted(1, 9),
    ),
    "zone name": (
        lines("ds;y", CHICAGO.strftime("%Y-%m-%d %H:%M %Z")),
        [{"timezone": "America/Chicago"}],
        counted(1, 6),
    ),
    "date order": (
        lines("ds;y", DAYS.strftime("%d/%m/%Y")),
        [{"date_order": "day-first"}],
        counted(1, 6),
    ),
    "decimal mark": (lines("ds;y", DAYS, "{}.000"), [{"decimal": ","}], 1000 * counted(1, 6)),
    "marker in a wide table": (
        "geo;2001;2002;2003\nA;1;:;3\n",
        [{"missing": ":"}],
        [[1, np.nan, 3]],
    ),
    "two targets": (lines("date;a;b", DAYS, "{0};{0}"), [{"target": "b"}], counted(1, 6)),
    "two header rows": (
        lines("Price;Close;Close;Open;Open\nTicker;A;B;A;B\nDate;;;;", DAYS, "{0};{0};0;0"),
        [{"target": "Close"}],
        counted(1, 6).repeat(2, axis=0),
    ),
    "two times": (lines("a;b;y", [f"{d};{d}" for d in DAYS]), [{"time": "a"}], counted(1, 6)),
    "duplicates": ("ds;y\n1;1\n2;1\n2;1\n3;3\n", [{"aggregate": "sum"}], counted(1, 3)),
    "sales only": ("ds;y\n1;1\n2;2\n8;3\n", [{"absent": "zero"}], [[1, 2, 0, 0, 0, 0, 0, 3]]),
}


@pytest.mark.parametrize(("text", "remedies", "values"), CASES.values(), ids=CASES)
def test_remedies_work(read, text, remedies, values):
    options = {}
    for remedy in remedies:
        with pytest.raises(InputError) as refusal:
            read(text, **options)
        message = str(refusal.value)
        assert all(f"--{name.replace('_', '-')}" in message for name in remedy)
        assert all(quoted in text + "*" for quoted in re.findall(r"(?<!\w)'(.+?)'", message))
        options |= remedy
    np.testing.assert_array_equal(read(text, **options).panel.y, values)


def test_resampling_never_merges_times_that_are_a_step_apart(read):
    readings = ["2024-01-03", "2024-02-01", "2024-02-29", "2024-04-02", "2024-05-01"]
    with pytest.raises(InputError, match="would merge 2024-02-01"):
        read(lines("ds;y", readings), freq="MS", aggregate="sum")
