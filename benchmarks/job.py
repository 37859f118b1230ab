"""A whole job, launch to exit, beside Ray Tune + HyperOptSearch + MLflow + neuralforecast.

    python -m benchmarks.job ETTh1.csv [--trials 24] [--device cuda] [--no-peer]

Each trial is an MLP refitted on 3 folds for 300 steps of 256 windows, with no pruning. Ours
runs twice: pinned to what the peer's MLP does, and also searching dropout, profiles, scalers and
the calendar, as a default job does.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from tuner.store.folder import Workspace
from tuner.system.machine import FITS_PER_GPU
from tuner.system.processes import QUIET

LOOKBACKS = [24, 48, 96, 168]
PINNED = {
    "lookback": LOOKBACKS, "width": {"min": 32, "max": 256, "log": True},
    "learning_rate": {"min": 1e-4, "max": 1e-2, "log": True}, "layers": 2, "steps": 300,
    "batch_size": 256, "dropout": 0, "weight_decay": 0, "scaler": "window", "strategy": "direct",
    "period": 24, "periods": 0, "calendar": "none", "recency": 0, "year": "none",
    "day_of_month": False, "decoder": False,
}  # fmt: skip
SEARCHED = ("dropout", "period", "periods", "scaler", "calendar")  # over their built-in ranges
SPACES = {"pinned": PINNED, "searched": {k: v for k, v in PINNED.items() if k not in SEARCHED}}


def peer_job(trials, device):
    import ray
    from neuralforecast import NeuralForecast
    from neuralforecast.models import MLP
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.hyperopt import HyperOptSearch

    def trial(config, frame):
        model = MLP(
            h=24, max_steps=300, windows_batch_size=256, scaler_type="standard", logger=False,
            enable_progress_bar=False, enable_model_summary=False, val_check_steps=300,
            accelerator="gpu" if device == "cuda" else "cpu", devices=1, **config,
        )  # fmt: skip
        scored = NeuralForecast([model], "h").cross_validation(
            frame, n_windows=3, step_size=24, refit=True
        )
        tune.report({"mae": float((scored.y - scored.MLP).abs().mean())})

    ray.init(address="local", include_dashboard=False, log_to_driver=False)
    frame = pd.read_csv("data.csv", parse_dates=["ds"]).assign(unique_id="OT")
    resources = {"cpu": 1, "gpu": 1 / FITS_PER_GPU if device == "cuda" else 0}
    search = HyperOptSearch(random_state_seed=0)
    results = tune.Tuner(
        tune.with_resources(tune.with_parameters(trial, frame=frame), resources),
        param_space={
            "input_size": tune.choice(LOOKBACKS),
            "hidden_size": tune.lograndint(32, 257),
            "learning_rate": tune.loguniform(1e-4, 1e-2),
        },
        tune_config=tune.TuneConfig(
            metric="mae", mode="min", num_samples=trials, search_alg=search, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            storage_path=str(Path("results").resolve()),
            verbose=0,
            callbacks=[MLflowLoggerCallback("sqlite:///mlflow.db", experiment_name="peer")],
        ),
    ).fit()
    assert not results.errors, results.errors[0]


def timed(command, folder):
    # The peer's Ray would otherwise query cloud metadata addresses and listen on every interface.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    guard = {"HOME": str(folder), "RAY_USAGE_STATS_ENABLED": "0"}
    guard["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    started = time.time()
    done = subprocess.run(
        [sys.executable, *map(str, command)],
        cwd=folder,
        env=os.environ | QUIET | guard,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return started, time.time() - started


def describe_search(state, launched, slots):
    trials = state.trials.values()
    results = [result for trial in trials for result in trial.results]
    first = min(result.time - result.seconds for result in results)
    span = max(result.time for result in results) - first
    busy = sum(result.seconds for result in results) / (span * slots)
    return f"training after {first - launched:.1f} s, search {span:.1f} s, workers {busy:.0%} busy"


def our_job(name, folder, trials, device):
    job = {"data": "data.csv", "horizon": 24, "models": "mlp", "space": {"mlp": SPACES[name]}}
    job |= {"name": name, "prune": False, "trials": trials, "device": device}
    folder = folder / name  # each job pays for setting up its workspace
    folder.mkdir()
    shutil.copy(folder.parent / "data.csv", folder)
    (folder / "job.yaml").write_text(json.dumps(job))
    launched, seconds = timed(["-m", "tuner", "run", "job.yaml"], folder)
    state = Workspace(folder / "tuner-workspace").job(name).state()
    assert sum(trial.state == "complete" for trial in state.trials.values()) == trials
    slots = FITS_PER_GPU if device == "cuda" else os.cpu_count()
    print(f"tuner, {name}: {seconds:.1f} s ({describe_search(state, launched, slots)})", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        peer_job(arguments.trials, arguments.device)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = pd.read_csv(arguments.data, nrows=14_400).rename(columns={"date": "ds", "OT": "y"})
        data[["ds", "y"]].to_csv(folder / "data.csv", index=False)
        ours = {name: our_job(name, folder, arguments.trials, arguments.device) for name in SPACES}
        if not arguments.no_peer:
            shared = ["--trials", arguments.trials, "--device", arguments.device]
            _, theirs = timed([Path(__file__).resolve(), "data.csv", "--as-peer", *shared], folder)
            ratios = ", ".join(f"{theirs / seconds:.1f}x {name}" for name, seconds in ours.items())
            print(f"peer: {theirs:.1f} s, {ratios}")


if __name__ == "__main__":
    main()
