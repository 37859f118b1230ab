from functools import cache
from pathlib import Path

import pytest

from tuner import contract
from tuner.family import BASELINES

EXAMPLE = Path(__file__).parents[2] / "examples" / "recent_median.py"
CASES = {
    **{name: (name, {}) for name in (*BASELINES, "mlp", "informer", "hierarchical", "trees")},
    "recursive": ("mlp", {"strategy": "recursive", "metric": "rmse", "scaler": "last"}),
    "seasonal-mean": ("mlp", {"scaler": "seasonal", "metric": "mse", "embed_ids": True}),
    "adjusted": ("mlp", {"scaler": "adjusted"}),
    "decoder": ("mlp", {"decoder": True, "periods": 0, "metric": "rmse"}),
    "recursive-decoder": ("mlp", {"decoder": True, "strategy": "recursive"}),
    "wide-informer": ("informer", {"width": 64, "factor": 1, "lookback": 28}),
    "log-mean": ("hierarchical", {"transform": "log1p", "metric": "rmse"}),
    "trees-mean": ("trees", {"metric": "rmse", "ids": True}),
    "trees-log": ("trees", {"transform": "log", "calendar": "all"}),
    "example": (str(EXAMPLE), {}),
}


@cache
def subject(case):
    reference, changes = CASES[case]
    return contract.Subject.of(reference, **changes)


@pytest.mark.parametrize("check", contract.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("case", CASES)
def test_family_keeps_the_contract(case, check):
    check(subject(case))


def test_a_model_that_peeks_is_caught(tmp_path, capsys):
    source = EXAMPLE.read_text().replace("-lookback, 0)", "-lookback, 3)")
    (tmp_path / EXAMPLE.name).write_text(source)
    (tmp_path / "recent_median.yaml").write_text(EXAMPLE.with_suffix(".yaml").read_text())
    assert contract.main(str(tmp_path / EXAMPLE.name)) > 0
    assert "FAILED  nothing after an origin" in capsys.readouterr().out


CROSSED = """
sound = forecaster

class Reversed:
    def __init__(self, *arguments):
        self.inner = sound(*arguments)
        self.context = self.inner.context

    def predict(self, *arguments):
        return self.inner.predict(*arguments)[..., ::-1]

forecaster = Reversed
"""
UNRESTORABLE = """
sound = trainer

def trainer(panel, params, setup, state=None):
    return sound(panel if state is None else panel.between(0, 30), params, setup)
"""


@pytest.mark.parametrize(
    ("fault", "failure"),
    [(CROSSED, "quantiles come in order"), (UNRESTORABLE, "pausing changes nothing")],
    ids=["crossed", "unrestorable"],
)
def test_a_faulty_model_is_caught(tmp_path, capsys, fault, failure):
    (tmp_path / EXAMPLE.name).write_text(EXAMPLE.read_text() + fault)
    (tmp_path / "recent_median.yaml").write_text(EXAMPLE.with_suffix(".yaml").read_text())
    assert contract.main(str(tmp_path / EXAMPLE.name)) > 0
    assert f"FAILED  {failure}" in capsys.readouterr().out
