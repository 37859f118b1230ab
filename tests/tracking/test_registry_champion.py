import shutil
from dataclasses import replace

import pytest
from inline import SHOPS, copy_of, inline_job, mlflow_server, newer_sales, write_family
from pandas.testing import assert_frame_equal
from support import cli, shop_sales

import tuner
from tuner.driver.champion import challenge
from tuner.export.format import read_manifest
from tuner.family import Family
from tuner.forecast.recipe import Finish, Member
from tuner.jobs import control
from tuner.tracking.store import open_client


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("contest")
    return inline_job(root, shop_sales(), models=write_family(root), trials=2, **SHOPS)


@pytest.fixture
def manifest(job):
    return read_manifest(job.folder.model())


def of_one(manifest, name, params, source=None):
    return replace(manifest.recipe, members=[Member(Family(name, source=source), params, 1, 0)])


def test_only_a_better_model_wins(job, manifest):
    holdout, naive = manifest.about["holdout"], of_one(manifest, "naive", {"kind": "naive"})
    better = challenge(job, manifest.recipe, holdout["score"], naive)
    assert better.won
    assert better.champion_score == pytest.approx(holdout["baselines"]["naive"])
    assert not challenge(job, naive, None, manifest.recipe).won
    tie = challenge(job, manifest.recipe, holdout["score"], manifest.recipe)
    assert not tie.won
    assert tie.champion_score == pytest.approx(holdout["score"], rel=1e-9)


def test_a_champion_with_other_quantiles_and_its_own_code_is_refitted_with_ours(job, manifest):
    champion = of_one(manifest, "level", {"shift": 5.0}, source="raise SystemExit")
    setup = replace(champion.setup, levels=(0.2, 0.8))
    champion = replace(champion, setup=setup, finish=Finish(widening=(1.1, 1.2)))
    assert challenge(job, manifest.recipe, None, champion).won


def test_a_champion_that_cannot_be_compared_stays(job, manifest):
    for champion, reason in [
        (of_one(manifest, "other", {}, source=""), "other is not in this job"),
        (of_one(manifest, "level", {"shift": 11.0}, source=""), "is too far"),
    ]:
        contest = challenge(job, manifest.recipe, 0.0, champion)
        assert not contest.won
        assert reason in contest.reason


def test_a_retuned_job_ties_with_its_own_start_and_beats_a_worse_one(tmp_path):
    def tuned(days, earlier=None, **options):
        job = inline_job(tmp_path, shop_sales(days), earlier=earlier, **options)
        return job, read_manifest(job.folder.model())

    def contest(job, own, champion):
        return challenge(job, own.recipe, own.about["holdout"]["score"], champion)

    first, champion = tuned(280, models="mlp", trials=1, **SHOPS)
    assert "mlp" in {member.family.name for member in champion.members}
    earlier = first.folder.state()
    again = contest(*tuned(280, earlier), champion.recipe)
    assert not again.won
    assert again.champion_score == pytest.approx(again.score, rel=1e-6)

    # A month on, the champion is scored on the new holdout, not on the one it came with.
    later = tuned(310, earlier)
    assert contest(*later, champion.recipe).champion_score != pytest.approx(again.champion_score)
    assert contest(*later, of_one(champion, "naive", {"kind": "naive"})).won


def test_a_version_is_not_registered_elsewhere_than_asked(job):
    with pytest.raises(tuner.InputError, match=r"not where job .* logs"):
        tuner.Job(job.folder).register("sales", tracking_uri="http://127.0.0.1:1")


@pytest.mark.parametrize("arguments", [[], ["--out", "x", "--force"], ["--register", "a/b"]])
def test_export_checks_its_options_first(tmp_path, arguments):
    assert "register" in cli("export", "none", *arguments, expect=2, cwd=tmp_path).stderr


@pytest.mark.slow
def test_the_alias_moves_by_merit_or_force_and_versions_outlive_jobs(
    finished_job, tmp_path, load_pyfunc, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # `open_client` sets it
    good = copy_of(finished_job, tmp_path)
    home, models = good.workspace, write_family(tmp_path)
    poor = inline_job(home.path, shop_sales(), models=models, trials=1, name="poor", **SHOPS).folder

    def register(*arguments):
        return cli("export", *arguments, "--register", "sales", "--workspace", home.path).stdout

    assert "version 1.\nIt is the champion" in register("poor", "--trial", 0)
    # Only a job that has the custom family can refit it.
    assert "Version 1 stays the champion" in register("shops")
    assert "version 3.\nIt is the champion: on the holdout" in register("poor")
    forced = tuner.Job(poor).register("sales", trial=0, force=True)
    assert (forced.version, forced.champion) == (4, 4)

    expected = tuner.load(poor.model(0), trust_code=True).predict(newer_sales())
    control.delete(poor)
    moved = type(home)(shutil.move(home.path, tmp_path / "moved"))
    open_client(moved, None)
    assert_frame_equal(load_pyfunc("models:/sales@champion").predict(newer_sales()), expected)


@pytest.mark.slow
def test_a_server_keeps_its_own_copy_of_a_version(tmp_path, load_pyfunc, monkeypatch):
    store = f"sqlite:///{tmp_path}/server.db"
    with mlflow_server(
        "server", "--backend-store-uri", store, "--workers", "1", cwd=tmp_path
    ) as http:
        uri = str(http.base_url)
        options = SHOPS | {"models": write_family(tmp_path), "trials": 1, "tracking_uri": uri}
        job = tuner.Job(inline_job(tmp_path / "home", shop_sales(), **options).folder)
        assert job.register("sales").won
        again = job.register("sales")
        assert (again.version, again.champion) == (2, 1)
        assert again.score == pytest.approx(again.champion_score)
        link = cli("ui", "--workspace", tmp_path / "home").stdout
        assert link.startswith(f"{uri}/#/experiments/{job.status['mlflow']['experiment_id']}/")

        expected = tuner.load(job.folder.model(), trust_code=True).predict(newer_sales())
        control.delete(job.folder)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert_frame_equal(load_pyfunc("models:/sales@champion").predict(newer_sales()), expected)
