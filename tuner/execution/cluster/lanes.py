"""How many workers of each kind a cluster gets, and what each is given.

A worker in the "cpu" lane has a core. Each card has a "torch" worker, which runs several fits at
once, and a "jax" worker, as far as the job's families use those libraries.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from tuner.system.machine import FITS_PER_GPU

BASELINE_WORKERS = 2  # enough when every searched family runs on GPUs
# oneDNN and torch each keep 1,024 compiled kernels, most of a gigabyte. One fit needs under 100.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "128"}


class Resources(NamedTuple):
    cpus: int
    gpus: int


def head_count(resources: Resources, wanted: Collection[str], most: int | None) -> dict[str, int]:
    """Workers by lane. `wanted` are the lanes of the searched families."""
    cpus, gpus = resources
    cards = {lane: min(gpus, most or gpus) for lane in sorted(wanted) if gpus and lane != "cpu"}
    cores = max(cpus - sum(cards.values()), min(cpus, 1))  # a core feeds each card's worker
    if cards and "cpu" not in wanted:
        cores = min(cores, BASELINE_WORKERS)
    return {"cpu": min(cores, most or cores)} | cards


def slots_of(lane: str) -> int:
    return FITS_PER_GPU if lane == "torch" else 1


def options_of(lane: str, threads: int) -> dict[str, Any]:
    if lane == "cpu":
        return {"num_cpus": threads}
    share = 0.25 if lane == "jax" else 0.75  # torch's larger part keeps two of them off one card
    return {"num_cpus": 0, "num_gpus": share, "max_concurrency": slots_of(lane)}


def environment_of(lane: str, threads: int) -> dict[str, str]:
    counts = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), str(threads))
    if lane == "cpu":
        no_gpu = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
        return counts | no_gpu | KERNEL_CACHES
    return counts | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
