"""tuner export."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tuner.cli.options import json_option, login_option, name_argument, workspace_option
from tuner.cli.output import print_json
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
@json_option
def export(
    name: str,
    out: str | None,
    trial: int | None,
    register: str | None,
    force: bool,
    tracking_uri: str | None,
    workspace: Workspace,
    as_json: bool,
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
        as_json,
        lambda out: write(workspace.job(name), out, trial, tracking_uri),
        lambda model: add(
            workspace.job(name), model, trial, force=force, tracking_uri=tracking_uri
        ),
    )


def ship(
    out: str | None,
    register: str | None,
    force: bool,
    as_json: bool,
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
    if path := out and str(write(out)):
        click.echo(f"Exported to {path}", err=as_json)
    done = add(register) if register else None
    if as_json:
        print_json({"out": path, "registered": done and asdict(done)})
    elif done:
        click.echo(f"Registered {register} version {done.version}.")
        click.echo(
            f"It is the champion: {done.reason}."
            if done.won
            else f"Version {done.champion} stays the champion: {done.reason}. --force overrides."
        )


COMMANDS = (export,)
