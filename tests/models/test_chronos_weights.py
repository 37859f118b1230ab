"""How the weights are fetched, checked, kept and exported. A tiny network stands in for them."""

import hashlib
import json
import shutil

import huggingface_hub
import pytest
from click.testing import CliRunner
from inline import SHOPS, exported
from pandas.testing import assert_frame_equal
from support import shop_sales
from tiny_chronos import forecast, use_only, waves, write_network

import tuner
from tuner.cli.download import download
from tuner.errors import InputError, TunerError
from tuner.export.pretrained import copy_whole, keep
from tuner.jobs.export import deliver
from tuner.models.chronos import network, weights
from tuner.models.chronos.weights import FOLDER_VARIABLE, TENSORS, WEIGHTS
from tuner.planning.catalogue import find_families


@pytest.fixture(autouse=True)
def source(tmp_path_factory, tmp_path, monkeypatch):
    """The published files, on a machine whose cache is empty."""
    folder = write_network(tmp_path_factory.mktemp("published"))
    for file in folder.iterdir():
        monkeypatch.setitem(
            weights.DIGESTS, file.name, hashlib.sha256(file.read_bytes()).hexdigest()
        )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(network, "_loaded", {})
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    use_only(None, monkeypatch)
    return folder


@pytest.fixture
def hub(source, monkeypatch):
    """The names of the files that were downloaded."""
    calls = []

    def serve(repository, name, revision, cache_dir):
        folder = cache_dir / "models--amazon--chronos-2" / "snapshots" / revision
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, folder)
        calls.append(name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", serve)
    return calls


def test_default_jobs_call_nothing_and_wait_for_one_download(hub):
    notes = []
    assert "chronos" not in find_families([], notes)
    assert not hub
    assert ["tuner download" in note for note in notes] == [True]
    find_families(["chronos"], notes)
    find_families(["chronos"], notes)
    assert "chronos" in find_families([], notes)
    assert sorted(hub) == sorted(weights.DIGESTS)


def test_a_damaged_cache_is_named_and_repaired(hub, tmp_path):
    (weights.download() / TENSORS).write_bytes(b"half")
    for use in (lambda: keep(WEIGHTS, tmp_path / "workspace"), lambda: forecast(waves())):
        with pytest.raises(InputError, match=r"damaged.*; run `tuner download`"):
            use()
    weights.download()
    assert hub[2:] == [TENSORS]
    assert forecast(waves()).shape == (3, 20, 8)


def test_a_download_that_differs_is_refused(hub, source):
    (source / TENSORS).write_bytes(b"other")
    with pytest.raises(TunerError, match="is not Chronos-2's"):
        weights.download()
    assert WEIGHTS.find() is None


def test_being_offline_is_explained(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TunerError, match=r"could not download.*--from FOLDER"):
        WEIGHTS.fetch()


def test_they_may_come_from_a_folder(source, tmp_path):
    assert "config.json is missing" in str(
        CliRunner().invoke(download, ["--from", tmp_path]).exception
    )
    answer = CliRunner().invoke(download, ["--from", source, "--json"])
    assert json.loads(answer.stdout) == {"name": "chronos-2", "folder": str(WEIGHTS.find())}
    assert WEIGHTS.find().is_relative_to(tmp_path / "cache")


def test_a_variable_names_the_only_folder_to_look_in(hub, source, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(source))
    assert WEIGHTS.fetch() == source
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "typo"))
    with pytest.raises(InputError, match=f"typo.* is missing; set {FOLDER_VARIABLE}"):
        WEIGHTS.fetch()
    assert not hub


def test_a_workspace_keeps_them_once_and_an_export_stands_alone(source, tmp_path, monkeypatch):
    cached, workspace, out = weights.download(source), tmp_path / "workspace", tmp_path / "out"
    kept = keep(WEIGHTS, workspace)
    assert (kept / TENSORS).samefile(cached / TENSORS)
    model = exported(tmp_path / "model", shop_sales(), ["chronos"], models="chronos", **SHOPS)
    assert not list(model.rglob(TENSORS))
    expected = tuner.load(model).predict(shop_sales().assign(sales=last_week_blank))

    shutil.rmtree(tmp_path / "cache")
    use_only(None, monkeypatch)
    deliver(out, lambda draft: copy_whole(model, draft, workspace), trust_code=False)
    own = out / "pretrained" / "chronos-2"
    assert not (own / TENSORS).samefile(kept / TENSORS)
    assert "Apache License" in (own / "LICENSE.txt").read_text()
    pins = (out / "requirements.txt").read_text()
    assert "safetensors==" in pins
    assert "hub" not in pins

    shutil.rmtree(workspace)
    network._loaded.clear()
    monkeypatch.setattr(weights, "_cache", None)  # the one use of huggingface_hub in a forecast
    assert_frame_equal(
        tuner.load(out).predict(shop_sales().assign(sales=last_week_blank)), expected
    )

    (out / "notes.txt").write_text("mine")
    plain = exported(tmp_path / "plain", shop_sales(), ["ridge"], models="mlp", **SHOPS)
    deliver(out, lambda draft: copy_whole(plain, draft, workspace), trust_code=False)
    assert (out / "notes.txt").exists()
    assert not (out / "pretrained").exists()


def last_week_blank(frame):
    return frame["sales"].where(frame.groupby("shop").cumcount(ascending=False) >= 7)
