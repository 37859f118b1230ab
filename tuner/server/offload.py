"""Runs slow work in spare processes, where it can neither stall the service nor crash it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from tuner.errors import TunerError

PROCESSES = 2
TASKS_PER_PROCESS = 50  # JAX never gives back all that it takes

Result = TypeVar("Result")


class Offload:
    def __init__(self) -> None:
        self._pool, self._lock = _new_pool(), threading.Lock()

    def run(self, task: Callable[..., Result], *arguments: Any) -> Result:
        # A pool also breaks when a process dies idle, or on another request's task.
        for _ in range(2):
            pool = self._pool
            try:
                return pool.submit(task, *arguments).result()
            except BrokenExecutor:
                with self._lock:
                    self._pool = _new_pool() if self._pool is pool else self._pool
        raise TunerError("the process that served this request died, probably out of memory")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _new_pool() -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(PROCESSES, context, _begin, max_tasks_per_child=TASKS_PER_PROCESS)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service to handle
    os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu")  # the cards are for jobs
    threading.Thread(target=_leave_with_service, daemon=True).start()


def _leave_with_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(1)
