"""What an export pins."""

import pytest

from tuner.export.environment import gather
from tuner.family import Family


def pinned(folder, family, **options):
    return {line.partition("==")[0] for line in gather([family], folder, **options)}


@pytest.mark.parametrize(
    ("source", "added"),
    [
        ("from tuner.models.history import gather", set()),
        ("from tuner.models import calendar, hierarchical", set()),
        ("from tuner.models.neural.network import Network", {"torch"}),
        ("from tuner.models import mlp", {"torch"}),
        ("import tuner.models.chronos", {"torch", "safetensors"}),
    ],
)
def test_a_custom_family_needs_only_what_it_builds_on(tmp_path, source, added):
    own = pinned(tmp_path, Family("own", source=source))
    assert own - pinned(tmp_path, Family("ridge")) == added


def test_holidays_are_pinned_for_the_models_that_use_them(tmp_path):
    plain = pinned(tmp_path, Family("ridge"))
    assert pinned(tmp_path, Family("ridge"), has_holidays=True) - plain == {"holidays"}
