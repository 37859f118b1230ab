"""tuner jobs, status, stop and delete."""

import time

import click

from tuner.cli.options import json_option, name_argument, workspace_option
from tuner.cli.output import print_json, show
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
    rows: list[tuple] = [
        ("name", "created", "state", "trials", "best", "metric", "folds", "holdout")
    ]
    for job in found:
        created, best = time.strftime("%Y-%m-%d %H:%M", time.localtime(job["created"])), job["best"]
        model, score = (best["model"], best["score"]) if best else (None, None)
        scores = (job["metric"], score, job["holdout"] and job["holdout"]["score"])
        rows.append((job["name"], created, job["state"], len(job["trials"]), model, *scores))
    click.echo(table(rows) if found else "No jobs yet.")


@click.command()
@name_argument
@workspace_option
@json_option
def status(name: str, workspace: Workspace, as_json: bool) -> None:
    """Show a job's state, leaderboard and verdict."""
    print_status(summary.status(workspace.job(name)), as_json)


def print_status(found: JobStatus, as_json: bool) -> None:
    show(found, describe_job(found), as_json)


@click.command()
@name_argument
@workspace_option
@json_option
def stop(name: str, workspace: Workspace, as_json: bool) -> None:
    """Stop a job. It can be resumed, and its best so far exported."""
    from tuner.jobs import control

    folder = workspace.job(name)
    control.stop(folder)
    print_stopped(summary.status(folder), as_json)


def print_stopped(found: JobStatus, as_json: bool) -> None:
    show(found, f"Job {found['name']} is {found['state']}.", as_json)


@click.command()
@name_argument
@workspace_option
@json_option
def delete(name: str, workspace: Workspace, as_json: bool) -> None:
    """Delete a job and its MLflow runs. Exports and registered models stay."""
    from tuner.jobs import control

    control.delete(workspace.job(name))
    print_deleted(name, as_json)


def print_deleted(name: str, as_json: bool) -> None:
    show({"deleted": name}, f"Deleted job {name}.", as_json)


COMMANDS = (jobs, status, stop, delete)
