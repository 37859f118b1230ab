"""How often the quantiles of sums cover the truth, on holdouts that they did not learn from.

    python -m benchmarks.sums DATA_FOLDER [--workspace DIR]

Each job has the baselines and one small trial of the trees. The end of each file is cut off
if an accuracy task is scored there. A sum that equals its quantile counts as covered.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from tuner.data import Dataset, Ending
from tuner.driver.building import build_model
from tuner.evaluation.backtest import Backtest
from tuner.execution.worker import Outcome
from tuner.export.format import read_manifest
from tuner.store.folder import JobFolder, Workspace

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from inline import inline_job

LEVELS = (0.1, 0.9, 0.95)
BRIEF = {"models": "trees", "trials": 1, "space": {"trees": {"rounds": 40}}}
# File, time column, the last time that is used, and options.
JOBS = {
    "tourism": ("tourism.csv.gz", "Quarter", "2015-12", {"id": "Region,Purpose", "horizon": 4}),
    "jewelry": ("jewelry.csv.gz", "ds", -40, {"id": "item", "horizon": 8}),
    "chicago_l": ("chicago_l.csv.gz", "ds", -728, {"id": "station", "horizon": 28, "origins": 12}),
    "bike_zones": (
        "bike_zones.csv.gz",
        "ds",
        "2014-10-05",
        {"id": "origin,destination", "horizon": 24, "origins": 14},
    ),
    "m5": ("m5_sales_exog_small.csv", "ds", "2100", {"horizon": 14, "origins": 16}),
    "m5_medians": (
        "m5_sales_exog_small.csv",
        "ds",
        "2100",
        {"horizon": 14, "origins": 16, "metric": "mae"},
    ),
    "etth1": ("ETTh1.csv", "date", "2017-10-20", {"target": "*", "horizon": 24, "origins": 12}),
    "gafa": ("gafa_close.csv.gz", "ds", -400, {"id": "symbol", "horizon": 10, "origins": 20}),
}
MOST_STEPS = 2000


def job(name: str, data: Path, workspace: Workspace) -> JobFolder:
    if name in workspace.names():
        return workspace.job(name)
    file, time, end, options = JOBS[name]
    frame = pd.read_csv(data / file, parse_dates=[time])
    times = frame[time].drop_duplicates().sort_values()
    times = (times.iloc[:end] if isinstance(end, int) else times[times < end]).iloc[-MOST_STEPS:]
    frame = frame[frame[time].isin(times)]
    return inline_job(workspace.path, frame, name=name, time=time, **BRIEF, **options).folder


def sums(folder: JobFolder) -> Iterator[pd.DataFrame]:
    """Each kind of sum at each origin of the holdout, with its actual value."""
    dataset, (*folds, holdout) = Dataset.load(folder.data), Backtest.load(folder.backtest()).parts
    recipe, ids = read_manifest(folder.model()).recipe, list(dataset.ids)
    model = build_model(dataset, recipe, [Outcome("ok")], {}, Backtest(folds))
    truth, horizon = holdout.truth, recipe.setup.horizon
    levels = [[], *([name] for name in ids if len(ids) > 1)]
    kinds = [(ids, horizon // 2), (ids, horizon), *product(levels, (1, horizon))]
    for origin in np.unique(truth.origins):
        chosen = (truth.origins == origin) & truth.seen.all(axis=1)
        if not chosen.any():
            continue
        known = replace(dataset, panel=dataset.panel.between(0, origin), ending=Ending())
        known = known.only(truth.rows[chosen])
        outlook = model.outlook(known, holdout.forecast[chosen])
        actuals = known.frame(np.arange(chosen.sum()), outlook.starts, {"y": truth.y[chosen]})
        for by, over in kinds:
            found = outlook.sums(by, over, LEVELS)
            block = np.arange(len(actuals)) % horizon // over
            actual = actuals.groupby([*by, block])["y"].sum().to_numpy()
            level = "series" if by == ids else "groups" if by else "total"
            yield found.assign(actual=actual, level=level, over=over, by=",".join(by))


def coverage(found: pd.DataFrame) -> pd.Series:
    actual = found["actual"]
    shares = {
        "80% band": actual.between(found["q10"], found["q90"]).mean(),
        "below q95": (actual <= found["q95"]).mean(),
        "bias": found["forecast"].sum() / actual.sum() - 1,
    }
    return pd.Series({"sums": len(found), **{name: 100 * v for name, v in shares.items()}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workspace", help="Keeps the jobs, for another run.")
    arguments, tables = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in JOBS:
            folder = job(name, arguments.data, Workspace.at(arguments.workspace or scratch))
            tables[name] = pd.concat(sums(folder)).groupby(["level", "by", "over"]).apply(coverage)
    table = pd.concat(tables, names=["data"])
    for summary in (table, table.groupby("data").mean(), table.groupby("level").mean()):
        print(summary.round(1).to_string(), end="\n\n")
    print(table.groupby("data").mean().mean().round(1).to_string())


if __name__ == "__main__":
    main()
