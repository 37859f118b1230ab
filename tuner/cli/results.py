"""tuner report and ui."""

import os
import shutil
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from tuner.cli.options import FILE, name_argument, workspace_option
from tuner.errors import InputError
from tuner.store.folder import Workspace


def _show(url: str) -> None:
    """Open a browser only for someone at a desktop."""
    desktop = sys.platform == "darwin" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    if desktop and sys.stdout.isatty():
        webbrowser.open(url)


@click.command()
@name_argument
@click.option("--out", type=FILE, help="Copy the report to this file instead of opening it.")
@workspace_option
def report(name: str, out: str | None, workspace: Workspace) -> None:
    """Open a job's report, and print where the file is."""
    from tuner.jobs.report import report_file

    present(report_file(workspace.job(name)), out)


def present(file: Path, out: str | None) -> None:
    if not out:
        click.echo(file)
        _show(file.as_uri())
        return
    try:
        click.echo(shutil.copyfile(file, out))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from None


@click.command()
@click.argument("name", required=False)
@click.option("--port", type=click.IntRange(0, 65535), metavar="P", help="Default: 5000, if free.")
@workspace_option
def ui(name: str | None, port: int | None, workspace: Workspace) -> None:
    """Browse a job's trials in MLflow, on this machine only. Default: the newest job."""
    from tuner.jobs.ui import browse

    def announce(url: str) -> None:
        click.echo(url)
        _show(url)

    with suppress(KeyboardInterrupt):
        browse(workspace, name, port, announce)


COMMANDS = (report, ui)
