"""Lets versions contest a model's alias one at a time, from any workspace or machine.

MLflow has no lock, but it numbers versions in order. So a version is created as pending, and
waits until no earlier one is. Its process keeps changing the tag, which tells it from a dead one.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

TAG, PENDING = "contest", "pending"
BEAT_SECONDS = 2.0
POLL_SECONDS = 0.5
SILENCE_SECONDS = 30.0  # by the waiter's own clock, since machines' clocks differ


@contextmanager
def turn(client: MlflowClient, name: str, version: int) -> Iterator[None]:
    """For a version that was created as pending. The caller sets its tag afterwards."""
    done = threading.Event()

    def beat() -> None:
        for beats in count(1):
            if done.wait(BEAT_SECONDS):
                return
            with suppress(MlflowException):
                client.set_model_version_tag(name, str(version), TAG, f"{PENDING} {beats}")

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        _await_earlier(client, name, version)
        yield
    finally:
        done.set()
        heart.join()


def _await_earlier(client: MlflowClient, name: str, version: int) -> None:
    query = f"name = '{name}' AND tags.{TAG} LIKE '{PENDING}%'"
    first_seen: dict[tuple[str, str], float] = {}
    while earlier := [v for v in client.search_model_versions(query) if int(v.version) < version]:
        for other in earlier:
            since = first_seen.setdefault((other.version, other.tags[TAG]), time.monotonic())
            if time.monotonic() > since + SILENCE_SECONDS:
                client.set_model_version_tag(name, other.version, TAG, "abandoned")
        time.sleep(POLL_SECONDS)
