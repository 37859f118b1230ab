"""A registered model: its versions, and the one that is the champion."""

import tempfile
from contextlib import suppress
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tuner.errors import InputError
from tuner.export.format import MANIFEST, Manifest, read_manifest
from tuner.store.folder import Workspace
from tuner.tracking.store import artifact_location, open_client
from tuner.tracking.view import MODEL_TRAINING

ALIAS = "champion"
# Versions keep their files here, so that they outlive their jobs. No job's name has a space.
EXPERIMENT = "registered models"


class RegisteredModel:
    def __init__(self, workspace: Workspace, remote_uri: str | None, name: str) -> None:
        self.client, self.name = open_client(workspace, remote_uri), name
        self.location = artifact_location(workspace, remote_uri, "registry")
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def champion(self) -> ModelVersion | None:
        number = self.client.get_registered_model(self.name).aliases.get(ALIAS)
        return self.client.get_model_version(self.name, number) if number else None

    def manifest(self, version: ModelVersion) -> Manifest | None:
        """None if the version is not an export that this tuner reads."""
        uri = self.client.get_model_version_download_uri(self.name, version.version)
        if not any(
            Path(file.path).name == MANIFEST for file in mlflow.artifacts.list_artifacts(uri)
        ):
            return None
        with tempfile.TemporaryDirectory() as scratch:
            file = mlflow.artifacts.download_artifacts(f"{uri}/{MANIFEST}", dst_path=scratch)
            with suppress(InputError):
                return read_manifest(Path(file).parent)
        return None

    def add(self, model: Path, description: str, tags: dict[str, str], *, promote: bool) -> int:
        """Store a copy of the model's folder as the next version, and return its number."""
        run = self.client.create_run(self._experiment(), tags=tags, run_name=self.name).info
        self.client.log_artifacts(run.run_id, str(model), "model")
        self.client.set_terminated(run.run_id)
        version = self.client.create_model_version(
            self.name, f"{run.artifact_uri}/model", run.run_id, tags, description=description
        ).version
        self.client.update_run(run.run_id, name=f"{self.name} v{version}")
        if promote:
            self.client.set_registered_model_alias(self.name, ALIAS, version)
        return int(version)

    def _experiment(self) -> str:
        found = self.client.get_experiment_by_name(EXPERIMENT)
        if not found:
            return str(self.client.create_experiment(EXPERIMENT, self.location, MODEL_TRAINING))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
