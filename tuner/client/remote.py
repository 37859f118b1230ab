"""A client of the HTTP service. It raises the errors that the same work raises locally."""

import io
import json
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlsplit

import httpx

from tuner.errors import ConflictError, InputError, TunerError, UnknownJobError
from tuner.planning.plan import Plan
from tuner.system.credentials import without_password
from tuner.views.status import JobStatus
from tuner.views.summary import ACTIVE

if TYPE_CHECKING:
    import pandas as pd

    from tuner.analysis.comparing import Comparison
    from tuner.analysis.explaining import Explanation

JSON = {"Content-Type": "application/json"}
LOOPBACK = ("127.0.0.1", "::1", "localhost")
RECONNECT_SECONDS = 120  # enough for the service to restart
# Reading a large table or fitting a model takes as long as it takes; a stream is never silent.
TIMEOUT = httpx.Timeout(60, connect=10, read=None)
STREAM_TIMEOUT = httpx.Timeout(60, connect=10)


class UnreachableError(TunerError):
    """The service did not answer, or a proxy answered for it."""


ERRORS = {
    404: UnknownJobError,
    409: ConflictError,
    **dict.fromkeys((401, 413, 422), InputError),
    **dict.fromkeys((502, 503, 504), UnreachableError),
}


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = without_password(url)
        # The service words its errors for a command line if it hears from one.
        headers = {b"Authorization": f"Bearer {token}".encode(), b"User-Agent": b"tuner/cli"}
        # Or HTTP_PROXY would send a local service's token and data to another machine.
        direct = httpx.HTTPTransport() if urlsplit(url).hostname in LOOPBACK else None
        self._http = httpx.Client(
            base_url=self.url, headers=headers, timeout=TIMEOUT, transport=direct
        )

    def upload(self, path: Path) -> str:
        if path.is_dir():
            return self._upload_folder(path)
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with path.open("rb") as file:
            return self._json("POST", "/datasets", files={"file": (path.name, file)})["id"]

    def _upload_folder(self, path: Path) -> str:
        import pyarrow.parquet as pq

        from tuner.data.formats.files import read_folder

        with tempfile.TemporaryDirectory() as scratch:
            pq.write_table(read_folder(path), packed := Path(scratch, "data.parquet"))
            return self.upload(packed)

    def check(self, dataset: str, options: dict[str, Any]) -> dict[str, Any]:
        return self._json("POST", "/check", content=_job_request(dataset, options), headers=JSON)

    def submit(self, dataset: str, options: dict[str, Any]) -> JobStatus:
        """Retried if the answer is lost, under a key that makes sure of a single job."""
        body, headers = _job_request(dataset, options), JSON | {"Idempotency-Key": uuid.uuid4().hex}
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                return self._json("POST", "/jobs", content=body, headers=headers)
            except UnreachableError as error:
                _pause_or_raise(error, deadline)

    def jobs(self) -> list[JobStatus]:
        found: dict[str, JobStatus] = {}  # by name: a new job shifts the pages
        offset, more = 0, True
        while more:
            with self._open("GET", "/jobs", params={"offset": offset}) as response:
                page, more = json.loads(response.read()), "next" in response.links
            found |= {job["name"]: job for job in page}
            offset += len(page)
        return list(found.values())

    def status(self, name: str) -> JobStatus:
        return self._json("GET", _job(name))

    def plan(self, name: str) -> Plan:
        return Plan.model_validate(self._json("GET", f"{_job(name)}/plan"))

    def stop(self, name: str) -> JobStatus:
        return self._json("POST", f"{_job(name)}/stop")

    def resume(self, name: str, budget: dict[str, Any]) -> JobStatus:
        return self._json("POST", f"{_job(name)}/resume", json=budget)

    def delete(self, name: str) -> None:
        with self._open("DELETE", _job(name)):
            pass

    def report(self, name: str) -> bytes:
        with self._open("GET", f"{_job(name)}/report") as response:
            return response.read()

    def backtest(self, name: str, trial: int | None) -> "pd.DataFrame":
        import pandas as pd

        query = {"format": "parquet"} | ({} if trial is None else {"trial": str(trial)})
        with self._open("GET", f"{_job(name)}/backtest", params=query) as response:
            return pd.read_parquet(io.BytesIO(response.read()))

    def compare(self, name: str, other: str) -> "Comparison":
        return self._json("GET", f"{_job(name)}/compare/{_segment(other)}")

    def explain(self, name: str, time_limit: str | None) -> "Explanation":
        return self._json("POST", f"{_job(name)}/explain", json={"time_limit": time_limit})

    def register(self, name: str, model: str, trial: int | None, force: bool) -> dict[str, Any]:
        wanted = {"model": model, "trial": trial, "force": force}
        return self._json("POST", f"{_job(name)}/register", json=wanted)

    def download_model(self, name: str, trial: int | None, archive: Path) -> None:
        query = {} if trial is None else {"trial": trial}
        path = f"{_job(name)}/model"
        with self._open("GET", path, params=query) as response, archive.open("wb") as file:
            file.writelines(response.iter_bytes())

    def follow(self, name: str) -> Iterator[JobStatus]:
        """The job's status at each change until it ends, through restarts of the service."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                for status in self._events(name):
                    yield status
                    if status["state"] not in ACTIVE:
                        return
                    deadline = time.monotonic() + RECONNECT_SECONDS
                raise UnreachableError(f"the service at {self.url} ended the stream of events")
            except UnreachableError as error:
                _pause_or_raise(error, deadline)

    def _events(self, name: str) -> Iterator[JobStatus]:
        trials: dict[int, dict[str, Any]] = {}
        with self._open("GET", f"{_job(name)}/events", timeout=STREAM_TIMEOUT) as response:
            for line in response.iter_lines():
                if line.startswith("data: "):
                    status = json.loads(line.removeprefix("data: "))
                    trials |= {trial["number"]: trial for trial in status["trials"]}
                    yield status | {"trials": list(trials.values())}

    def _json(self, method: str, path: str, **request: Any) -> Any:
        with self._open(method, path, **request) as response:
            try:
                return json.loads(response.read())
            except ValueError:
                raise InputError(f"{self.url} is not a tuner service") from None

    @contextmanager
    def _open(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **request) as response:
                if not response.is_success:
                    raise self._error(response)
                yield response
        except httpx.TransportError as error:
            raise UnreachableError(f"no answer from the service at {self.url}: {error}") from None

    def _error(self, response: httpx.Response) -> Exception:
        code = response.status_code
        try:
            message = json.loads(response.read())["detail"]
        except (ValueError, LookupError, TypeError):
            message = f"{self.url} answered {code} {response.reason_phrase}"
        if code == 401:
            message = f"{self.url} refused the token; set TUNER_TOKEN to the service's"
        return ERRORS.get(code, TunerError)(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()


def _job_request(dataset: str, options: dict[str, Any]) -> str:
    return json.dumps(options | {"dataset": dataset}, default=str)  # YAML has dates


def _job(name: str) -> str:
    return f"/jobs/{_segment(name)}"


def _segment(name: str) -> str:
    if not name.strip("."):  # a URL would resolve it to another route
        raise UnknownJobError(f"there is no job named {name!r}")
    return quote(name, safe="")


def _pause_or_raise(error: UnreachableError, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise error
    time.sleep(0.5)
