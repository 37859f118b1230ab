"""The driver's part of registering, run in this process on jobs that share one store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from inline import SHOPS, inline_job, write_family
from support import shop_sales

from tuner.driver.registering import register
from tuner.driver.tasks import Register
from tuner.store.folder import Workspace
from tuner.tracking import turns
from tuner.tracking.flavor import save_model
from tuner.tracking.registry import RegisteredModel
from tuner.tracking.store import open_client, prepare


@pytest.fixture(autouse=True)
def _restored_environment():
    with mock.patch.dict("os.environ"):
        yield


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """In two workspaces. The best model of each is far better than its trial 0."""
    root = tmp_path_factory.mktemp("registering")
    prepare(shared := Workspace(root / "shared"))
    options = SHOPS | {"models": write_family(root), "tracking_uri": shared.tracking_uri}
    found = [inline_job(root / n, shop_sales(), trials=1, name=n, **options) for n in "ab"]
    for job in found:
        save_model(job.single(job.state.trial(0)), job.folder.model(0))
    return found


@pytest.fixture
def client(jobs):
    return open_client(jobs[0].folder.workspace, jobs[0].state.plan.spec.tracking_uri)


def add(job, name, trial=None, finisher_for=None):
    task = Register(name=name, trial=trial, force=False, reply="unused")
    with job.folder.record() as record:
        return register(job.folder, record, task, finisher_for or (lambda families: job))


def test_a_first_version_needs_no_workers_and_is_linked_with_its_job(jobs, client):
    job = jobs[0]
    assert add(job, "first", finisher_for=pytest.fail)["champion"] == 1
    state = job.folder.state()
    (version,) = client.search_model_versions(f"run_id = '{state.mlflow['run_id']}'")
    assert float(version.tags["score"]) == pytest.approx(state.result.score, rel=1e-5)
    assert all(state.trial(n).label in version.tags["members"] for n in state.result.weights)
    assert state.result.holdout["verdict"][:30] in version.description


@pytest.mark.parametrize("poor_is_first", [True, False])
def test_of_two_at_once_the_better_ends_as_the_champion(jobs, client, monkeypatch, poor_is_first):
    name, store = f"race-{poor_is_first}", RegisteredModel.add
    together, first_is_in = threading.Barrier(2, timeout=120), threading.Event()

    def store_in_order(self, model, run_id, tags):
        together.wait()  # both have seen that there is no champion
        if (tags["job"] == "b") != poor_is_first:
            first_is_in.wait(120)
        version = store(self, model, run_id, tags)
        first_is_in.set()
        together.wait()
        return version

    monkeypatch.setattr(RegisteredModel, "add", store_in_order)
    with ThreadPoolExecutor() as threads:
        good, poor = threads.map(add, jobs, [name, name], [None, 0])
    assert (good["won"], poor["won"]) == (True, poor_is_first)
    assert int(client.get_model_version_by_alias(name, "champion").version) == good["version"]


def test_a_registration_that_died_holds_up_no_other(jobs, client, monkeypatch):
    monkeypatch.setattr(turns, "SILENCE_SECONDS", 0)
    with mock.patch.object(RegisteredModel, "promote", side_effect=OSError), pytest.raises(OSError):
        add(jobs[0], "died")
    assert add(jobs[1], "died")["champion"] == 2
    assert client.get_model_version("died", 1).tags["contest"] == "abandoned"


def test_a_champion_that_is_no_export_stays(jobs, client, tmp_path):
    client.create_registered_model("foreign")
    client.create_model_version("foreign", tmp_path.as_uri())
    client.set_registered_model_alias("foreign", "champion", 1)
    done = add(jobs[0], "foreign", finisher_for=pytest.fail)
    assert (done["version"], done["champion"]) == (2, 1)
    assert "not a model that this tuner can refit" in done["reason"]
