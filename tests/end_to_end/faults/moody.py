"""A NumPy-only family that notes each fit, waits at a gate, and misbehaves on request."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

import tuner


def _pass_gate(desk, params, cutoff):
    """The file `gate` holds how many fits may pass; later ones wait until it is raised."""
    fit = {"pid": os.getpid(), "node": os.getppid(), "params": params, "cutoff": cutoff}
    seen = ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "PJRT_NPROC", "OMP_NUM_THREADS")
    seen += ("MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_")
    fit |= {"code": tuner.__file__, "environment": {name: os.getenv(name) for name in seen}}
    with (desk / "fits").open("ab", buffering=0) as fits:
        fits.write(json.dumps(fit).encode() + b"\n")
        position = (desk / "fits").read_bytes()[: fits.tell()].count(b"\n")
    while position > float((desk / "gate").read_text() or 0):
        time.sleep(0.02)


def _misbehave(mood):
    if mood == "hang":
        while True:
            pass
    if mood == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if mood == "greedy":
        np.empty(2**60, np.uint8)  # beyond any address space, so nothing is really taken
    if mood == "hog":
        held = [np.ones(2**28, np.uint8) for _ in range(16)]  # 4 GiB, and never more
        time.sleep(60 * bool(held))


class Trainer:
    def __init__(self, params):
        self.params = params

    def advance(self, steps):
        _misbehave(self.params["mood"])
        time.sleep(self.params["pause"])
        return 1.0

    def weights(self):
        return {"unused": np.zeros(1)}

    state = weights


class Forecaster:
    """The mean of the same day in the last four weeks, plus a bias."""

    context = 35

    def __init__(self, params, setup):
        self.bias, self.setup = params["bias"], setup

    def predict(self, panel, rows, origins):
        days = origins[:, None] + np.arange(self.setup.horizon) % 7
        weeks = [panel.y[rows[:, None], days - 7 * back] for back in range(1, 5)]
        point = np.mean(weeks, axis=0) + self.bias
        return point[..., None] + 4 * (np.array([0.5, *self.setup.levels]) - 0.5)


def trainer(panel, params, setup, state=None):
    _pass_gate(Path(params["desk"]), params, panel.length)
    return Trainer(params)


def forecaster(weights, params, setup):
    return Forecaster(params, setup)
