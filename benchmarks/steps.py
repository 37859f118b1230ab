"""Time per training step of the Informer and the MLP, beside neuralforecast's at the same size.

python -m benchmarks.steps ETTh1.csv [--device cuda] [--only informer,mlp,loss] [--no-peer]
"""

import argparse
import logging
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean

import numpy as np
import pandas as pd
import torch

from tuner.data import read_dataset
from tuner.family import Family, Setup
from tuner.models.informer import PLAIN
from tuner.spec import DataOptions

TRAIN, VALIDATION = 8640, 2880
COMMON = {"scaler": "series", "calendar": "none", "recency": 0.0, "weight_decay": 0.0}
COMMON |= {"learning_rate": 1e-3, "layers": 2}
INFORMER = COMMON | {"width": 128, "heads": 4, "feed_forward": 32, "factor": 3, "distil": True}
INFORMER |= {"decoder_share": 0.5, "dropout": 0.05} | PLAIN
MLP = COMMON | {"strategy": "direct", "period": 24, "periods": 0, "embed_ids": False, "dropout": 0}
# Model, parameters, lookback, horizon, batch.
CASES = [
    ("informer", INFORMER, *shape)
    for shape in [(10, 1, 1024), (96, 24, 32), (96, 24, 256), (336, 96, 32)]
]
CASES += [("mlp", MLP | {"width": width}, 96, 24, 256) for width in (32, 64, 128, 256)]
WARM_UP = 4


def clock(device):
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def our_trainer(frame, case, steps, device, seed=0):
    model, params, lookback, horizon, batch = case
    params = params | {"lookback": lookback, "batch_size": batch, "steps": steps}
    panel = read_dataset(frame, DataOptions(), reach=horizon).panel
    family, setup = Family(model).load(), Setup(horizon, 24, (0.5,), "mae", seed, device)
    trainer = family.trainer(panel.between(0, TRAIN), params, setup)

    def predict(origins):
        forecaster = family.forecaster(trainer.weights(), params, setup)
        return forecaster.predict(panel, np.zeros_like(origins), origins)[..., 0]

    return trainer, predict


def ours(frame, case, steps, device, seed=0):
    """Seconds per step, and a function from origins to forecasts."""
    trainer, predict = our_trainer(frame, case, steps, device, seed)
    trainer.advance(WARM_UP)
    started = clock(device)
    trainer.advance(steps - WARM_UP)
    return (clock(device) - started) / (steps - WARM_UP), predict


def ours_sharing_the_card(frame, case, steps, fits=8):
    """Seconds per step and per fit, with several fits on their own streams."""
    with ThreadPoolExecutor(fits) as threads:
        barrier, times = threading.Barrier(fits), []

        def fit(seed):
            trainer, _ = our_trainer(frame, case, steps, "cuda", seed)
            trainer.advance(WARM_UP)
            barrier.wait()
            times.append(time.perf_counter())
            trainer.advance(steps - WARM_UP)
            times.append(time.perf_counter())

        list(threads.map(fit, range(fits)))
    return (max(times) - min(times)) / (steps - WARM_UP) / fits


def peer(frame, case, steps, device, seed=0):
    from neuralforecast import NeuralForecast, models
    from pytorch_lightning import Callback

    model, params, lookback, horizon, batch = case
    times = []

    class Timer(Callback):
        def on_train_batch_end(self, trainer, *arguments):
            if trainer.global_step in (WARM_UP, steps):
                times.append(clock(device))

    shared = {
        "h": horizon, "input_size": lookback, "windows_batch_size": batch, "max_steps": steps,
        "hidden_size": params["width"], "learning_rate": params["learning_rate"],
        "random_seed": seed + 1, "val_check_steps": steps, "callbacks": [Timer()], "logger": False,
        "accelerator": "gpu" if device == "cuda" else "cpu", "devices": 1,
        "enable_progress_bar": False, "enable_model_summary": False,
    }  # fmt: skip
    network = models.Informer(**shared) if model == "informer" else models.MLP(**shared)
    forecaster = NeuralForecast([network], freq="h")
    forecaster.fit(frame[:TRAIN])

    def predict(origins):
        windows = [frame[o - lookback : o].assign(unique_id=o) for o in origins]
        return forecaster.predict(pd.concat(windows)).iloc[:, -1].to_numpy().reshape(-1, horizon)

    return (times[1] - times[0]) / (steps - WARM_UP), predict


def compare_speed(frame, model, device, with_peer):
    ratios = []
    for case in (case for case in CASES if case[0] == model):
        steps = 504 if model == "mlp" else 104 if device == "cuda" else 14
        own = min(ours(frame, case, steps, device)[0] for _ in range(2))
        line = f"{model} width {case[1]['width']} {case[2:]}: ours {1000 * own:.3f} ms"
        if device == "cuda":
            line += f" ({1000 * ours_sharing_the_card(frame, case, steps):.3f} with 8 at once)"
        if with_peer:
            other = min(peer(frame, case, steps, device)[0] for _ in range(2))
            ratios.append(other / own)
            line += f", neuralforecast {1000 * other:.3f} ms, {ratios[-1]:.2f}x"
        print(line, flush=True)
    if ratios:
        print(f"{model}: geometric mean {geometric_mean(ratios):.2f}x")


def compare_loss(frame, device):
    origins = np.arange(TRAIN, TRAIN + VALIDATION - 24, 7)
    truth = frame.y.to_numpy()[origins[:, None] + np.arange(24)]
    for case in (CASES[1], CASES[-1]):
        for system in (ours, peer):
            seeds = range(3 if case[0] == "mlp" or device == "cuda" else 1)
            errors = [abs(system(frame, case, 300, device, s)[1](origins) - truth) for s in seeds]
            print(f"{case[0]}, 300 steps, validation MAE: {system.__name__} {np.mean(errors):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="informer,mlp,loss")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    raw = pd.read_csv(arguments.data, parse_dates=["date"])
    y = (raw.OT - raw.OT[:TRAIN].mean()) / raw.OT[:TRAIN].std()
    frame = pd.DataFrame({"unique_id": "OT", "ds": raw.date, "y": y})
    for part in arguments.only.split(","):
        if part == "loss":
            compare_loss(frame, arguments.device)
        else:
            compare_speed(frame, part, arguments.device, not arguments.no_peer)


if __name__ == "__main__":
    main()
