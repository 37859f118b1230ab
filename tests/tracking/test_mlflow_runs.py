import html
from pathlib import Path

import pytest
import yaml
from inline import copy_of

from tuner.tracking import shipped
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
    assert files == {"report.html", "leaderboard.csv", "best_config.yaml", "plan.json", "model"}


def test_the_parent_shows_what_was_shipped(job, finished_job):
    _, client, ids = job
    tags, status = client.get_run(ids["run_id"]).data.tags, finished_job.status
    assert html.unescape(tags["mlflow.note.content"]).startswith(status["holdout"]["verdict"])
    config = Path(client.download_artifacts(ids["run_id"], "best_config.yaml")).read_text()
    members = sorted(status["best"]["members"], key=lambda member: member["weight"])
    for member in members:
        assert f"{member['name']} {member['weight']:.0%}" in tags["members"]
        assert f"- {member['name']}: weight {member['weight']:.0%}" in tags["mlflow.note.content"]
        assert f"# {member['name']}: weight" in config
    searched = [member for member in members if "trial" in member]
    pinned = yaml.safe_load(config)
    assert pinned.keys() == {member["model"] for member in searched}
    assert all(params in [member["params"] for member in searched] for params in pinned.values())


def test_a_users_text_makes_no_markup_in_a_description(job):
    state = job[0].state()
    state.trials[0].params = {"note": "![x](http://127.0.0.1/x) | <img src=x>"}
    row = shipped.description(state, {0: 1}, None).splitlines()[-1]
    assert "[" not in row and "<" not in row
    assert state.trials[0].params["note"] in html.unescape(row)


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
