from collections import Counter

import numpy as np
import pytest
from support import shop_sales

from tuner.errors import InputError
from tuner.jobs.submit import prepare, resolve
from tuner.planning.space import Dimension
from tuner.planning.yaml_files import parse_yaml


def dimensions(text="{}", days=280):
    options = {"horizon": 10, "id": "shop", "target": "sales", "space": parse_yaml(text, "space")}
    return prepare(shop_sales(days), resolve(options))[1].spaces["mlp"].dimensions


def test_the_grammar():
    found = dimensions(
        "mlp: {lookback: [48, 2*season, horizon], width: {min: 8, max: 9}, steps: 300,"
        " learning_rate: {min: 1e-4, max: 1e-2, log: true}, dropout: 0}"
    )
    assert found["lookback"].values == (10, 14, 48)
    assert {found["width"].at(p) for p in np.linspace(0, 1, 9)} == {8, 9}
    assert found["learning_rate"].at(0.5) == pytest.approx(1e-3)
    assert (found["steps"].values, found["dropout"].values) == ((300,), (0.0,))
    assert found["layers"] == dimensions()["layers"]


def test_ranges_shrink_with_the_data():
    assert max(dimensions(days=90)["lookback"].values) == 25
    assert max(dimensions(days=900)["lookback"].values) == 14 * 7


def test_the_ends_of_an_integer_range_get_a_full_share():
    drawn = Counter(Dimension(low=1, high=4).at(p) for p in np.arange(0.005, 1, 0.01))
    assert drawn == {1: 25, 2: 25, 3: 25, 4: 25}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lstm: {width: 3}", "'lstm' is not a model"),
        ("mlp: {widht: 3}", "no parameter 'widht'"),
        ("mlp: [1]", "must map parameter names"),
        ("mlp: {width: {min: 9, max: 3}}", "min <= max"),
        ("mlp: {width: {low: 3}}", "must look like"),
        ("mlp: {width: 2.5}", "whole number"),
        ("mlp: {width: []}", "1 to 1000 choices"),
        ("mlp: {width: 0}", "must be positive"),
        ("mlp: {width: .nan}", "numbers go up to"),
        ("mlp: {dropout: 1.5}", "below 1"),
        ("mlp: {dropout: {min: 0, max: 0.5, log: true}}", "above 0"),
        ("mlp: {scaler: minmax}", "must be one of"),
        ("mlp: {steps: \"__import__('os')\"}", "whole number"),
        ("mlp: {lookback: 5000}", "first fold trains on"),
        ("mlp: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_malformed_space_is_named(text, message):
    with pytest.raises(InputError, match=message):
        dimensions(text)
