"""What the driver costs per trial, with training replaced by a function that returns at once.

python -m benchmarks.driver
"""

import tempfile
import time
from pathlib import Path

from tests.simulator import simulate
from tests.support import shop_sales
from tuner.jobs.submit import prepare, resolve


def instant(piece):
    return 1 + abs(piece.params.get("dropout", 1) - 0.2) + piece.trial * 37 % 100 / 1000, 1


if __name__ == "__main__":
    for trials in (100, 2000):
        options = {"horizon": 7, "id": "shop", "target": "sales", "models": "mlp", "trials": trials}
        plan = prepare(shop_sales(), resolve(options))[1]
        with tempfile.TemporaryDirectory() as scratch:
            started = time.process_time()
            simulate(plan, instant, slots=8, path=Path(scratch, "record.sqlite"))
            seconds = (time.process_time() - started) / trials
        print(f"{trials} trials: {1000 * seconds:.1f} ms each, at most {1 / seconds:.0f} a second")
