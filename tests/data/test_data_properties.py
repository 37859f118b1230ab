"""Whatever the grid, gaps, row order and file dialect, the values land where they belong."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tuner.data import read_history
from tuner.errors import InputError

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
NAMES = ["007", "NA", "Zürich", "a;b", 'say "hi", twice', "=1+1"]


@st.composite
def panels(draw, zones=(None,)):
    """A shuffled long frame, and the same values as series by times."""
    freq = draw(st.sampled_from(["5min", "h", "D", "B", "W-FRI", "MS", "ME", "QS", "YE"]))
    start = draw(st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2030").date()))
    zone = draw(st.sampled_from(zones))
    times = pd.date_range(start, periods=draw(st.integers(14, 40)), freq=freq, tz=zone)
    names = sorted(draw(st.sets(st.sampled_from(NAMES), min_size=1)))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    values = random.normal(0, 5000, (len(names), len(times))).round(2)
    values[:, 1:-1][random.random((len(names), len(times) - 2)) < 0.1] = np.nan
    wide = pd.DataFrame(values, pd.Index(names, name="unique_id"), times.rename("ds"))
    long = wide.stack(future_stack=True).dropna().rename("y").reset_index()
    return long.sample(frac=1, random_state=random), wide


@seeded
@given(panels(zones=(None, "UTC", "Europe/London", "Australia/Sydney")))
def test_frames_land_on_their_grid_and_read_back(read, panel):
    long, wide = panel
    dataset = read(long)
    np.testing.assert_array_equal(dataset.panel.y, wide.to_numpy())
    assert dataset.times(np.arange(wide.shape[1])).tolist() == wide.columns.tolist()
    assert read_history(dataset.schema, dataset.history_frame()).digest() == dataset.digest()
    row = read_history(dataset.schema, long.iloc[:1]).panel
    assert dataset.panel.y[row.series[0], row.start] == long["y"].iloc[0]


@seeded
@given(
    panels(),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", "."), (",", ",")]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y%m%d"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "Monthly report\n\n"]),
    st.booleans(),
)
def test_files_equal_their_clean_twin(read, panel, dialect, dates, encoding, title, across):
    long, wide = panel
    style = {"sep": dialect[0], "decimal": dialect[1], "date_format": f"{dates} %H:%M"}
    text = wide.to_csv(**style) if across else long.to_csv(index=False, **style)
    try:
        dataset = read((title + text).encode(encoding))
    except InputError as error:
        assert "--date-order" in str(error)
    else:
        assert dataset.digest() == read(long).digest()


@seeded
@given(st.lists(st.lists(st.sampled_from([
    "", "ds", "y", "1", "2", "-3,5", "1e400", "2024-01-01", "01/02/24", "10:00", '"', "x", "NA",
]), max_size=4), max_size=6), st.sampled_from(",;\t"), st.sampled_from(["", "ds,y\n"]))  # fmt: skip
def test_any_text_is_read_or_refused_with_a_message(read, rows, separator, header):
    text = header.replace(",", separator) + "\n".join(separator.join(row) for row in rows)
    try:
        assert read(text).summary()["observations"] > 0
    except InputError as error:
        assert str(error)
