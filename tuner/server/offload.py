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
TASKS_PER_POOL = 100  # a process keeps the memory of its largest table

Result = TypeVar("Result")


class Offload:
    def __init__(self) -> None:
        self._pool, self._tasks, self._lock = _new_pool(), 0, threading.Lock()

    def run(self, task: Callable[..., Result], *arguments: Any) -> Result:
        # A pool also breaks when a process dies idle, or on another request's task.
        for _ in range(2):
            try:
                with self._lock:
                    # max_tasks_per_child would do this, but it can leave tasks waiting for ever.
                    if self._tasks >= TASKS_PER_POOL:
                        self._renew()
                    pool, self._tasks = self._pool, self._tasks + 1
                    outcome = pool.submit(task, *arguments)
                return outcome.result()
            except BrokenExecutor:
                with self._lock:
                    if self._pool is pool:
                        self._renew()
        raise TunerError("the process that served this request died, probably out of memory")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _renew(self) -> None:
        self._pool.shutdown(wait=False)
        self._pool, self._tasks = _new_pool(), 0


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn"), _begin)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service to handle
    # The cards and cores are for jobs, and torch's threads spin while they wait for a busy core.
    os.environ.update(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1")
    threading.Thread(target=_leave_with_service, daemon=True).start()


def _leave_with_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(1)
