"""Made-up sales to try the service on, under the upload id `example`."""

import numpy as np
import pandas as pd

SHOPS = {"Harbour": 140, "Old Town": 90, "Station": 60}
WEEK = np.array([0.85, 0.8, 0.9, 1.0, 1.25, 1.5, 0.7])


def example_csv() -> bytes:
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", "2025-06-30")
    pattern = WEEK[days.day_of_week] * np.linspace(1, 1.2, len(days))
    shops = [
        pd.DataFrame({"shop": shop, "day": days, "sales": rng.poisson(level * pattern)})
        for shop, level in SHOPS.items()
    ]
    return pd.concat(shops).to_csv(index=False).encode()
