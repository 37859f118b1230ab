"""Watches or hinders the processes of a job, as these variables ask:

TUNER_PROBE_TRACE=FILE               log each process's start, writes, binds and heavy imports
TUNER_PROBE_KILL=ROLE:EVENT:PATTERN  kill -9 a process at the first matching audit event
TUNER_PROBE_HIDE=PACKAGE,...         workers lack these packages
TUNER_PROBE_DRIVER_LACKS=PACKAGE,... and the driver these
TUNER_PROBE_UNSHARED=FOLDER          workers cannot open anything in this folder
"""

import json
import os
import re
import signal
import sys
from pathlib import Path

ROLES = {"tuner.driver": "driver", "default_worker.py": "worker"}
ROLE = next((role for sign, role in ROLES.items() if sign in " ".join(sys.orig_argv)), "other")


def _writes(event, arguments):
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    return opens or event in ("os.mkdir", "sqlite3.connect")


def _trace(path):
    log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(kind, what):
        os.write(log, (json.dumps([os.getpid(), ROLE, kind, what]) + "\n").encode())

    def hook(event, arguments):
        if event == "import" and (heavy := re.fullmatch(r"(torch|jax)(\.\w+)?", arguments[0])):
            note("import", heavy[1])
        elif event == "socket.bind" and isinstance(arguments[1], tuple):
            note("bind", arguments[1][0])
        elif _writes(event, arguments) and not isinstance(arguments[0], int):
            path = Path(os.fsdecode(arguments[0])).absolute()
            if not path.is_dir():
                note("write", str(path))

    note("start", "")
    sys.addaudithook(hook)


def _kill(order):
    role, fatal, pattern = order.split(":", 2)

    def hook(event, arguments):
        if event == fatal and re.search(pattern, repr(arguments[:2])):
            os.kill(os.getpid(), signal.SIGKILL)

    if role == ROLE:
        sys.addaudithook(hook)


def _hide(packages, role="worker"):
    if role == ROLE:
        sys.modules.update(dict.fromkeys(packages.split(",")))


def _unshare(folder):
    def hook(event, arguments):
        if event in ("open", "sqlite3.connect") and str(arguments[0]).startswith(folder):
            raise FileNotFoundError(arguments[0])

    if ROLE == "worker":
        sys.addaudithook(hook)


def install():
    for name, probe in {
        "TRACE": _trace,
        "KILL": _kill,
        "HIDE": _hide,
        "DRIVER_LACKS": lambda packages: _hide(packages, "driver"),
        "UNSHARED": _unshare,
    }.items():
        if value := os.environ.get(f"TUNER_PROBE_{name}"):
            probe(value)
