"""tuner check, run and resume."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tuner import summary
from tuner.cli.options import (
    job_options,
    json_option,
    name_argument,
    options_of,
    print_json,
    workspace_option,
)
from tuner.errors import InputError
from tuner.files import read_yaml
from tuner.spec import Budget, JobSpec, parse
from tuner.store.folder import JobFolder, Workspace

if TYPE_CHECKING:
    from tuner.data import Dataset
    from tuner.plan import Plan


def read_job_file(data: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The data's path and the options given, merged over a job file's if `data` names one."""
    given = {name: value for name, value in options.items() if value is not None}
    if Path(data).suffix not in (".yaml", ".yml"):
        return data, given
    written = {str(key).replace("-", "_"): value for key, value in read_yaml(data).items()}
    if written.pop("no_prune", False):
        written["prune"] = False
    if "from" in written:
        written["from_job"] = written.pop("from")
    if not isinstance(written.get("data"), str):
        raise InputError(f"{data} must name the data file under the key `data`")

    def beside(path: Any) -> Any:
        return str(Path(data).parent / path) if isinstance(path, str) else path

    written |= {
        key: beside(written[key]) for key in ("data", "space", "workspace") if key in written
    }
    if isinstance(models := written.get("models"), list):
        written["models"] = [beside(m) if str(m).endswith(".py") else m for m in models]
    if "workspace" in written and not click.get_current_context().meta["workspace_given"]:
        given["workspace"] = Workspace.at(written["workspace"])
    return written.pop("data"), written | given


def _prepare(data: str, options: dict[str, Any]) -> tuple[Workspace, JobSpec, "Dataset", "Plan"]:
    from tuner.jobs import submit

    data, options = read_job_file(data, options)
    workspace, base = options.pop("workspace"), options.pop("from_job", None)
    earlier = workspace.job(base).state() if base else None
    spec = submit.resolve(options, earlier)
    return workspace, spec, *submit.prepare(data, spec, earlier)


@click.command()
@job_options
def check(data: str, as_json: bool, **options: Any) -> None:
    """Show what would be read and run, without training.

    DATA is a CSV, TSV, Parquet or xlsx file, or a YAML file with `data` and these options as keys.
    """
    from tuner.terminal import describe_plan

    *_, plan = _prepare(data, options)
    if not as_json:
        click.echo(describe_plan(plan.model_dump(mode="json"), full=True))
        return
    spaces = {
        family: {name: dimension.as_yaml() for name, dimension in space.dimensions.items()}
        for family, space in plan.spaces.items()
    }
    found = {"metric": plan.setup.metric, "folds": plan.fold_dates, "spaces": spaces}
    print_json(plan.data | found | {"resources": plan.resources, "notes": plan.notes})


@click.command()
@job_options
def run(data: str, as_json: bool, **options: Any) -> None:
    """Tune models on a file, and keep the best.

    DATA is a CSV, TSV, Parquet or xlsx file, or a YAML file with `data` and these options as keys.
    """
    since = time.time()
    from tuner.jobs import submit

    workspace, spec, dataset, plan = _prepare(data, options)
    folder = submit.create(workspace, dataset, plan)
    del dataset  # the driver has its own copy
    announce(plan.model_dump(mode="json"), folder.name, as_json)
    _drive(folder, spec.tracking_uri, since, as_json)


@click.command()
@name_argument
@options_of(Budget)
@click.option("--tracking-uri", help="The job's MLflow URI again, if it needs credentials.")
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
    requeue(folder, parse(Budget, budget))
    _drive(folder, tracking_uri, since, as_json)


def _drive(folder: JobFolder, tracking_uri: str | None, since: float, as_json: bool) -> None:
    from tuner.jobs.launch import Driver
    from tuner.terminal import Progress

    driver = Driver(folder, tracking_uri=tracking_uri, since=since)
    try:
        with Progress(folder) as progress:
            driver.wait(progress.follow)
    except KeyboardInterrupt:
        _conclude(folder, as_json)
        raise SystemExit(1) from None
    except Exception:
        if as_json:
            print_json(summary.status(folder))
        raise
    _conclude(folder, as_json)


def announce(plan: dict[str, Any], name: str, as_json: bool) -> None:
    from tuner.terminal import describe_plan

    click.echo(f"{describe_plan(plan, full=False)}\nStarting job {name}\n", err=as_json)


def _conclude(folder: JobFolder, as_json: bool) -> None:
    status = summary.status(folder)
    elsewhere = folder.workspace != Workspace.at()
    where = f" --workspace {shlex.quote(str(folder.workspace.path))}" if elsewhere else ""
    first = f"report {folder.name}" if status["state"] == "finished" else f"resume {folder.name}"
    commands = [first + where, f"ui{where}", f"export {folder.name} --out model{where}"]
    conclude(status, commands, as_json)


def conclude(status: dict[str, Any], next_commands: list[str], as_json: bool) -> None:
    from tuner.terminal import describe_job

    if as_json:
        print_json(status)
        return
    listed = "\n".join(f"  tuner {command}" for command in (*next_commands, "predict model"))
    click.echo(f"\n{describe_job(status)}\n\nNext:\n{listed}")


COMMANDS = (check, run, resume)
