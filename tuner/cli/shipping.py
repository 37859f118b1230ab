"""tuner export and predict."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tuner.cli.options import FILE, login_option, name_argument, workspace_option
from tuner.errors import InputError
from tuner.store.folder import Workspace

if TYPE_CHECKING:
    from tuner.jobs.register import Registration


@click.command()
@name_argument
@click.option("--out", type=click.Path(), help="Folder to write.")
@click.option("--trial", type=int, metavar="N", help="Export this trial instead of the best model.")
@click.option("--register", metavar="MODEL", help="Add a version to MLflow's model registry.")
@click.option("--force", is_flag=True, help="Make that version the champion, better or not.")
@login_option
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
    from tuner.jobs.export import export as write
    from tuner.jobs.register import register as add

    ship(
        out,
        register,
        force,
        lambda out: write(workspace.job(name), out, trial, tracking_uri),
        lambda model: add(
            workspace.job(name), model, trial, force=force, tracking_uri=tracking_uri
        ),
    )


def ship(
    out: str | None,
    register: str | None,
    force: bool,
    write: Callable[[str], Path],
    add: Callable[[str], "Registration"],
) -> None:
    """What `export` does, here or through a service."""
    from tuner.jobs.register import check_model_name

    if register is not None:
        check_model_name(register)
    elif force:
        raise InputError("--force applies to --register MODEL")
    elif not out:
        raise InputError("give --out DIR, --register MODEL or both")
    if out:
        click.echo(f"Exported to {write(out)}")
    if register:
        done = add(register)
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
    from tuner.data import write_table
    from tuner.export.format import load

    if series and not plot:
        raise InputError("--series applies to --plot FILE")
    if not Path(folder).exists() and folder in Workspace.at().names():
        raise InputError(f"{folder} is a job; run `tuner export {folder} --out DIR`, and name DIR")
    for source in (history, future):
        if source and (target := template or out) and _same_file(source, target):
            raise InputError(f"{target} is an input and would be overwritten; name another file")
    model = load(folder, trust_code=trust_code)
    if template:
        write_table(model.template(history), template)
        return
    if plot:
        with tempfile.TemporaryDirectory() as cache:
            os.environ.setdefault("MPLCONFIGDIR", cache)  # or its font list goes in the home folder
            model.plot(history, future, series=series, file=plot)
    forecast = model.predict(history, future)
    for note in forecast.attrs.pop("notes", ()):
        click.echo(f"Note: {note}", err=True)
    write_table(forecast, out or sys.stdout)


def _same_file(one: str, other: str) -> bool:
    return Path(one).expanduser().resolve() == Path(other).expanduser().resolve()


COMMANDS = (export, predict)
