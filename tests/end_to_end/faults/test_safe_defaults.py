"""One script tunes twice in a misleading environment, and each test examines one promise."""

import ipaddress
import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from rig import Rig, alive, ended, family_of
from support import SMALL_SPACE

SCRIPT = """
import json, logging, os, pickle, random, signal, sys
import numpy, pandas, tuner

def snapshot():
    return {
        "environment": dict(os.environ),
        "directory": os.getcwd(),
        "logging": repr((logging.root.level, logging.root.handlers, logging.root.manager.disable)),
        "random": hash(random.getstate()),
        "numpy": hash(pickle.dumps(numpy.random.get_state())),
        "signals": repr([signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]),
    }

before = snapshot()
states = [tuner.tune(**options).status["state"] for options in json.loads(sys.argv[1])]
loaded = [name for name in ("ray", "mlflow", "torch", "jax") if name in sys.modules]
print(json.dumps({"before": before, "after": snapshot(), "states": states, "loaded": loaded}))
"""

KNOCK = """
import sys
from ray._raylet import GcsClient
GcsClient(address=sys.argv[1]).internal_kv_get(b"key", None)
"""


def listening(processes):
    found = []
    for process in alive(processes):
        for link in process.net_connections():
            if link.status == psutil.CONN_LISTEN or link.type == socket.SOCK_DGRAM:
                found.append((process.name(), link.laddr.ip, link.laddr.port))
    return found


def is_loopback(host):
    address = ipaddress.ip_address({"localhost": "127.0.0.1", "": "0.0.0.0"}.get(host, host))
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def knock(port):
    """What a Ray client without the token is told."""
    line = [sys.executable, "-c", KNOCK, f"127.0.0.1:{port}"]
    environment = os.environ | {"RAY_AUTH_MODE": "disabled"}
    return subprocess.run(line, env=environment, capture_output=True, text=True, timeout=120).stderr


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("safe"))
    folders = {name: rig.root / name for name in ("home", "cwd", "a long temporary folder" * 4)}
    home, cwd, temp = folders.values()
    for folder in folders.values():
        folder.mkdir()
    script, trace, outbound = (rig.root / name for name in ("script.py", "trace", "outbound"))
    script.write_text(SCRIPT)
    outbound.touch()
    job = {"data": str(rig.data), "time": "day", "id": "shop", "target": "sales", "horizon": 7}
    job |= {"folds": 1, "device": "cpu", "workspace": str(rig.workspace.path), "progress": False}
    jobs = [
        job | {"models": str(rig.family), "space": rig.space(), "trials": 1, "workers": 1},
        job | {"models": "mlp,hierarchical", "space": SMALL_SPACE, "trials": 2},
    ]
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        address = f"127.0.0.1:{decoy.getsockname()[1]}"
        # The product must switch telemetry off by itself, and MLflow sends none from a test.
        hidden = ("RAY_", "MLFLOW_", "DO_NOT_TRACK", "PYTEST_", "CI", "XDG_")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(hidden)} | {
            "HOME": str(home),
            "TMPDIR": str(temp),
            "RAY_ADDRESS": address,
            "RAY_JOB_CONFIG_JSON_ENV_VAR": '{"runtime_env": {"working_dir": "gcs://gone.zip"}}',
            "MLFLOW_TRACKING_URI": f"http://{address}",
            "CUDA_VISIBLE_DEVICES": "0",
            "OMP_NUM_THREADS": "999",
            "PYTHONDONTWRITEBYTECODE": "1",
            "TUNER_PROBE_TRACE": str(trace),
            "TUNER_TEST_OUTBOUND": str(outbound),
        }
        rig.allow(0)
        line = [sys.executable, script, json.dumps(jobs)]
        caller = subprocess.Popen(line, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True)
        rig.started.append(caller)
        try:
            fit = rig.held(caller, 0)
            processes = family_of(caller.pid)
            found = SimpleNamespace(rig=rig, fit=fit, processes=processes, folders=folders)
            found.names = {process.pid: process.name() for process in alive(processes)}
            found.scratch = Path(processes[1].cwd())
            found.driver_environment = processes[1].environ()
            found.sockets = listening(processes)
            found.knock = knock(next(port for name, _, port in found.sockets if "gcs" in name))
            rig.allow("inf")
            found.printed = json.loads(ended(caller))
        finally:
            rig.close()
        found.decoy_was_called = bool(select.select([decoy], [], [], 0)[0])
    found.outbound = outbound.read_text()
    found.trace = [json.loads(line) for line in trace.read_text().splitlines()]
    found.survivors = alive(processes) + alive(
        psutil.Process(pid) for pid in {row[0] for row in found.trace} if psutil.pid_exists(pid)
    )
    return found


def test_a_script_without_a_main_guard_tunes_twice(seen):
    assert seen.printed["states"] == ["finished", "finished"]
    assert len(seen.rig.workspace.names()) == 2


@pytest.mark.parametrize(
    "what", ["environment", "random", "numpy", "logging", "signals", "directory"]
)
def test_the_caller_is_left_as_it_was(seen, what):
    assert seen.printed["after"][what] == seen.printed["before"][what]


def test_the_caller_imports_no_heavy_library(seen):
    assert seen.printed["loaded"] == []


def test_everything_listens_on_loopback_and_no_wildcard(seen):
    assert {"gcs_server", "raylet"} <= {name for name, _, _ in seen.sockets}
    assert [entry for entry in seen.sockets if not is_loopback(entry[1])] == []
    assert [row for row in seen.trace if row[2] == "bind" and not is_loopback(row[3])] == []


def test_embedded_ray_refuses_a_client_without_its_token(seen):
    assert "AuthenticationError" in seen.knock


def test_a_cluster_or_server_in_the_environment_is_not_contacted(seen):
    assert not seen.decoy_was_called


def test_nothing_calls_out(seen):
    guarded = {pid for pid, _, kind, _ in seen.trace if kind == "start"}
    unguarded = {name for pid, name in seen.names.items() if pid not in guarded}
    assert unguarded == {"gcs_server", "raylet"}  # which are not Python
    assert seen.outbound == ""
    assert seen.driver_environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_only_the_workspace_and_temporary_folders_are_written(seen):
    written = {what for _, _, kind, what in seen.trace if kind == "write"}
    assert any(path.endswith("record.sqlite") for path in written)
    temp = list(seen.folders.values())[-1]
    places = (seen.rig.workspace.path, seen.rig.desk, temp, "/tmp/tuner-", "/dev/")
    assert [path for path in written if not path.startswith(tuple(map(str, places)))] == []
    assert [file for folder in seen.folders.values() for file in folder.iterdir()] == []
    assert not seen.scratch.exists()


def test_no_process_outlives_the_command(seen):
    assert len(seen.processes) > 4
    assert seen.survivors == []


def test_only_workers_import_torch_and_jax(seen):
    imports = {(role, what) for _, role, kind, what in seen.trace if kind == "import"}
    assert imports == {("worker", "torch"), ("worker", "jax")}


def test_a_cpu_worker_sees_no_gpu_and_has_its_threads_set(seen):
    environment = seen.fit["environment"]
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["JAX_PLATFORMS"]) == ("", "cpu")
    counts = {
        int(environment[name]) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")
    }
    assert len(counts) == 1 and 1 <= counts.pop() <= os.cpu_count()
    assert environment["OPENBLAS_NUM_THREADS"] == "1"
    assert environment["MALLOC_TRIM_THRESHOLD_"]
