import pandas as pd
import pytest

from tuner.data import read_dataset
from tuner.spec import DataOptions


@pytest.fixture
def read(tmp_path):
    """Read a frame or a path, or text or bytes through a file; forecasts reach two steps."""

    def read(source, name="data.csv", **options):
        if isinstance(source, str | bytes):
            path = tmp_path / name
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        return read_dataset(source, DataOptions(**options), reach=2)

    return read


@pytest.fixture
def shops():
    """Two shops over six days, with covariates of every kind and two rows of future."""
    frame = pd.DataFrame(
        {
            "shop": [10] * 8 + [9] * 8,
            "day": list(pd.date_range("2024-03-01", periods=8)) * 2,
            "sales": [1, 2, None, 4, 5, 6, None, None, 7, 8, 9, 10, 11, 12, None, None],
            "price": [2.24] * 8 + [3.5] * 8,
            "event": ["fair", None, None, "sale", None, None, "fair", None] * 2,
            "visits": [5, 6, 7, 8, 9, 10, None, None] * 2,
            "size": ["large"] * 8 + ["small"] * 8,
        }
    )
    roles = {"time": "day", "id": "shop", "target": "sales"}
    return frame, roles | {"known": "price,event", "past": "visits", "static": "size"}
