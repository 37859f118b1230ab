"""What each command does when --server points it at a service."""

import functools
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from tuner.cli.manage import print_jobs, print_status
from tuner.cli.options import print_json
from tuner.cli.tuning import announce, conclude, read_job_file
from tuner.errors import InputError, TunerError
from tuner.files import read_yaml
from tuner.server.settings import given_token, stored_token
from tuner.store.folder import Workspace

if TYPE_CHECKING:
    from tuner.remote import Client

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def add_server_option(command: click.Command) -> None:
    """With --server, the command's namesake in this module runs in its place."""
    local, remote = command.callback, COUNTERPARTS[str(command.name)]
    assert local

    @functools.wraps(local)
    def either(server: str | None, **options: Any) -> None:
        if server is None:
            local(**options)
            return
        with _connect(server, options.pop("workspace")) as client:
            remote(client, **options)

    command.callback = either
    help_text = "Use the service at this address, with the token in $TUNER_TOKEN."
    command.params.append(click.Option(["--server"], metavar="URL", help=help_text))


def _connect(url: str, workspace: Workspace) -> "Client":
    from tuner.remote import Client

    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("server must be a URL such as http://127.0.0.1:8000")
    # The token of a service on this machine is not for any other machine to see.
    token = given_token() or (stored_token(workspace) if parts.hostname in LOOPBACK else "")
    if not token:
        raise InputError("set TUNER_TOKEN to the service's token")
    return Client(url, token)


def _run(client: "Client", data: str, as_json: bool, **options: Any) -> None:
    data, options = read_job_file(data, options)
    options.pop("workspace", None)
    if isinstance(options.get("space"), str):
        options["space"] = read_yaml(options["space"])
    name = client.submit(client.upload(Path(data).expanduser()), options)["name"]
    announce(client.plan(name), name, as_json)
    _follow(client, name, as_json)


def _resume(client: "Client", name: str, as_json: bool, **budget: Any) -> None:
    client.resume(name, budget)
    _follow(client, name, as_json)


def _follow(client: "Client", name: str, as_json: bool) -> None:
    from tuner.terminal import Progress

    try:
        with Progress() as progress:
            for status in client.follow(name):
                progress.show(status)
    except KeyboardInterrupt:
        _conclude(client, client.stop(name), as_json)
        raise SystemExit(1) from None
    status = client.status(name)
    if status["state"] in ("failed", "interrupted"):
        if as_json:
            print_json(status)
        raise TunerError(status["error"] or f"job {name} was interrupted")
    _conclude(client, status, as_json)


def _conclude(client: "Client", status: dict[str, Any], as_json: bool) -> None:
    name, where = status["name"], f"--server {shlex.quote(client.url)}"
    first = [] if status["state"] == "finished" else [f"resume {name} {where}"]
    conclude(status, [*first, f"export {name} --out model {where}"], as_json)


def _jobs(client: "Client", as_json: bool) -> None:
    print_jobs(client.jobs(), as_json)


def _status(client: "Client", name: str, as_json: bool) -> None:
    print_status(client.status(name), as_json)


def _stop(client: "Client", name: str) -> None:
    click.echo(f"Job {name} is {client.stop(name)['state']}.")


def _delete(client: "Client", name: str) -> None:
    client.delete(name)
    click.echo(f"Deleted job {name}.")


def _export(
    client: "Client", name: str, out: str | None, trial: int | None, **local_only: Any
) -> None:
    from tuner.jobs.export import deliver

    if given := [option for option, value in local_only.items() if value]:
        raise InputError(f"--{given[0].replace('_', '-')} does not work with --server")
    if out is None:
        raise InputError("give --out DIR")

    def download(draft: Path) -> None:
        archive = draft.with_name(f"{draft.name}.zip")
        client.download_model(name, trial, archive)
        shutil.unpack_archive(archive, draft)

    click.echo(f"Exported to {deliver(out, download, trust_code=False)}")


COUNTERPARTS: dict[str, Callable[..., None]] = {
    "run": _run,
    "resume": _resume,
    "jobs": _jobs,
    "status": _status,
    "stop": _stop,
    "delete": _delete,
    "export": _export,
}
