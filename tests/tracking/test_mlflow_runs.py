import pytest
from inline import copy_of

from tuner.tracking.runs import JobRuns
from tuner.tracking.store import open_client


@pytest.fixture
def job(finished_job, tmp_path, monkeypatch):
    """A copy of the job, a client of its store, and its ids there."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # `open_client` sets it
    folder = copy_of(finished_job, tmp_path)
    return folder, open_client(folder.workspace, None), folder.state().mlflow


def test_runs_sort_by_score_and_the_parent_describes_the_job(job, finished_job):
    _, client, ids = job
    runs = client.search_runs([ids["experiment_id"]], order_by=["metrics.score"])
    trials = [run for run in runs if run.info.run_id != ids["run_id"]]
    ranked = list(finished_job.leaderboard.dropna(subset="trial")["name"])
    assert [run.info.run_name for run in trials[: len(ranked)]] == ranked
    assert {run.data.tags["state"] for run in trials[len(ranked) :]} <= {"pruned"}
    recorded = client.get_run(ids["run_id"]).data.params
    assert {"data_digest", "version_torch", "seed", "fold_1", "holdout"} <= recorded.keys()
    files = {file.path for file in client.list_artifacts(ids["run_id"])}
    assert files == {"report.html", "leaderboard.csv", "best_config.yaml", "model"}


@pytest.mark.parametrize("change", ["delete_run", "delete_experiment", "rename_experiment"])
def test_logging_goes_on_after_changes_in_the_ui(job, change):
    folder, client, ids = job
    target = ids["run_id" if change == "delete_run" else "experiment_id"]
    getattr(client, change)(target, *["mine"] * change.startswith("rename"))
    with folder.record() as record:
        JobRuns(folder, record, record.state.plan).log_result("finished")
    assert folder.state().mlflow == ids
    assert len(client.search_runs([ids["experiment_id"]])) == 1 + len(folder.state().trials)


def test_a_name_that_a_deleted_experiment_holds_can_be_used_again(job):
    folder, client, ids = job
    client.delete_experiment(ids["experiment_id"])
    with folder.record() as record:
        record.state.id = "0123456789abcdef"
        runs = JobRuns(folder, record, record.state.plan)
    assert client.get_experiment(runs.experiment).name == "shops-01234567"
