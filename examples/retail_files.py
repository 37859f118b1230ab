"""Writes the invented retail files of docs/guide.md into the current folder.

sales.csv has the history, promotions.csv the plan for the next four weeks, and sales-next.csv the
history as it stands once those weeks have passed, with a store that opened meanwhile.
"""

import numpy as np
import pandas as pd

STORES = {"Leeds": "North", "York": "North", "Bath": "South", "Poole": "South", "Hull": "North"}
ITEMS = {"bread": 40, "coffee": 6, "saffron": 0.3}  # units on a usual day
WEEK = np.array([0.8, 0.8, 0.9, 1.0, 1.2, 1.5, 0.8])
NEW_STORE, DAYS, AHEAD = "Hull", 504, 28


def simulate() -> pd.DataFrame:
    random, frames = np.random.default_rng(0), []
    days = pd.date_range("2024-01-01", periods=DAYS + AHEAD)
    # Good and bad spells, which all the stores of a region share.
    spells = {
        region: np.exp(np.convolve(random.normal(0, 0.03, len(days)), np.ones(14), "same"))
        for region in ("North", "South")
    }
    for store, region in STORES.items():
        for item, usual in ITEMS.items():
            promo = (random.random(len(days)) < 0.1).astype(int)
            rate = usual * random.uniform(0.6, 1.4) * WEEK[days.day_of_week] * spells[region]
            units = pd.Series(random.poisson(rate * (1 + 0.8 * promo)))
            # The present method: the mean of four weeks, worked out four weeks earlier.
            planner = units.rolling(28).mean().shift(AHEAD).round(1)
            columns = {"day": days, "store": store, "item": item, "region": region, "promo": promo}
            frames.append(pd.DataFrame(columns | {"units": units, "planner": planner}))
    everything = pd.concat(frames)
    return everything[(everything["store"] != NEW_STORE) | (everything["day"] >= days[DAYS])]


if __name__ == "__main__":
    sales = simulate()
    is_past = sales["day"] < sales["day"].min() + pd.Timedelta(days=DAYS)
    sales[is_past].to_csv("sales.csv", index=False)
    plan = sales[~is_past & (sales["store"] != NEW_STORE)]
    plan[["day", "store", "item", "promo"]].to_csv("promotions.csv", index=False)
    sales.to_csv("sales-next.csv", index=False)
