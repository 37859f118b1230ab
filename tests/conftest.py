import os
import runpy
import tempfile
from pathlib import Path

import pytest
from support import SMALL_SPACE, shop_sales

import tuner
from tuner.processes import QUIET

GUARD = Path(__file__).parent / "guard"
_scratch = tempfile.TemporaryDirectory(prefix="tuner-tests-")
OUTBOUND = Path(_scratch.name, "outbound")
OUTBOUND.touch()
os.environ.update(QUIET, TUNER_TEST_OUTBOUND=str(OUTBOUND))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(GUARD), os.getenv("PYTHONPATH")]))
os.environ.pop("TUNER_WORKSPACE", None)
runpy.run_path(str(GUARD / "sitecustomize.py"))


@pytest.fixture(autouse=True)
def outbound():
    """The log of blocked calls to other hosts. Any entry fails the test."""
    yield OUTBOUND
    attempts = OUTBOUND.read_text()
    OUTBOUND.write_text("")
    assert not attempts


@pytest.fixture(scope="session")
def finished_job(tmp_path_factory):
    """One real job with all three models and a known covariate. Copy its workspace to change it."""
    return tuner.tune(
        shop_sales(),
        horizon=7,
        time="day",
        id="shop",
        target="sales",
        known="promo",
        trials=9,
        space=SMALL_SPACE,
        name="shops",
        workspace=tmp_path_factory.mktemp("workspace"),
        progress=False,
    )
