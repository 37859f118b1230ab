"""tuner predict, score and refit: what is done with an export."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tuner.cli.options import FILE, TABLE, json_option, table_out_option
from tuner.cli.output import refuse_overwriting, show, show_notes, show_table
from tuner.errors import InputError
from tuner.store.folder import Workspace
from tuner.views.findings import describe_score

if TYPE_CHECKING:
    from tuner.export.model import Model

FOLDER = click.Path(file_okay=False)
model_argument = click.argument("folder", metavar="MODEL", type=FOLDER)
trust_option = click.option(
    "--trust-code", is_flag=True, help="Allow the code of a custom model to run."
)


def _load(folder: str, trust_code: bool) -> "Model":
    from tuner.export.format import load

    if not Path(folder).exists() and folder in Workspace.at().names():
        raise InputError(f"{folder} is a job; run `tuner export {folder} --out DIR`, and name DIR")
    return load(folder, trust_code=trust_code)


@click.command()
@model_argument
@click.option("--history", type=TABLE, help="Newer data. Default: the data it was fitted on.")
@click.option("--future", type=TABLE, help="Known covariates over the horizon.")
@click.option(
    "--by", metavar="COLUMNS", help="Sum the series that agree in these id or static columns."
)
@click.option("--total", is_flag=True, help="Sum all series, as --by '' does.")
@click.option("--over", type=int, metavar="N", help="Sum blocks of this many steps.")
@click.option("--quantiles", metavar="LIST", help="Such as 0.5,0.95. Default: the job's.")
@table_out_option
@click.option("--plot", type=FILE, help="Also draw the series' forecasts, as PNG, SVG or PDF.")
@click.option(
    "--series", multiple=True, help="A series to draw; repeat it. Default: the first six."
)
@click.option("--template", type=FILE, help="Write the rows that --future must fill, and stop.")
@trust_option
@json_option
def predict(
    folder: str,
    history: str | None,
    future: str | None,
    by: str | None,
    total: bool,
    over: int | None,
    quantiles: str | None,
    out: str | None,
    plot: str | None,
    series: tuple[str, ...],
    template: str | None,
    trust_code: bool,
    as_json: bool,
) -> None:
    """Forecast with an exported model.

    The forecast of a sum is its mean, so totals add up. Its quantiles allow for errors that move
    together: --over 14 --quantiles 0.95 covers 14 steps of demand 95 times in 100.
    """
    if series and not plot:
        raise InputError("--series applies to --plot FILE")
    if total and by:
        raise InputError("give either --by or --total, not both")
    refuse_overwriting(template or out, history, future)
    model = _load(folder, trust_code)
    if template:
        show_table(model.template(history), template, as_json)
        return
    forecast = model.predict(
        history, future, by=[] if total else by, over=over, quantiles=quantiles
    )
    if plot:
        with tempfile.TemporaryDirectory() as cache:
            os.environ.setdefault("MPLCONFIGDIR", cache)  # or its font list goes in the home folder
            model.plot(history, future, series=series, file=plot)
    show_table(forecast, out, as_json)


@click.command()
@click.argument("forecast", type=TABLE)
@click.argument("actuals", type=TABLE)
@click.option(
    "--model", "folder", required=True, type=FOLDER, help="The export that made the forecast."
)
@trust_option
@json_option
def score(forecast: str, actuals: str, folder: str, trust_code: bool, as_json: bool) -> None:
    """Score an earlier forecast against the values that have come in since.

    FORECAST is a file from `tuner predict`. ACTUALS has the job's id, time and target columns.
    """
    found = _load(folder, trust_code).score(forecast, actuals)
    show(found, describe_score(found), as_json)


@click.command()
@model_argument
@click.argument("data", type=TABLE)
@click.option("--out", required=True, type=click.Path(), help="Folder to write. It may be MODEL.")
@trust_option
@json_option
def refit(folder: str, data: str, out: str, trust_code: bool, as_json: bool) -> None:
    """Fit an exported model again on newer data, without a search.

    DATA is the whole history, in the job's columns. It may have new series.
    """
    from tuner.jobs.refit import refit as fit_again

    history = fit_again(_load(folder, trust_code), data, out).history
    path, found = str(Path(out).expanduser().resolve()), history.summary()
    show_notes(history.notes)
    show(
        {"out": path, "series": found["series"], "end": found["end"], "notes": history.notes},
        f"Refitted on {found['series']:,} series up to {found['end']}, and exported to {path}",
        as_json,
    )


COMMANDS = (predict, score, refit)
