"""python -m tuner.tracking.forget WORKSPACE JOB_ID SERVER: takes a deleted job out of MLflow."""

import shutil
import sys
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from tuner.store.folder import Workspace
from tuner.tracking.runs import JOB_TAG
from tuner.tracking.store import open_client


def forget(workspace: Workspace, job_id: str, server: str | None) -> None:
    """A server keeps the experiment in its bin until `mlflow gc`; a workspace erases it."""
    client = open_client(workspace, server)
    query = f"tags.`{JOB_TAG}` = '{job_id}'"
    for experiment in client.search_experiments(ViewType.ALL, filter_string=query):
        number = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":  # only an active one can be renamed
            client.restore_experiment(number)
        # Even in the bin, an experiment holds its name.
        client.rename_experiment(number, f"{experiment.name} (deleted job {number})")
        if _backs_a_registered_model(client, experiment):
            return
        client.delete_experiment(number)
        if not server:
            _erase(client, number)
    shutil.rmtree(workspace.artifacts / job_id, ignore_errors=True)


def _backs_a_registered_model(client: MlflowClient, experiment: Experiment) -> bool:
    """A version's files lie under the job's run."""
    parents = client.search_runs(
        [experiment.experiment_id], "params.horizon != ''", run_view_type=ViewType.ALL
    )
    token = None
    while True:
        page = client.search_model_versions(page_token=token)
        if any(run.info.run_id in (version.source or "") for run in parents for version in page):
            return True
        if not (token := page.token):
            return False


def _erase(client: MlflowClient, experiment_id: str) -> None:
    """What `mlflow gc` does, without its run-by-run sweep of the files."""
    store = client._tracking_client.store
    while runs := client.search_runs([experiment_id], run_view_type=ViewType.ALL):
        for run in runs:
            store._hard_delete_run(run.info.run_id)
    store._hard_delete_experiment(experiment_id)


if __name__ == "__main__":
    forget(Workspace(Path(sys.argv[1])), sys.argv[2], sys.argv[3] or None)
