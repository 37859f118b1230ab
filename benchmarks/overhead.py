"""python benchmarks/overhead.py [SECONDS]: what a default job spends outside its search.

Each run has a new workspace. Times are from the start of the command. Run it on idle cores.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tuner.store.folder import Workspace

JOB = Path(__file__).parents[1] / "examples" / "weather.yaml"
RUNS = 3


def tuner(workspace: str, *arguments: object) -> tuple[float, float]:
    """When the command started and ended."""
    line = [sys.executable, "-m", "tuner", *map(str, arguments), "--workspace", workspace]
    started = time.time()
    subprocess.run(line, check=True, capture_output=True)
    return started, time.time()


def measure(limit: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as workspace:
        started, ended = tuner(workspace, "run", JOB, "--time-limit", limit, "--name", "job")
        state = Workspace(Path(workspace)).job("job").state()
        before, after = tuner(workspace, "export", "job", "--register", "model")
    assert state.result
    fits = [fit for t in (*state.baselines.values(), *state.trials.values()) for fit in t.results]
    first_fit = min(fit.time - fit.seconds for fit in fits) - started
    return {
        "first fit starts": first_fit,
        "from the saved model to the end": ended - state.result.time,
        "both": first_fit + ended - state.result.time,
        "past the limit": ended - started - limit,
        "registering a first version": after - before,
    }


if __name__ == "__main__":
    runs = [measure(float(sys.argv[1]) if sys.argv[1:] else 30) for _ in range(RUNS)]
    for name in runs[0]:
        seconds = [run[name] for run in runs]
        print(f"{name:<34}{median(seconds):6.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")
