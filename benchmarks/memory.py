"""The workers' memory after 30 and after 300 trials of varied shapes, in a real job.

python -m benchmarks.memory
"""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import command, shop_sales
from tuner.errors import UnknownJobError
from tuner.store.folder import Workspace

SPACE = {
    "mlp": {"steps": 30, "lookback": {"min": 8, "max": 70}},
    "informer": {"steps": 6, "lookback": {"min": 8, "max": 50}, "width": {"min": 16, "max": 96}},
    "hierarchical": {"steps": 30, "history": [70, 84, 112]},
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shop_sales().to_csv(Path(scratch, "sales.csv"), index=False)
        job = {"data": "sales.csv", "id": "shop", "target": "sales", "horizon": 7, "trials": 305}
        Path(scratch, "job.yaml").write_text(json.dumps(job | {"space": SPACE, "name": "job"}))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command("run", "job.yaml"), cwd=scratch, **quiet) as process:
            for mark in (30, 300):
                trials = []
                while len(trials) < mark and process.poll() is None:
                    time.sleep(0.2)
                    with suppress(UnknownJobError):
                        state = Workspace(Path(scratch, "tuner-workspace")).job("job").state()
                        trials = [t for t in state.trials.values() if t.state != "running"]
                children = psutil.Process(process.pid).children(recursive=True)
                sizes = [c.memory_info().rss >> 20 for c in children if "Worker" in c.name()]
                print(f"after {len(trials)} trials: workers hold {sizes} MB")
