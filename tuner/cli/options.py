"""Options that commands share. Those of a job come from its spec, so they are written once."""

import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel

from tuner.jobs.options import read_job_file
from tuner.spec import DataOptions, Placement, SearchOptions, given
from tuner.store.folder import Workspace

Command = Callable[..., Any]

FILE = click.Path(dir_okay=False)
TABLE = click.Path()  # a file, or a folder of Parquet files
METAVARS = {
    **dict.fromkeys(("time", "target", "id", "known", "past", "static"), "COLUMNS"),
    **dict.fromkeys(("time_limit", "trial_timeout", "wait_for_nodes"), "TIME"),
    **dict.fromkeys(("missing", "models", "quantiles", "cutoffs"), "LIST"),
    **dict.fromkeys(("weight", "benchmark"), "COLUMN"),
    **dict.fromkeys(("floor", "cap"), "X"),
    "holidays": "REGION",
}


def _workspace(context: click.Context, option: click.Parameter, path: str | None) -> Workspace:
    context.meta["workspace_given"] = path is not None
    return Workspace.at(path)


workspace_option = click.option(
    "--workspace",
    type=click.Path(file_okay=False),
    callback=_workspace,
    help="Where jobs are kept. Default: $TUNER_WORKSPACE, else ./tuner-workspace.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
table_out_option = click.option(
    "--out", type=FILE, help="CSV or Parquet file. Default: CSV on standard output."
)
login_option = click.option(
    "--tracking-uri", help="The job's MLflow URI again, if it needs credentials."
)


def _job_names(context: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    workspace = context.params.get("workspace") or Workspace.at()
    return [name for name in workspace.names() if name.startswith(typed)]


name_argument = click.argument("name", shell_complete=_job_names)


def given_options(data: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The data's path and the options given, over a job file's if `data` names one."""
    typed = given(options)
    if Path(data).suffix not in (".yaml", ".yml"):
        return data, typed
    written = read_job_file(data)
    if "workspace" in written and not click.get_current_context().meta["workspace_given"]:
        typed["workspace"] = Workspace.at(written["workspace"])
    return written.pop("data"), written | typed


def _option(model: type[BaseModel], name: str) -> Callable[[Command], Command]:
    field, flag = model.model_fields[name], name.replace("_", "-")
    if field.annotation is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=field.description)
    kinds = (field.annotation, *typing.get_args(field.annotation))
    literal = next((kind for kind in kinds if typing.get_origin(kind) is typing.Literal), None)
    kind = click.Choice(typing.get_args(literal)) if literal else int if int in kinds else str
    return click.option(
        f"--{flag}",
        type=FILE if name == "space" else kind,
        metavar=METAVARS.get(name, "N" if kind is int else None),
        help=field.description,
    )


def options_of(model: type[BaseModel], *first: str, but: str = "") -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name in reversed(dict.fromkeys([*first, *model.model_fields])):
            command = command if name == but else _option(model, name)(command)
        return command

    return decorate


def job_options(command: Command) -> Command:
    decorators = [
        click.argument("data", type=TABLE),
        _option(SearchOptions, "horizon"),
        options_of(DataOptions),
        options_of(SearchOptions, but="horizon"),
        options_of(Placement),
        click.option(
            "--from", "from_job", metavar="JOB", help="Start from a job's settings and best trials."
        ),
        workspace_option,
        json_option,
    ]
    for decorate in reversed(decorators):
        command = decorate(command)
    return command
