"""tuner check, run and resume."""

import shlex
import time
from typing import TYPE_CHECKING, Any

import click

from tuner.cli.options import (
    given_options,
    job_options,
    json_option,
    login_option,
    name_argument,
    options_of,
    workspace_option,
)
from tuner.cli.output import print_json, show
from tuner.planning.plan import Plan
from tuner.spec import Budget, JobSpec, Placement, parse
from tuner.store.folder import JobFolder, Workspace
from tuner.views import summary
from tuner.views.status import JobStatus
from tuner.views.terminal import describe_check, describe_job

if TYPE_CHECKING:
    from tuner.data import Dataset
    from tuner.jobs.launch import Standby


def _prepare(data: str, options: dict[str, Any]) -> tuple[Workspace, JobSpec, "Dataset", Plan]:
    from tuner.jobs import submit

    workspace, base = options.pop("workspace"), options.pop("from_job", None)
    earlier = workspace.job(base).state() if base else None
    spec = submit.resolve(options, earlier)
    return workspace, spec, *submit.prepare(data, spec, earlier)


@click.command()
@job_options
@click.option("--ranges", is_flag=True, help="Also list the range of every hyperparameter.")
def check(data: str, ranges: bool, as_json: bool, **options: Any) -> None:
    """Show what would be read and run, without training.

    DATA is a CSV, Parquet, JSON or xlsx file, or a YAML file with `data` and these options as keys.
    """
    found = summary.check(_prepare(*given_options(data, options))[-1])
    show(found, describe_check(found, ranges=ranges), as_json)


@click.command()
@job_options
def run(data: str, as_json: bool, **options: Any) -> None:
    """Tune models on a file, and keep the best.

    DATA is a CSV, Parquet, JSON or xlsx file, or a YAML file with `data` and these options as keys.
    """
    since = time.time()
    from tuner.jobs.launch import Standby

    data, options = given_options(data, options)
    with Standby(options["workspace"]) as standby:  # it starts up while the data are read
        from tuner.jobs import submit

        workspace, spec, dataset, plan = _prepare(data, options)
        folder = submit.create(workspace, dataset, plan)
        del dataset  # the driver has its own copy
        announce(plan, folder.name, as_json)
        _drive(folder, spec.tracking_uri, since, as_json, standby)


@click.command()
@name_argument
@options_of(Budget)
@login_option
@workspace_option
@json_option
def resume(
    name: str, tracking_uri: str | None, workspace: Workspace, as_json: bool, **budget: Any
) -> None:
    """Finish an interrupted job, or extend one.

    --trials counts the whole job, --time-limit counts from now, and either replaces the old budget.
    """
    since = time.time()
    from tuner.jobs.control import requeue

    folder = workspace.job(name)
    parse(Placement, {"tracking_uri": tracking_uri})
    requeue(folder, parse(Budget, budget))
    _drive(folder, tracking_uri, since, as_json)


def _drive(
    folder: JobFolder,
    tracking_uri: str | None,
    since: float,
    as_json: bool,
    standby: "Standby | None" = None,
) -> None:
    from tuner.jobs.launch import Driver
    from tuner.views.progress import Progress

    # Now, as the current folder may be gone by the end: Ray Jobs replaces it.
    elsewhere = folder.workspace != Workspace.at()
    where = f" --workspace {shlex.quote(str(folder.workspace.path))}" if elsewhere else ""

    def finish() -> None:
        conclude(summary.status(folder), folder.state().plan, where, as_json, has_ui=True)

    driver = Driver(folder, tracking_uri=tracking_uri, since=since, standby=standby)
    try:
        with Progress(folder) as progress:
            driver.wait(progress.follow)
    except KeyboardInterrupt:
        finish()
        raise SystemExit(1) from None
    except Exception:
        if as_json:
            print_json(summary.status(folder))
        raise
    finish()


def announce(plan: Plan, name: str, as_json: bool) -> None:
    described = describe_check(summary.check(plan), folds=False)
    click.echo(f"{described}\nStarting job {name}\n", err=as_json)


def conclude(status: JobStatus, plan: Plan, where: str, as_json: bool, *, has_ui: bool) -> None:
    """The result, and the commands that lead on to a forecast. `where` ends those on the job."""
    if as_json:
        print_json(status)
        return
    name, members = status["name"], status["best"]["members"] if status["best"] else []
    on_job = [f"report {name}" if status["state"] == "finished" else f"resume {name}"]
    on_job += ["ui"] * has_ui + [f"backtest {name} --out backtest.csv"]
    if any(plan.data[role] for role in ("known", "past", "static")) or plan.spec.holidays:
        on_job += [f"explain {name}"]
    on_job += [f"export {name} --out model"]
    own = {name for name, family in plan.families.items() if not family.is_built_in}
    predict = "predict model" + " --trust-code" * any(m["model"] in own for m in members)
    commands = [command + where for command in on_job]
    if plan.data["known"]:
        commands += [f"{predict} --template future.csv  # then fill in the known covariates"]
        predict += " --future future.csv"
    commands += [predict]
    if plan.spec.horizon > 1:
        commands += [f"{predict} --over {plan.spec.horizon} --quantiles 0.95  # the whole horizon"]
    listed = "\n".join(f"  tuner {command}" for command in commands)
    click.echo(f"\n{describe_job(status)}\n\nNext:\n{listed}")


COMMANDS = (check, run, resume)
