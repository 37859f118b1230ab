"""tuner report, ui, export and predict."""

import os
import sys
import tempfile
import webbrowser
from contextlib import suppress

import click

from tuner.cli.options import name_argument, workspace_option
from tuner.errors import InputError
from tuner.store.folder import Workspace

FILE = click.Path(dir_okay=False)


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
    import shutil

    from tuner.jobs.report import report_file

    file = report_file(workspace.job(name))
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


@click.command()
@name_argument
@click.option("--out", type=click.Path(), help="Folder to write.")
@click.option("--trial", type=int, metavar="N", help="Export this trial instead of the best model.")
@click.option("--register", metavar="MODEL", help="Add a version to MLflow's model registry.")
@click.option("--force", is_flag=True, help="Make that version the champion, better or not.")
@click.option("--tracking-uri", help="The job's MLflow URI again, if it needs credentials.")
@workspace_option
def export(
    name: str,
    out: str | None,
    trial: int | None,
    register: str | None,
    force: bool,
    tracking_uri: str | None,
    workspace: Workspace,
) -> None:
    """Write a job's best model, fitted on all the data, as an MLflow model.

    A registered version takes the alias `champion` if it is the first, or if it beats the
    champion's configuration on this job's holdout.
    """
    from tuner.jobs import export as shipping

    if register is not None:
        shipping.check_model_name(register)
    elif force:
        raise InputError("--force applies to --register MODEL")
    elif not out:
        raise InputError("give --out DIR, --register MODEL or both")
    folder = workspace.job(name)
    if out:
        click.echo(f"Exported to {shipping.export(folder, out, trial)}")
    if register:
        done = shipping.register(folder, register, trial, force=force, tracking_uri=tracking_uri)
        click.echo(f"Registered {register} version {done.version}.")
        click.echo(
            f"It is the champion: {done.reason}."
            if done.won
            else f"Version {done.champion} stays the champion: {done.reason}. --force overrides."
        )


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--history", type=FILE, help="Newer data. Default: the data it was fitted on.")
@click.option("--future", type=FILE, help="Known covariates over the horizon.")
@click.option("--out", type=FILE, help="CSV or Parquet file. Default: CSV on standard output.")
@click.option("--plot", type=FILE, help="Also draw the forecast, as PNG, SVG or PDF.")
@click.option(
    "--series", multiple=True, help="A series to draw; repeat it. Default: the first six."
)
@click.option("--template", type=FILE, help="Write the rows that --future must fill, and stop.")
@click.option("--trust-code", is_flag=True, help="Allow the code of a custom model to run.")
def predict(
    folder: str,
    history: str | None,
    future: str | None,
    out: str | None,
    plot: str | None,
    series: tuple[str, ...],
    template: str | None,
    trust_code: bool,
) -> None:
    """Forecast with an exported model."""
    from tuner.bundle import load
    from tuner.data import write_table

    if series and not plot:
        raise InputError("--series applies to --plot FILE")
    model = load(folder, trust_code=trust_code)
    if template:
        write_table(model.template(history), template)
        return
    if plot:
        from unittest import mock

        # Or matplotlib would keep its font cache in the home folder.
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, MPLCONFIGDIR=os.getenv("MPLCONFIGDIR") or cache),
        ):
            model.plot(history, future, series=series, file=plot)
    write_table(model.predict(history, future), out or sys.stdout)


COMMANDS = (report, ui, export, predict)
