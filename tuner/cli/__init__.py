"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import sys

import click

from tuner.cli import analysis, download, manage, remote, results, serve, shipping, tuning, using
from tuner.errors import InputError, TunerError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tuner")
def tuner() -> None:
    """Tune forecasting models on a file of history, and export the best.

    \b
      tuner check sales.csv --horizon 14
      tuner run sales.csv --horizon 14 --time-limit 5m --name sales
      tuner export sales --out model
      tuner predict model --out forecast.csv

    \b
    Shell completion, for bash (or zsh_source):
      eval "$(_TUNER_COMPLETE=bash_source tuner)"
    """


MODULES = (tuning, manage, results, analysis, shipping, using, serve, download)
for command in (command for module in MODULES for command in module.COMMANDS):
    if command.name in remote.COUNTERPARTS:
        remote.add_server_option(command)
    tuner.add_command(command)


def main() -> None:
    # Most of a command is importing, which makes many objects and little garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        tuner(prog_name="tuner")
    except (TunerError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
