"""python -m tuner.tracking.ui WORKSPACE STORE SOCKET: MLflow's UI, until standard input closes.

It serves MLflow's Flask application alone, in this one process. `mlflow server` would wrap it in
workers and in more routes, among them an assistant that runs shell commands.
"""

import json
import logging
import os
import sys
import threading
import warnings
from pathlib import Path

from flask import Response, request

from tuner.store.folder import Workspace
from tuner.tracking.peers import is_own
from tuner.tracking.store import prepare
from tuner.tracking.view import BEST_FIRST

# The page would open the assistant's panel, keep a button for it, and fall back to its view for
# language models whenever a link names no view.
PAGE_SETTINGS = (
    b"<script>localStorage['mlflow.workflowType_v1'] = '\"machine_learning\"'</script>"
    b"<script>localStorage['mlflow.assistant.fab.autoOpenedOnFirstLoad_v1'] = true</script>"
    b"<style>button[data-assistant-ui] { display: none !important }</style>"
)
# After Back or a reload the page forgets a link's view, and takes the one stored in the browser.
DEFAULT_VIEW = f"""<script>{{
  const stored = Storage.prototype.getItem;
  Storage.prototype.getItem = function (key) {{
    const isView = /-ExperimentPage-.*-ReactComponentState$/.test(key);
    return stored.call(this, key) ?? (isView ? JSON.stringify({json.dumps(BEST_FIRST)}) : null);
  }};
}}</script>""".encode()


def main() -> None:
    workspace, store, listener = Workspace(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3])
    threading.Thread(target=_leave_with_launcher, daemon=True).start()
    # MLflow reads these as its server is imported. Inherited ones could switch off its host checks.
    for name in [name for name in os.environ if name.startswith("MLFLOW_SERVER_")]:
        del os.environ[name]
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=store,
        _MLFLOW_SERVER_REGISTRY_STORE=store,
        _MLFLOW_SERVER_ARTIFACT_ROOT=workspace.artifacts.as_uri(),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
    )
    if store == workspace.tracking_uri:
        prepare(workspace)
    warnings.simplefilter("ignore")  # about MLflow's own dependencies
    from mlflow.server import app, handlers
    from werkzeug.serving import make_server

    handlers.initialize_backend_stores(store, store, workspace.artifacts.as_uri())
    app.before_request(_refuse_other_users)
    app.after_request(_with_settings)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    # The page asks for presigned downloads first, and each refusal would be printed as an error.
    logging.getLogger(handlers.__name__).setLevel(logging.CRITICAL)
    server = make_server("127.0.0.1", 0, app, threaded=True, fd=listener)
    print("ready", flush=True)
    server.serve_forever()


def _refuse_other_users() -> Response | None:
    """MLflow has no login, and reads and writes files with this user's rights."""
    if is_own(request.environ["werkzeug.socket"]):
        return None
    return Response(
        "This page is only for the user who ran `tuner ui`.", 403, mimetype="text/plain"
    )


def _with_settings(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.data = response.data.replace(b"</head>", PAGE_SETTINGS + DEFAULT_VIEW + b"</head>")
    return response


def _leave_with_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
