"""tuner report and ui."""

import os
import shutil
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from tuner.cli.options import FILE, json_option, name_argument, workspace_option
from tuner.cli.output import show
from tuner.errors import InputError
from tuner.store.folder import Workspace


def _open(url: str) -> None:
    """Open a browser only for someone at a desktop."""
    desktop = sys.platform == "darwin" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    if desktop and sys.stdout.isatty():
        webbrowser.open(url)


@click.command()
@name_argument
@click.option("--out", type=FILE, help="Copy the report to this file instead of opening it.")
@workspace_option
@json_option
def report(name: str, out: str | None, workspace: Workspace, as_json: bool) -> None:
    """Open a job's report, and print where the file is."""
    from tuner.jobs.report import report_file

    present(report_file(workspace.job(name)), out, as_json)


def present(file: Path, out: str | None, as_json: bool) -> None:
    try:
        path = str(shutil.copyfile(file, out) if out else file)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from None
    show({"out": path}, path, as_json)
    if not (out or as_json):
        _open(file.as_uri())


@click.command()
@click.argument("name", required=False)
@click.option("--port", type=click.IntRange(0, 65535), metavar="P", help="Default: 5000, if free.")
@workspace_option
@json_option
def ui(name: str | None, port: int | None, workspace: Workspace, as_json: bool) -> None:
    """Browse a job's trials in MLflow, on this machine only. Default: the newest job."""
    from tuner.jobs.ui import browse

    def announce(url: str) -> None:
        show({"url": url}, url, as_json)
        if not as_json:
            _open(url)

    with suppress(KeyboardInterrupt):
        browse(workspace, name, port, announce)


COMMANDS = (report, ui)
