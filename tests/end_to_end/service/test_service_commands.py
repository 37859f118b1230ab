"""Commands print the same through --server as they do here."""

import json
import shutil

import pytest
from inline import SHOPS, inline_job
from serving import TOKEN
from support import printed, shop_sales

from tuner.jobs.launch import halt

TREES = {"models": "trees", "trials": 1, "folds": 1, "space": {"trees": {"rounds": 10}}}


@pytest.fixture
def job(server):
    folder = inline_job(server.workspace, shop_sales(120), **SHOPS, **TREES, name="twin").folder
    with folder.record() as record:
        halt(record, "finished")
    yield folder
    shutil.rmtree(folder.path, ignore_errors=True)


def test_commands_print_the_same_through_the_service(server, job, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_TOKEN", TOKEN)
    there, here = ("--server", server.url), ("--workspace", server.workspace)
    for command in (["backtest", "twin"], ["compare", "twin", "twin"], ["explain", "twin"]):
        for form in ([], ["--json"]):
            assert printed(*command, *form, *there) == printed(*command, *form, *here)

    shop_sales(120).to_csv(tmp_path / "sales.csv", index=False)
    check = ("check", tmp_path / "sales.csv", *(f"--{k}={v}" for k, v in SHOPS.items()))
    assert "Read 3 series" in printed(*check, *there)
    assert "learning_rate" in printed(*check, "--ranges", *there)
    exported = printed("export", "twin", "--out", tmp_path / "model", "--json", *there)
    assert json.loads(exported) == {"out": str(tmp_path / "model"), "registered": None}
    assert json.loads(printed("delete", "twin", "--json", *there)) == {"deleted": "twin"}
