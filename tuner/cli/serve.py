"""tuner serve."""

import os
from contextlib import suppress
from typing import Any

import click

from tuner.cli.options import json_option, options_of, workspace_option
from tuner.cli.output import print_json
from tuner.server.settings import Settings
from tuner.spec import parse
from tuner.store.folder import Workspace


@click.command()
@options_of(Settings, "host", "port", "concurrency")
@workspace_option
@json_option
def serve(workspace: Workspace, as_json: bool, **options: Any) -> None:
    """Run the HTTP service on a workspace.

    Requests need the token in $TUNER_TOKEN, or else one that is generated and kept in the
    workspace. $TUNER_TRACKING_URI stands in for --tracking-uri, and keeps a password out of `ps`.
    """
    from tuner.server.app import serve

    options["tracking_uri"] = options["tracking_uri"] or os.getenv("TUNER_TRACKING_URI") or None
    settings = parse(Settings, options)
    if as_json:
        print_json({"host": settings.host, "port": settings.port, "workspace": str(workspace.path)})
    with suppress(KeyboardInterrupt):
        serve(workspace, settings)


COMMANDS = (serve,)
