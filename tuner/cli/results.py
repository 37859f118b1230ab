"""tuner export and predict."""

import sys

import click

from tuner.cli.options import name_argument, workspace_option
from tuner.store.folder import Workspace

FILE = click.Path(dir_okay=False)


@click.command()
@name_argument
@click.option("--out", required=True, type=click.Path(), help="Folder to write.")
@click.option("--trial", type=int, metavar="N", help="Export this trial instead of the best model.")
@workspace_option
def export(name: str, out: str, trial: int | None, workspace: Workspace) -> None:
    """Write a job's best model, fitted on all the data, as an MLflow model."""
    from tuner.jobs.export import export

    click.echo(f"Exported to {export(workspace.job(name), out, trial)}")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--history", type=FILE, help="Newer data. Default: the data it was fitted on.")
@click.option("--future", type=FILE, help="Known covariates over the horizon.")
@click.option("--out", type=FILE, help="CSV or Parquet file. Default: CSV on standard output.")
@click.option("--template", type=FILE, help="Write the rows that --future must fill, and stop.")
@click.option("--trust-code", is_flag=True, help="Allow the code of a custom model to run.")
def predict(
    folder: str,
    history: str | None,
    future: str | None,
    out: str | None,
    template: str | None,
    trust_code: bool,
) -> None:
    """Forecast with an exported model."""
    from tuner.bundle import load
    from tuner.data import write_table

    model = load(folder, trust_code=trust_code)
    if template:
        write_table(model.template(history), template)
    else:
        write_table(model.predict(history, future), out or sys.stdout)


COMMANDS = (export, predict)
