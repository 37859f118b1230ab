"""What the operator of a service decides, and where the service keeps its own files."""

import os
import secrets
from pathlib import Path

from pydantic import Field

from tuner.spec import Placement
from tuner.store.folder import Workspace
from tuner.system.files import replacing


class Settings(Placement):
    """`workers` and `device` are defaults for requests; no request changes the rest."""

    host: str = Field("127.0.0.1", description="Address to listen on. Default: 127.0.0.1.")
    port: int = Field(8000, ge=0, le=65535, description="Default: 8000; 0 picks a free one.")
    concurrency: int = Field(1, ge=1, le=256, description="Jobs to run at once. Default: 1.")
    max_queue: int = Field(100, ge=1, description="Jobs that may wait. Default: 100.")
    max_upload_mb: int = Field(1024, ge=1, description="Largest upload, in MiB. Default: 1024.")
    mlflow_url: str | None = Field(
        None,
        pattern=r"^https?://",
        description="Where browsers reach the MLflow server. Default: the tracking URI.",
    )


def service_folder(workspace: Workspace) -> Path:
    return workspace.path / "service"


def token_file(workspace: Workspace) -> Path:
    return service_folder(workspace) / "token"


def given_token() -> str:
    return os.environ.get("TUNER_TOKEN", "").strip()


def stored_token(workspace: Workspace) -> str:
    path = token_file(workspace)
    return path.read_text().strip() if path.exists() else ""


def new_token(workspace: Workspace) -> str:
    token = secrets.token_urlsafe(32)
    with replacing(token_file(workspace)) as draft:
        draft.touch(mode=0o600)
        draft.write_text(token)
    return token
