import numpy as np
import pytest
from inline import inline_job
from support import shop_sales

from tuner.api import Job

OPTIONS = {"horizon": 7, "time": "day", "id": "shop", "target": "sales", "trials": 1}
TREES = {"models": "trees", "space": {"trees": {"rounds": 30}}, "folds": 2, "origins": 4}


def regional_sales(days=280, shops=("007", "=1+1", "north", "south")):
    frame = shop_sales(400, shops)
    noise = np.random.default_rng(1).normal(size=len(frame))
    frame = frame.assign(region=np.where(frame["shop"] < "a", "east", "west"), noise=noise)
    return frame.groupby("shop").head(days)


@pytest.fixture(scope="session")
def sales():
    return regional_sales


@pytest.fixture(scope="session")
def make_job(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")

    def make(name, data=None, **options):
        data = regional_sales() if data is None else data
        return Job(inline_job(workspace, data, name=name, **OPTIONS | TREES | options).folder)

    return make


@pytest.fixture(scope="session")
def job(make_job):
    return make_job("promo_job", known="promo,noise", static="region", metric="mae")


@pytest.fixture(scope="session")
def plain(make_job):
    return make_job("plain_job", static="region", gap=1, horizon=6, step=7, quantiles="0.1,0.9")
