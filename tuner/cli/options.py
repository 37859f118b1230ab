"""Options that commands share. Those of a job come from its spec, so they are written once."""

import json
import typing
from collections.abc import Callable
from typing import Any

import click
from pydantic import BaseModel

from tuner.spec import DataOptions, Placement, SearchOptions
from tuner.store.folder import Workspace

Command = Callable[..., Any]

METAVARS = {
    **dict.fromkeys(("time", "target", "id", "known", "past", "static"), "COLUMNS"),
    **dict.fromkeys(("time_limit", "trial_timeout", "wait_for_nodes"), "TIME"),
    **dict.fromkeys(("missing", "models", "quantiles", "cutoffs"), "LIST"),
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


def _job_names(context: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    workspace = context.params.get("workspace") or Workspace.at()
    return [name for name in workspace.names() if name.startswith(typed)]


name_argument = click.argument("name", shell_complete=_job_names)


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=1))


def _option(model: type[BaseModel], name: str) -> Callable[[Command], Command]:
    field, flag = model.model_fields[name], name.replace("_", "-")
    if field.annotation is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=field.description)
    kinds = (field.annotation, *typing.get_args(field.annotation))
    literal = next((kind for kind in kinds if typing.get_origin(kind) is typing.Literal), None)
    kind = click.Choice(typing.get_args(literal)) if literal else int if int in kinds else str
    return click.option(
        f"--{flag}",
        type=click.Path(dir_okay=False) if name == "space" else kind,
        metavar=METAVARS.get(name, "N" if kind is int else None),
        help=field.description,
    )


def options_of(model: type[BaseModel], *first: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name in reversed(dict.fromkeys([*first, *model.model_fields])):
            command = _option(model, name)(command)
        return command

    return decorate


def job_options(command: Command) -> Command:
    decorators = [
        click.argument("data", type=click.Path()),
        options_of(SearchOptions, "horizon"),
        options_of(DataOptions),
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
