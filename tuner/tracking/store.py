"""Opens a job's MLflow store: the server that it names, or SQLite in the workspace."""

import os
import sqlite3
from contextlib import AbstractContextManager, closing
from unittest import mock

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.db.db_types import DATABASE_ENGINES

from tuner.store.folder import Workspace
from tuner.tracking.schema import bring_up_to_date

# MLflow stores absolute paths in these columns.
LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def open_client(workspace: Workspace, remote_uri: str | None) -> MlflowClient:
    if remote_uri:
        uri = os.environ.get("TUNER_TRACKING_URI") or remote_uri
    else:
        prepare(workspace)
        uri = workspace.tracking_uri
    # Proxied artifacts find their server through this variable, not through the client.
    os.environ["MLFLOW_TRACKING_URI"] = uri
    return MlflowClient(uri, uri)


def retrying() -> AbstractContextManager[object]:
    """Within it, a request that fails is repeated for a quarter of a minute."""
    retries = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
    return mock.patch.dict(os.environ, retries)


def artifact_location(workspace: Workspace, remote_uri: str | None, name: str) -> str | None:
    """A server chooses for itself. A bare database would choose the driver's temporary folder."""
    if remote_uri and not remote_uri.startswith(tuple(DATABASE_ENGINES)):
        return None
    return (workspace.artifacts / name).as_uri()


def prepare(workspace: Workspace) -> None:
    """Create or migrate the database, and point it at this folder if the workspace moved."""
    workspace.artifacts.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.path / "mlflow.lock"):
        bring_up_to_date(workspace.database)
        _relocate(workspace)


def _relocate(workspace: Workspace) -> None:
    here = workspace.artifacts.as_uri()
    with closing(sqlite3.connect(workspace.database, timeout=30)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS tuner_location (artifacts TEXT NOT NULL)")
        stored = db.execute("SELECT artifacts FROM tuner_location").fetchone()
        if stored == (here,):
            return
        for table, columns in LOCATIONS.items() if stored else ():
            for column in columns:
                db.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": stored[0], "new": here},
                )
        db.execute("DELETE FROM tuner_location")
        db.execute("INSERT INTO tuner_location VALUES (?)", (here,))
