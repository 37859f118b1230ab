import sys

import pytest
from shipping_support import SHOPS, exported, write_family
from support import shop_sales


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """Gives the export of the shops' model with these members, made once."""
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
