"""What this machine has, found without importing Ray, torch or jax."""

import os
import shutil
import subprocess
from importlib.metadata import version

from tuner.errors import InputError
from tuner.spec import Placement

FITS_PER_GPU = 8


def cpu_count() -> int:
    callers_own = "KMP_INIT_AT_FORK" in os.environ  # importing joblib sets it
    import joblib  # it respects container quotas and affinity

    if not callers_own:
        os.environ.pop("KMP_INIT_AT_FORK", None)
    return int(joblib.cpu_count())


def gpu_count() -> int:
    """The NVIDIA cards that this process may use and the installed torch can."""
    if not shutil.which("nvidia-smi") or version("torch").endswith("+cpu"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    count = sum(line.startswith("GPU ") for line in listed.stdout.splitlines())
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        count = min(count, sum(part.strip() not in ("", "-1") for part in visible.split(",")))
    return count


def capacity(placement: Placement, cpus: int, gpus: int, owner: str) -> int:
    """How many fits will run at once. Raises InputError if more is asked for than exists."""
    if placement.device == "cuda" and not gpus:
        raise InputError(f"device is cuda, but {owner} has no usable GPU")
    most = gpus * FITS_PER_GPU if gpus and placement.device != "cpu" else cpus
    if (placement.workers or 1) > most:
        raise InputError(
            f"workers is {placement.workers or 1}, but {owner} has room for {most} "
            f"({cpus} CPU cores, {gpus} GPUs)"
        )
    return placement.workers or most


def describe_resources(placement: Placement) -> str:
    if placement.ray_address:
        return f"the Ray cluster at {placement.ray_address}, checked when the job starts"
    cpus, gpus = cpu_count(), gpu_count() if placement.device != "cpu" else 0
    fits = capacity(placement, cpus, gpus, "this machine")
    return f"{fits} fit(s) at once on " + (f"{gpus} GPU(s)" if gpus else f"{cpus} CPU core(s)")
