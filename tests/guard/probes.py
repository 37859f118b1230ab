"""Watches or hinders the processes of a job, as these variables ask:

TUNER_PROBE_TRACE=FILE               log each process's start, writes, binds and heavy imports
TUNER_PROBE_KILL=ROLE:EVENT:PATTERN  kill -9 a process at the first matching audit event
TUNER_PROBE_HIDE=PACKAGE,...         workers lack these packages
TUNER_PROBE_UNSHARED=FOLDER          workers cannot open anything in this folder
"""

import json
import os
import re
import signal
import sys

ROLES = {"tuner.driver": "driver", "default_worker.py": "worker"}
ROLE = next((role for sign, role in ROLES.items() if sign in " ".join(sys.orig_argv)), "other")


def _trace(path):
    log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(kind, what):
        os.write(log, (json.dumps([os.getpid(), ROLE, kind, what]) + "\n").encode())

    def hook(event, arguments):
        if event == "import" and arguments[0].partition(".")[0] in ("torch", "jax"):
            if arguments[0].count(".") <= 1:
                note("import", arguments[0].partition(".")[0])
        elif event == "socket.bind" and isinstance(arguments[1], tuple):
            note("bind", arguments[1][0])
        elif event in ("os.mkdir", "sqlite3.connect") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            if not isinstance(arguments[0], int) and not os.path.isdir(arguments[0]):  # noqa: PTH112
                note("write", os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100

    note("start", "")
    sys.addaudithook(hook)


def _kill(order):
    role, fatal, pattern = order.split(":", 2)

    def hook(event, arguments):
        if event == fatal and re.search(pattern, repr(arguments[:2])):
            os.kill(os.getpid(), signal.SIGKILL)

    if role == ROLE:
        sys.addaudithook(hook)


def _hide(packages):
    if ROLE == "worker":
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
        "UNSHARED": _unshare,
    }.items():
        if value := os.environ.get(f"TUNER_PROBE_{name}"):
            probe(value)
