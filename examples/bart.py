"""Two weeks of hourly trips between every pair of BART stations, from 90 days of history.

This example is untested, as NumPyro's loader downloads the data. NumPyro's tutorial reports a
CRPS of 0.2744 on log1p counts over the same two weeks, from samples rather than from deciles.
"""

import numpy as np
import pandas as pd
from numpyro.examples.datasets import load_bart_od

import tuner

HORIZON, HISTORY = 14 * 24, 90 * 24
bart = load_bart_od()
counts, stations = np.asarray(bart["counts"]), list(bart["stations"])
hours = pd.date_range(np.ravel(bart["start_date"])[0], periods=len(counts), freq="h")
kept = slice(-HISTORY - HORIZON, None)
index = pd.MultiIndex.from_product([hours[kept], stations, stations], names=["hour", "from", "to"])
trips = pd.DataFrame({"y": np.log1p(counts[kept]).ravel()}, index).reset_index()
is_future = trips.hour >= hours[-HORIZON]

job = tuner.tune(
    trips[~is_future],
    horizon=HORIZON,
    time="hour",
    id=["from", "to"],
    season=168,
    models="hierarchical",
    metric="crps",
    folds=1,
    holdout=0,
    time_limit="10m",
)
scored = trips[is_future].merge(tuner.load(job.export("bart-model")).predict())
miss = scored.y.to_numpy()[:, None] - scored.loc[:, "q10":"q90"].to_numpy()
print(f"CRPS {2 * (miss * (np.arange(1, 10) / 10 - (miss < 0))).mean():.4f}")
