"""What each command does when --server points it at a service."""

import functools
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from tuner.cli.manage import print_deleted, print_jobs, print_status, print_stopped
from tuner.cli.options import given_options
from tuner.cli.output import print_json, show, show_table
from tuner.cli.results import present
from tuner.cli.shipping import ship
from tuner.cli.tuning import announce, conclude
from tuner.errors import InputError, TunerError
from tuner.jobs.options import with_space_read
from tuner.server.settings import given_token, stored_token
from tuner.store.folder import Workspace
from tuner.views.findings import describe_comparison, describe_explanation
from tuner.views.status import JobStatus
from tuner.views.terminal import describe_check

if TYPE_CHECKING:
    from tuner.client.remote import Client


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
    from tuner.client.remote import LOOPBACK, Client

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


def _request(client: "Client", data: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The uploaded data's id, and the job's options."""
    data, options = given_options(data, options)
    options.pop("workspace", None)
    options = with_space_read(options)
    return client.upload(Path(data).expanduser()), options


def _check(client: "Client", data: str, ranges: bool, as_json: bool, **options: Any) -> None:
    found = client.check(*_request(client, data, options))
    show(found, describe_check(found, ranges=ranges), as_json)


def _run(client: "Client", data: str, as_json: bool, **options: Any) -> None:
    name = client.submit(*_request(client, data, options))["name"]
    announce(client.plan(name), name, as_json)
    _follow(client, name, as_json)


def _resume(client: "Client", name: str, as_json: bool, **budget: Any) -> None:
    client.resume(name, budget)
    _follow(client, name, as_json)


def _follow(client: "Client", name: str, as_json: bool) -> None:
    from tuner.views.progress import Progress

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


def _conclude(client: "Client", status: JobStatus, as_json: bool) -> None:
    where = f" --server {shlex.quote(client.url)}"
    conclude(status, client.plan(status["name"]), where, as_json, has_ui=False)


def _jobs(client: "Client", as_json: bool) -> None:
    print_jobs(client.jobs(), as_json)


def _status(client: "Client", name: str, as_json: bool) -> None:
    print_status(client.status(name), as_json)


def _stop(client: "Client", name: str, as_json: bool) -> None:
    print_stopped(client.stop(name), as_json)


def _delete(client: "Client", name: str, as_json: bool) -> None:
    client.delete(name)
    print_deleted(name, as_json)


def _backtest(
    client: "Client", name: str, trial: int | None, out: str | None, as_json: bool
) -> None:
    show_table(client.backtest(name, trial), out, as_json)


def _compare(client: "Client", name: str, other: str, as_json: bool) -> None:
    found = client.compare(name, other)
    show(found, describe_comparison(found), as_json)


def _explain(client: "Client", name: str, time_limit: str | None, as_json: bool) -> None:
    found = client.explain(name, time_limit)
    show(found, describe_explanation(found), as_json)


def _report(client: "Client", name: str, out: str | None, as_json: bool) -> None:
    page = client.report(name)
    # Without --out the file outlives the command, since a browser opens it later.
    with tempfile.NamedTemporaryFile(prefix="tuner-", suffix=".html", delete=bool(out)) as file:
        Path(file.name).write_bytes(page)
        present(Path(file.name), out, as_json)


def _export(
    client: "Client",
    name: str,
    out: str | None,
    trial: int | None,
    register: str | None,
    force: bool,
    tracking_uri: str | None,
    as_json: bool,
) -> None:
    from tuner.jobs.export import deliver
    from tuner.jobs.register import Registration

    if tracking_uri:
        raise InputError("--tracking-uri does not work with --server, which has its own")

    def download(draft: Path) -> None:
        archive = draft.with_name(f"{draft.name}.zip")
        client.download_model(name, trial, archive)
        shutil.unpack_archive(archive, draft)

    ship(
        out,
        register,
        force,
        as_json,
        lambda out: deliver(out, download, trust_code=False),
        lambda model: Registration(**client.register(name, model, trial, force)),
    )


COUNTERPARTS: dict[str, Callable[..., None]] = {
    "check": _check,
    "run": _run,
    "resume": _resume,
    "jobs": _jobs,
    "status": _status,
    "stop": _stop,
    "delete": _delete,
    "backtest": _backtest,
    "compare": _compare,
    "explain": _explain,
    "report": _report,
    "export": _export,
}
