"""What commands print: text for people, or one JSON document."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tuner.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=1))


def show(document: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        click.echo(text)


def show_notes(notes: list[str]) -> None:
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def show_table(frame: "pd.DataFrame", out: str | None, as_json: bool) -> None:
    """The rows go to a file or to standard output. With both, the JSON describes the file."""
    from tuner.data import write_table
    from tuner.views.rows import json_rows

    show_notes(notes := frame.attrs.pop("notes", []))
    if as_json and not out:
        click.echo(json_rows(frame))
        return
    write_table(frame, out or sys.stdout)
    if as_json:
        print_json({"out": out, "rows": len(frame), "columns": list(frame), "notes": notes})


def refuse_overwriting(target: str | None, *sources: str | None) -> None:
    def real(path: str) -> Path:
        return Path(path).expanduser().resolve()

    if target and any(real(source) == real(target) for source in sources if source):
        raise InputError(f"{target} is an input and would be overwritten; name another file")
