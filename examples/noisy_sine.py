"""The recursive MLP on a noisy sine: one step ahead against the noise floor, then 4, 16 and 32.

python examples/noisy_sine.py [PLOT.png]
"""

import sys
import tempfile

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tuner

NOISE, TRAINING, HORIZON = 0.2, 600, 32
steps = np.arange(1, 1001)
signal = np.sin(0.01 * steps)
data = pd.DataFrame({"ds": steps, "y": signal + np.random.default_rng(0).normal(0, NOISE, 1000)})

with tempfile.TemporaryDirectory() as folder:
    job = tuner.tune(
        data[:TRAINING],
        horizon=HORIZON,
        models="mlp",
        metric="mse",
        space={"mlp": {"strategy": "recursive", "steps": 400, "width": {"min": 8, "max": 64}}},
        step=4,
        holdout=0,
        trials=30,
        workspace=folder,
    )
    best = job.leaderboard.query("model == 'mlp'").trial.iloc[0]
    model = tuner.load(job.export(f"{folder}/model", trial=int(best)))

origins = range(TRAINING - HORIZON, len(data))
forecasts = np.array([model.predict(data[:origin]).forecast for origin in origins])
truth = data.y.to_numpy()[TRAINING:]
floor = np.sqrt(np.mean((truth - signal[TRAINING:]) ** 2))

plt.figure(figsize=(10, 4)).gca().plot(steps, data.y, ".", color="0.8", label="data")
for ahead in (1, 4, 16, 32):
    forecast = forecasts[HORIZON - ahead + 1 :][: len(truth), ahead - 1]
    error = np.sqrt(np.mean((truth - forecast) ** 2))
    print(f"{ahead} ahead: RMSE {error:.4f}, {error / floor - 1:.1%} above the noise floor")
    plt.plot(steps[TRAINING:], forecast, label=f"{ahead} ahead")
plt.legend()
plt.savefig(sys.argv[1] if sys.argv[1:] else "noisy_sine.png")
