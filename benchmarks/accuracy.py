"""Accuracy on the last windows of each task, which no system sees while it is fitted.

    python -m benchmarks.accuracy FOLDER [--systems tuner,chronos] [--seconds 120] [--only a,b]

FOLDER holds CSV files and `tasks.json`, which maps each task's name to the fields of `Task`.
A `peers.jsonl` there, with `task`, `mase` and `wql` on each line, adds peers recorded earlier.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

import tuner
from tuner.models.chronos.weights import WEIGHTS

DECILES = [n / 10 for n in range(1, 10)]
COLUMNS = [f"q{10 * n}" for n in range(1, 10)]
CHRONOS_CONTEXT = 2048
# From (history, the rows to forecast without their target) to those rows' deciles, in order.
Forecast = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]


class Task(BaseModel):
    file: str
    time: str
    ids: list[str]
    target: str
    known: list[str]
    horizon: int
    season: int
    windows: int
    end: str | None = None

    def table(self, folder: Path) -> pd.DataFrame:
        """In the columns number (of the series), ds and y, and then the ids and covariates."""
        read = pd.read_csv(folder / self.file, parse_dates=[self.time])
        series = read.groupby(self.ids).ngroup() if self.ids else 0
        table = pd.DataFrame({"number": series, "ds": read[self.time], "y": read[self.target]})
        table = table.join(read[[*self.ids, *self.known]])
        return table[table.ds <= (self.end or table.ds.max())].sort_values(["number", "ds"])


def ours(task: Task, training: pd.DataFrame, seconds: int) -> Forecast:
    with tempfile.TemporaryDirectory() as folder:
        job = tuner.tune(
            training, time="ds", target="y", id=task.ids, known=task.known, horizon=task.horizon,
            season=task.season, metric="mase", time_limit=seconds, workspace=folder, progress=False,
        )  # fmt: skip
        model = tuner.load(job.folder.model())

        def forecast(history: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
            found = model.predict(history, wanted if task.known else None)
            return wanted.merge(found, "left", [*task.ids, "ds"])[COLUMNS].to_numpy()

        return forecast


def chronos(task: Task, training: pd.DataFrame, seconds: int) -> Forecast:
    """Chronos-2 through its makers' library, with nothing fitted."""
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained(WEIGHTS.fetch(), device_map="cpu")

    def columns(rows: pd.DataFrame) -> dict[str, np.ndarray]:
        return {name: rows[name].to_numpy(np.float32) for name in task.known}

    def forecast(history: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
        pasts = history.groupby("number").tail(CHRONOS_CONTEXT).groupby("number")
        pairs = [(pasts.get_group(series), ahead) for series, ahead in wanted.groupby("number")]
        inputs = [
            {"target": past.y.to_numpy(np.float32)}
            | {"past_covariates": columns(past), "future_covariates": columns(ahead)}
            for past, ahead in pairs
        ]
        found, _ = pipeline.predict_quantiles(inputs, task.horizon, DECILES, batch_size=64)
        return np.concatenate([deciles[0].numpy() for deciles in found])

    return forecast


SYSTEMS = {"tuner": ours, "chronos": chronos}


def measure(system: str, task: Task, table: pd.DataFrame, seconds: int) -> dict[str, float]:
    firsts = np.unique(table.ds)[-task.windows * task.horizon :: task.horizon]
    training, started = table[table.ds < firsts[0]], time.perf_counter()
    forecast = SYSTEMS[system](task, training, seconds)
    taken, parts = time.perf_counter() - started, []
    for first, stop in zip(firsts, [*firsts[1:], np.datetime64("2262")], strict=True):
        rows = table[(table.ds >= first) & (table.ds < stop)]
        deciles = forecast(table[table.ds < first], rows.drop(columns="y"))
        parts.append(rows.assign(**dict(zip(COLUMNS, deciles.T, strict=True))))
    rows = pd.concat(parts).dropna(subset="y")
    if rows[COLUMNS].isna().any(axis=None):
        raise ValueError(f"{system} left a value without a forecast")

    naive = training.groupby("number").y.diff(task.season).abs().groupby(training.number).mean()
    errors = (rows.y - rows.q50).abs().groupby(rows.number).mean()
    over = rows[COLUMNS].to_numpy() - rows[["y"]].to_numpy()
    return {
        "mase": (errors / naive[naive > 0]).mean(),
        "wql": 2 * np.mean(over * ((over > 0) - np.array(DECILES))) / rows.y.abs().mean(),
        "coverage": rows.y.between(rows.q10, rows.q90).mean(),
        "seconds": taken,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", default="tuner,chronos")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--only")
    options = parser.parse_args()
    tasks, results = json.loads((options.folder / "tasks.json").read_text()), []
    for name in options.only.split(",") if options.only else tasks:
        task = Task(**tasks[name])
        for system in options.systems.split(","):
            scores = measure(system, task, task.table(options.folder), options.seconds)
            results.append({"task": name, "system": system, **scores})
            print(json.dumps(results[-1]), flush=True)

    table, recorded = pd.DataFrame(results), options.folder / "peers.jsonl"
    peers = [table[table.system != "tuner"]]
    peers += [pd.read_json(recorded, lines=True)] if recorded.exists() else []
    best = pd.concat(peers).groupby("task")[["mase", "wql"]].min()
    ratios = (table[table.system == "tuner"].set_index("task")[["mase", "wql"]] / best).dropna()
    ratios.loc["geometric mean"] = np.exp(np.log(ratios.astype(float)).mean())
    print("tuner over the best peer:", ratios.round(3), sep="\n")


if __name__ == "__main__":
    main()
