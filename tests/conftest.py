import os
import runpy
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from support import SMALL_SPACE, shop_sales

import tuner
from tuner.system.processes import QUIET

GUARD = Path(__file__).parent / "guard"
_scratch = tempfile.TemporaryDirectory(prefix="tuner-tests-")
OUTBOUND = Path(_scratch.name, "outbound")
OUTBOUND.touch()
os.environ.update(QUIET, TUNER_TEST_OUTBOUND=str(OUTBOUND))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(GUARD), os.getenv("PYTHONPATH")]))
os.environ["TUNER_CHRONOS_WEIGHTS"] = str(Path(_scratch.name, "none"))  # cached or not
os.environ.pop("TUNER_WORKSPACE", None)
# A background shell ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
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


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """Gives the export of the shops' model with these members, made once."""
    from inline import SHOPS, exported, write_family  # MLflow must find its switches set

    root = tmp_path_factory.mktemp("exports")
    models = ["mlp", "informer", "hierarchical", write_family(root)]

    def export(*names):
        folder = root / "-".join(names)
        if not folder.exists():
            exported(folder, shop_sales(), names, models=models, **SHOPS)
        return folder

    return export


@pytest.fixture
def load_pyfunc(monkeypatch):
    """MLflow's loader, whose change to the import path ends with the test."""
    import mlflow

    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda uri: mlflow.pyfunc.load_model(str(uri), suppress_warnings=True)
