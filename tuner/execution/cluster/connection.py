"""Starts embedded Ray, private and silent, or joins the one cluster that the job names."""

import json
import logging
import os
import secrets
import site
import socket
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from tuner.errors import InputError

# Ray reads these when it is imported.
COMMON = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
}
EMBEDDED = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the only switch that keeps every port on loopback
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    # Or a process that is ready a moment before its neighbour waits a whole second to ask again.
    "RAY_raylet_client_connect_timeout_milliseconds": "20",
    "RAY_raylet_client_num_connect_attempts": "500",
}
# A worker reads these before any of our code runs.
WORKERS = {
    "OPENBLAS_NUM_THREADS": "1",
    # Or glibc gives back each training step's large temporaries, and pays page faults for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set for the commands that Ray Jobs runs
# Each of these would tie embedded Ray to another cluster.
NOT_INHERITED = (
    "RAY_ADDRESS",
    "RAY_AUTH_TOKEN_PATH",
    "RAY_REDIS_ADDRESS",
    "RAY_API_SERVER_ADDRESS",
    "RAY_RUNTIME_ENV_HOOK",
    JOB_CONFIG,
)
# The releases on which embedded Ray is known to need its token, stay on loopback and ask no cloud.
GUARDED = ((2, 52), (2, 61))
REACH_SECONDS = 3
REGISTER_SECONDS = 10
HEAD_SECONDS = 10  # of silence, after which a head counts as lost
PASSED_ON = ("TUNER_CHRONOS_PRECISION",)  # to the workers of a cluster


def connect(
    address: str | None, scratch: Path, meanwhile: Callable[[], object] = lambda: None
) -> None:
    """Call once, on the main thread of a process of its own, before anything imports Ray.

    `meanwhile` fills the time that embedded Ray's daemons take to start.
    """
    os.environ.update(COMMON)
    if address:
        _join(address)
    else:
        _start_embedded(scratch, meanwhile)


def _start_embedded(scratch: Path, meanwhile: Callable[[], object]) -> None:
    for name in NOT_INHERITED:
        os.environ.pop(name, None)
    os.environ.update(WORKERS)
    os.environ.update(EMBEDDED, RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_TMPDIR=str(scratch))
    import ray
    from ray._private.node import Node

    release = tuple(map(int, ray.__version__.split(".")[:2]))
    if not (GUARDED[0] <= release <= GUARDED[1] and hasattr(Node, "start_api_server")):
        oldest, newest = (".".join(map(str, bound)) for bound in GUARDED)
        raise InputError(
            f"Ray {ray.__version__} is not started, as it might call other hosts or take their "
            f"calls. Install Ray {oldest} to {newest}, or join a cluster with ray_address"
        )
    start_daemons = Node.start_ray_processes

    def start_and_wait(node: Node) -> None:
        start_daemons(node)
        meanwhile()
        # Ray itself would look only once a second.
        deadline = time.monotonic() + REGISTER_SECONDS
        while not node.get_gcs_client().get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)

    # Ray's API server asks three clouds' metadata addresses where it is running, even with the
    # dashboard and usage reports off. It is not started, and the file that would make it skip
    # the question is there as well, in a private home that also catches the workers' caches.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    home = {"HOME": str(scratch), "PYTHONUSERBASE": site.getuserbase()}
    with (
        mock.patch.dict(os.environ, home),
        mock.patch.object(Node, "start_ray_processes", start_and_wait),
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(Node, "start_monitor"),  # the autoscaler's, and the log forwarder: idle
        mock.patch.object(Node, "start_log_monitor"),  # here, but a second each to start
    ):
        ray.init(
            address="local",
            resources={"TPU": 0},  # on finding one, Ray would ask Google's metadata address
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=str(scratch),
        )


def _join(address: str) -> None:
    if address != "auto":
        host, _, port = address.rpartition(":")
        if not port.isdigit() or "/" in host or int(port) > 65535:
            raise InputError(f"ray_address is {address!r}, but must be HOST:PORT or auto")
        if silence := _knock(address):  # Ray itself would keep trying for minutes
            raise InputError(f"no Ray cluster answers at {address}: {silence}")
    os.environ.setdefault("RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL", "minor")
    import ray

    import tuner

    # Under Ray Jobs, these are added to the submission's runtime environment.
    submitted = json.loads(os.environ.get(JOB_CONFIG, "{}")).get("runtime_env") or {}
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
    shipped = {
        "py_modules": [*tuner.__path__, *submitted.get("py_modules", ())],
        "env_vars": WORKERS | {name: os.environ[name] for name in PASSED_ON if name in os.environ},
    }
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, runtime_env=shipped)
    except Exception as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None


def await_lost_head() -> str:
    """Blocks while the joined cluster's head answers. Returns its address."""
    import ray

    address, answered = str(ray.get_runtime_context().gcs_address), time.monotonic()
    while time.monotonic() < answered + HEAD_SECONDS:
        time.sleep(1)
        if not _knock(address):
            answered = time.monotonic()
    return address


def _knock(address: str) -> OSError | None:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), REACH_SECONDS).close()
    except OSError as error:
        return error
    return None
