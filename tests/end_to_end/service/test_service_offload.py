import os

import pytest

from tuner.errors import TunerError
from tuner.server.offload import TASKS_PER_POOL, Offload


def test_a_task_that_kills_its_process_fails_alone_and_processes_are_renewed():
    offload = Offload()
    try:
        with pytest.raises(TunerError, match="died"):
            offload.run(os._exit, 1)
        processes = [offload.run(os.getpid) for _ in range(TASKS_PER_POOL + 1)]
        assert offload.run(os.getenv, "OMP_NUM_THREADS") == "1"
    finally:
        offload.close()
    assert processes[-1] not in (os.getpid(), *processes[:-1])
