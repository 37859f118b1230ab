"""A registered model: its versions, and the one that is the champion."""

import tempfile
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

from tuner.errors import InputError
from tuner.export.format import MANIFEST, Manifest, read_manifest
from tuner.store.folder import Workspace
from tuner.tracking import turns
from tuner.tracking.store import open_client

ALIAS = "champion"


class RegisteredModel:
    def __init__(self, workspace: Workspace, remote_uri: str | None, name: str) -> None:
        self.client, self.name = open_client(workspace, remote_uri), name
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def champion(self) -> int | None:
        number = self.client.get_registered_model(self.name).aliases.get(ALIAS)
        return int(number) if number else None

    def manifest(self, version: int) -> Manifest | None:
        """None if the version is not an export that this tuner reads."""
        uri = self.client.get_model_version_download_uri(self.name, str(version))
        if not any(
            Path(file.path).name == MANIFEST for file in mlflow.artifacts.list_artifacts(uri)
        ):
            return None
        with tempfile.TemporaryDirectory() as scratch:
            file = mlflow.artifacts.download_artifacts(f"{uri}/{MANIFEST}", dst_path=scratch)
            with suppress(InputError):
                return read_manifest(Path(file).parent)
        return None

    def add(self, model: Path, run_id: str, tags: dict[str, str]) -> int:
        """Store a copy of a folder as the next version, which must then take its `turn`."""
        # MLflow links a version and a run only if the run holds its files.
        path = f"registered/{self.name}-{uuid.uuid4().hex[:8]}"
        self.client.log_artifacts(run_id, str(model), path)
        source = f"{self.client.get_run(run_id).info.artifact_uri}/{path}"
        tags = tags | {turns.TAG: turns.PENDING}
        return int(self.client.create_model_version(self.name, source, run_id, tags).version)

    def turn(self, version: int) -> AbstractContextManager[None]:
        """Within it, no other registration moves the alias. It lasts until `conclude`."""
        return turns.turn(self.client, self.name, version)

    def promote(self, version: int) -> None:
        self.client.set_registered_model_alias(self.name, ALIAS, str(version))

    def conclude(self, version: int, description: str, *, won: bool) -> None:
        self.client.update_model_version(self.name, str(version), description)
        self.client.set_model_version_tag(
            self.name, str(version), turns.TAG, "won" if won else "lost"
        )
