import pytest
from serving import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One service with small limits. Tests leave no job of theirs running or queued."""
    workspace = tmp_path_factory.mktemp("service") / "workspace"
    with Server(workspace, "--max-queue", 2, "--max-upload-mb", 1) as running:
        yield running


@pytest.fixture
def api(server):
    return server.api
