"""How fast the service answers clients that poll a job's status while it trains.

    python benchmarks/polling.py [--clients 20] [--seconds 30] [--pause 0]

Starts a service on loopback, with the example data and all three models on every core. Exits
with status 1 if any request fails or the 95th percentile is 250 ms or more.
"""

import argparse
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from tuner.client.remote import Client
from tuner.system.processes import end_session

DATA = Path(__file__).parents[1] / "examples" / "data" / "nyc_weather.csv.gz"
OPTIONS = {"time": "time", "id": "airport", "target": "temp", "horizon": 24, "time_limit": "1h"}
TARGET_SECONDS = 0.25


@contextmanager
def listening(command: list[str], **options: Any) -> Iterator[str]:
    """The address of the server that a command starts, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [*command, f"--port={port}"], start_new_session=True, **options
    ) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/health")
                    break
                time.sleep(0.2)
            yield url
        finally:
            end_session(server.pid)


def service(token: str, workspace: str | Path) -> AbstractContextManager[str]:
    command = [sys.executable, "-m", "tuner", "serve", f"--workspace={workspace}"]
    return listening(command, env=os.environ | {"TUNER_TOKEN": token})


def poll(url: str, token: str, seconds: float, pause: float) -> tuple[list[float], int]:
    """Each request's seconds, and how many failed or did not show a running job."""
    latencies, errors = [], 0
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client:
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            try:
                errors += client.get(url).raise_for_status().json()["state"] != "running"
            except httpx.HTTPError:
                errors += 1
            latencies.append(time.perf_counter() - start)
            time.sleep(pause)
    return latencies, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0, help="between one client's requests")
    asked, token = parser.parse_args(), secrets.token_hex(16)

    with (
        tempfile.TemporaryDirectory() as home,
        service(token, home) as url,
        Client(url, token) as client,
    ):
        name = client.submit(client.upload(DATA), OPTIONS)["name"]
        next(s for s in client.follow(name) if any(t["fold_scores"] for t in s["trials"]))
        arguments = (f"{url}/jobs/{name}", token, asked.seconds, asked.pause)
        with ThreadPoolExecutor(asked.clients) as threads:
            polls = [threads.submit(poll, *arguments) for _ in range(asked.clients)]
        trials = len(client.status(name)["trials"])

    latencies = [seconds for done in polls for seconds in done.result()[0]]
    errors = sum(done.result()[1] for done in polls)
    cuts = statistics.quantiles(latencies, n=100)
    print(
        f"{asked.clients} clients, {asked.seconds:g} s, {os.cpu_count()} cores, {trials} trials: "
        f"{len(latencies):,} requests, {errors} errors; median {cuts[49] * 1000:.0f} ms, "
        f"p95 {cuts[94] * 1000:.0f} ms, slowest {max(latencies) * 1000:.0f} ms"
    )
    sys.exit(int(errors > 0 or cuts[94] >= TARGET_SECONDS))


if __name__ == "__main__":
    main()
