"""tuner download."""

import json
from pathlib import Path

import click


@click.command()
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Take config.json and model.safetensors from here, with no network.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def download(source: Path | None, as_json: bool) -> None:
    """Fetch the weights of Chronos-2 (478 MB), once. Default jobs then include it.

    They go into Hugging Face's cache. If they are there already, they are checked and repaired.
    """
    from tuner.models.chronos import weights

    folder = weights.download(source)
    if as_json:
        click.echo(json.dumps({"name": weights.WEIGHTS.name, "folder": str(folder)}))
    else:
        click.echo(f"The weights of Chronos-2 are in {folder}. Default jobs now include it.")


COMMANDS = (download,)
