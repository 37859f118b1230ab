"""tuner jobs, status, stop and delete."""

import time

import click

from tuner.cli.options import json_option, name_argument, print_json, workspace_option
from tuner.errors import TunerError
from tuner.store.folder import Workspace
from tuner.views import summary
from tuner.views.status import JobStatus
from tuner.views.terminal import describe_job, table


@click.command()
@workspace_option
@json_option
def jobs(workspace: Workspace, as_json: bool) -> None:
    """List the jobs, newest first."""
    found = []
    for name in workspace.names():
        try:
            found.append(summary.status(workspace.job(name)))
        except TunerError as error:  # one damaged record must not hide the others
            click.echo(f"Left out job {name}: {error}", err=True)
    print_jobs(sorted(found, key=lambda job: -job["created"]), as_json)


def print_jobs(found: list[JobStatus], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    rows: list[tuple] = [("name", "created", "state", "trials", "best", "score", "metric")]
    for job in found:
        created, best = time.strftime("%Y-%m-%d %H:%M", time.localtime(job["created"])), job["best"]
        leader = (best["model"], best["score"]) if best else (None, None)
        rows.append(
            (job["name"], created, job["state"], len(job["trials"]), *leader, job["metric"])
        )
    click.echo(table(rows) if found else "No jobs yet.")


@click.command()
@name_argument
@workspace_option
@json_option
def status(name: str, workspace: Workspace, as_json: bool) -> None:
    """Show a job's state, leaderboard and verdict."""
    print_status(summary.status(workspace.job(name)), as_json)


def print_status(found: JobStatus, as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        click.echo(describe_job(found))


@click.command()
@name_argument
@workspace_option
def stop(name: str, workspace: Workspace) -> None:
    """Stop a job. It can be resumed, and its best so far exported."""
    from tuner.jobs import control

    folder = workspace.job(name)
    control.stop(folder)
    click.echo(f"Job {name} is {summary.status(folder)['state']}.")


@click.command()
@name_argument
@workspace_option
def delete(name: str, workspace: Workspace) -> None:
    """Delete a job and its MLflow runs. Exports and registered models stay."""
    from tuner.jobs import control

    control.delete(workspace.job(name))
    click.echo(f"Deleted job {name}.")


COMMANDS = (jobs, status, stop, delete)
