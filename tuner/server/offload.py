"""Runs slow work in spare processes, where it can neither stall the service nor crash it."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from typing import Any, TypeVar

from joblib.externals.loky import get_reusable_executor

from tuner.errors import TunerError

PROCESSES = 2
IDLE_SECONDS = 900  # until a process ends, and frees its models and the memory of its tables
# The cards and cores are for jobs, and torch's threads spin while they wait for a busy core.
ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}

Result = TypeVar("Result")


def offload(task: Callable[..., Result], *arguments: Any) -> Result:
    # A pool also breaks on another request's task.
    for _ in range(2):
        with suppress(BrokenExecutor):
            return _pool().submit(task, *arguments).result()
    raise TunerError("the process that served this request died, probably out of memory")


def end_offloading() -> None:
    _pool().shutdown(kill_workers=True)  # type: ignore[call-arg]


def _pool() -> Executor:
    return get_reusable_executor(
        PROCESSES,
        timeout=IDLE_SECONDS,
        initializer=_begin,
        initargs=(os.getpid(),),
        env=ENVIRONMENT,
    )


def _begin(service: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service to handle
    threading.Thread(target=_leave_with, args=[service], daemon=True).start()


def _leave_with(service: int) -> None:
    while os.getppid() == service:
        time.sleep(1)
    os._exit(1)
