"""The Informer on ETTh1's oil temperature, with the published split of 8,640 / 2,880 / 2,880.

    python examples/informer_etth1.py ETTh1.csv [HORIZONS] [TRIALS]

Trials train on the first part and are chosen on the second. The best is refitted on both, as every
export is, and scored on each window of the third, in units standardised on the first.
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import tuner

TRAINING, VALIDATION, TEST = 8640, 2880, 2880
SEEN = TRAINING + VALIDATION

data = pd.read_csv(sys.argv[1], parse_dates=["date"], nrows=SEEN + TEST)[["date", "OT"]]
data["OT"] = (data.OT - data.OT[:TRAINING].mean()) / data.OT[:TRAINING].std()
horizons = map(int, (sys.argv[2] if sys.argv[2:] else "1,24,168,720").split(","))
trials = int(sys.argv[3]) if sys.argv[3:] else 8

for horizon in horizons:
    space = {
        "lookback": [24, 48, 96, 192, 336],
        "width": [16, 32],
        "heads": [1, 2],
        "layers": [1, 2],
        "batch_size": 32,
        "steps": 300,
    }
    with tempfile.TemporaryDirectory() as folder:
        job = tuner.tune(
            data[:SEEN],
            horizon=horizon,
            models="informer",
            metric="mae" if horizon == 1 else "mse",
            cutoffs=[data.date[TRAINING - 1]],
            step=1 if horizon == 1 else 7,
            holdout=0,
            space={"informer": space},
            trials=trials,
            workspace=folder,
            progress=False,
        )
        best = job.leaderboard.query("model == 'informer'").iloc[0]
        model = tuner.load(job.export(f"{folder}/model", trial=int(best.trial)))

    origins = np.arange(SEEN, SEEN + TEST - horizon + 1)
    forecast = model.forecast(model.read(data, None).panel, np.zeros_like(origins), origins)
    error = forecast[..., 0] - data.OT.to_numpy()[origins[:, None] + np.arange(horizon)]
    print(f"horizon {horizon}: MAE {abs(error).mean():.4f}, MSE {(error**2).mean():.4f}")
    print(f"  {best.params}", flush=True)
