"""A search that starts from last month's job, in a third of the time, beside a cold one.

python -m benchmarks.retune HOURLY.csv [SECONDS]
"""

import sys
import tempfile

import pandas as pd

import tuner

if __name__ == "__main__":
    data = pd.read_csv(sys.argv[1])
    time = data.columns[0]
    seconds = float(sys.argv[2]) if sys.argv[2:] else 90
    old = data[pd.to_datetime(data[time]) <= pd.Timestamp(data[time].max()) - pd.Timedelta(days=30)]
    with tempfile.TemporaryDirectory() as workspace:
        shared = {"horizon": 24, "workspace": workspace, "progress": False}
        earlier = tuner.tune(old, time_limit=seconds, seed=1, **shared)
        jobs = {
            "cold": tuner.tune(data, time_limit=seconds, **shared),
            "warm": tuner.tune(data, time_limit=seconds / 3, from_job=earlier, **shared),
        }
        for name, job in jobs.items():
            found = job.status
            scores = f"folds {found['best']['score']:.4f}, holdout {found['holdout']['score']:.4f}"
            print(f"{name}: {found['elapsed']:.0f} s, {scores}")
