import os

import pytest

from tuner.errors import TunerError
from tuner.server.offload import end_offloading, offload


def test_a_task_that_kills_its_process_fails_alone():
    try:
        with pytest.raises(TunerError, match="died"):
            offload(os._exit, 1)
        assert offload(os.getpid) != os.getpid()
        assert offload(os.getenv, "OMP_NUM_THREADS") == "1"
    finally:
        end_offloading()
