"""tuner backtest, compare and explain."""

import click

from tuner.cli.options import json_option, name_argument, table_out_option, workspace_option
from tuner.cli.output import show, show_table
from tuner.store.folder import Workspace
from tuner.views.findings import describe_comparison, describe_explanation


@click.command()
@name_argument
@click.option("--trial", type=int, metavar="N", help="This trial instead of the best model.")
@table_out_option
@workspace_option
@json_option
def backtest(
    name: str, trial: int | None, out: str | None, workspace: Workspace, as_json: bool
) -> None:
    """Write every forecast of the folds and the holdout beside its actual value."""
    from tuner.jobs import analysis

    show_table(analysis.backtest(workspace.job(name), trial), out, as_json)


@click.command()
@name_argument
@click.argument("other")
@workspace_option
@json_option
def compare(name: str, other: str, workspace: Workspace, as_json: bool) -> None:
    """Compare two jobs on the holdout points that they share."""
    from tuner.jobs import analysis

    found = analysis.compare(workspace.job(name), workspace.job(other))
    show(found, describe_comparison(found), as_json)


@click.command()
@name_argument
@click.option("--time-limit", metavar="TIME", help="Such as 30s or 5m. Default: 1m.")
@workspace_option
@json_option
def explain(name: str, time_limit: str | None, workspace: Workspace, as_json: bool) -> None:
    """Show what each covariate, the calendar and holidays are worth to a job's model.

    The report shows the result from then on.
    """
    from tuner.jobs import analysis

    found = analysis.explain(workspace.job(name), time_limit)
    show(found, describe_explanation(found), as_json)


COMMANDS = (backtest, compare, explain)
