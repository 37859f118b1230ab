"""Does the search earn its keep? Replays it over a recorded table of real learning curves.

python -m benchmarks.search record JOB.yaml TABLE.csv.gz     train the whole grid once
python -m benchmarks.search compare TABLE.csv.gz...          replay three searches on it
"""

import dataclasses
import math
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from tests.simulator import simulate
from tests.support import shop_sales
from tuner.execution.worker import Piece, Problem, perform
from tuner.jobs.submit import prepare, resolve
from tuner.planning.yaml_files import read_yaml
from tuner.search import tpe
from tuner.search.scheduler import BRIEF_SHARE

GRID = {
    "lookback": [8, 48, 168],
    "learning_rate": [5e-4, 2e-3, 8e-3],
    "scaler": ["window", "seasonal", "series"],
    "periods": [0, 8],
    "dropout": [0.0, 0.4],
    "width": [32, 96],
    "recency": [0.0, 3.0],
}
PINNED = {"layers": 2, "weight_decay": 0.2, "batch_size": 64, "steps": 300, "period": 24}
PINNED |= {"strategy": "direct", "calendar": "short", "embed_ids": False}
PINNED |= {"year": "none", "day_of_month": False, "decoder": False}
SPACE = {"mlp": GRID | PINNED}
SEEDS = 20


def record(job_file, out):
    options = read_yaml(job_file)
    data = Path(job_file).parent / options.pop("data")
    dataset, plan = prepare(data, resolve(options | {"models": "mlp", "space": SPACE}))
    problem, folds, rows = Problem(dataset.panel, plan.setup), plan.validation.folds, []
    for params in plan.spaces["mlp"].enumerate():
        paused = round(params["steps"] * BRIEF_SHARE)
        pieces = {"brief": Piece(0, "mlp", params, folds[-1], paused)}
        pieces |= {n: Piece(0, "mlp", params, f, params["steps"]) for n, f in enumerate(folds)}
        row = {name: params[name] for name in GRID}
        for name, piece in pieces.items():
            started = time.process_time()
            row[f"score_{name}"] = perform(problem, piece).metrics[plan.setup.metric]
            row[f"seconds_{name}"] = time.process_time() - started
        rows.append(row)
    pd.DataFrame(rows).round(5).to_csv(out, index=False)


def best_found(table, plan):
    def train(piece):
        if piece.trial < 0:
            return math.inf, 0
        row = table[tuple(piece.params[name] for name in GRID)]
        name = "brief" if piece.pauses else plan.validation.folds.index(piece.fold)
        share = 1 - piece.resumes_at / piece.steps
        return row[f"score_{name}"], row[f"seconds_{name}"] * share

    return simulate(plan, train, slots=2)[0].ranked()[0].score


def compare(file):
    frame = pd.read_csv(file).set_index(list(GRID))
    table, scores = frame.to_dict("index"), frame[["score_0", "score_1", "score_2"]].mean(axis=1)
    trial = frame[["seconds_0", "seconds_1", "seconds_2"]].sum(axis=1).mean()
    data = shop_sales(days=2000).rename(columns={"day": "ds", "sales": "y", "shop": "unique_id"})
    _, plan = prepare(data, resolve({"horizon": 24, "models": "mlp", "space": SPACE}))
    print(f"{file}: best {scores.min():.4f}, median {scores.median():.4f}")
    for whole_trials in (12, 30):
        regrets = {}
        for method in ("tuner", "unpruned TPE", "random"):
            found = []
            for seed in range(SEEDS):
                limit = {"time_limit": whole_trials * trial / 2, "prune": method == "tuner"}
                # No method gets the built-in starting configurations.
                space = plan.spaces["mlp"]
                rng = np.random.default_rng(seed)
                start = {name: d.at(rng.random()) for name, d in space.dimensions.items()}
                changes = {
                    "spec": plan.spec.model_copy(update=limit),
                    "setup": dataclasses.replace(plan.setup, seed=seed),
                    "spaces": {"mlp": dataclasses.replace(space, starts=(start,))},
                }
                startup = math.inf if method == "random" else tpe.STARTUP
                with mock.patch.object(tpe, "STARTUP", startup):
                    found.append(best_found(table, plan.model_copy(update=changes)))
            regrets[method] = 100 * (np.array(found) / scores.min() - 1)
        shown = (f"{m} {r.mean():.2f}% +- {r.std() / SEEDS**0.5:.2f}" for m, r in regrets.items())
        print(f"  time for {whole_trials} whole trials; above the best by:", ", ".join(shown))


if __name__ == "__main__":
    if sys.argv[1] == "record":
        record(*sys.argv[2:])
    else:
        for table_file in sys.argv[2:]:
            compare(table_file)
