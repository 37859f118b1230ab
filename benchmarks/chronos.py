"""Our Chronos-2 beside its makers' library: time per forecast, and how far apart they are.

    python benchmarks/chronos.py [--threads 2] [--tokens 6000] [--precisions bfloat16 int8]

Needs `tuner download`. With one thread it reports CPU time, which other processes disturb less.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tuner.family import Setup
from tuner.models import chronos
from tuner.models.chronos.matrices import PRECISION_VARIABLE, chosen_precision
from tuner.panel import Panel

SHAPES = ((64, 1), (512, 1), (2048, 1), (512, 4))  # context, variates
SETUP = Setup(horizon=24, season=24, levels=(0.1, 0.5, 0.9), metric="mase")


def sample(count: int, context: int, variates: int) -> tuple[Panel, np.ndarray]:
    """Seasonal series that drift and follow their covariates, and what came next."""
    rng, steps = np.random.default_rng(0), context + SETUP.horizon
    known = rng.normal(size=(count, steps, variates - 1)).astype(np.float32)
    y = 3 * np.sin(2 * np.pi * (np.arange(steps) / 24 + rng.random((count, 1))))
    y += 20 + rng.normal(0, 0.2, y.shape).cumsum(1) + rng.normal(size=y.shape) + known.sum(2)
    none = partial(np.zeros, dtype=int)
    panel = Panel(
        y=y[:, :context],
        known=known,
        past=np.zeros((count, context, 0)),
        static=np.zeros((count, 0)),
        calendar=none((steps, 0)),
        calendar_sizes=none(0),
        series=np.arange(count),
        groups=none((count, 0)),
    )
    return panel, y[:, context:]


def theirs(library: Any, panel: Panel) -> np.ndarray:
    inputs = [
        {
            "target": y,
            "past_covariates": {str(n): x[: len(y)] for n, x in enumerate(known.T)},
            "future_covariates": {str(n): x[len(y) :] for n, x in enumerate(known.T)},
        }
        for y, known in zip(panel.y, panel.known, strict=True)
    ]
    quantiles, _ = library.predict_quantiles(inputs, SETUP.horizon, list(SETUP.levels))
    return torch.cat(quantiles).numpy()


def ours(precision: str, panel: Panel) -> np.ndarray:
    os.environ[PRECISION_VARIABLE] = precision
    params = {"context": panel.length, "known": True, "past": False, "transform": "none"}
    params |= {"holidays": False, "last_year": False}
    weights = chronos.trainer(panel, params, SETUP).weights()
    rows = np.arange(len(panel.y))
    forecaster = chronos.forecaster(weights, params, SETUP)
    return forecaster.predict(panel, rows, np.full(len(rows), panel.length))[..., 1:]


def timed(forecast: Callable[[Panel], np.ndarray], panel: Panel) -> tuple[float, np.ndarray]:
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    before = clock()
    quantiles = forecast(panel)
    return 1000 * (clock() - before) / len(panel.y), quantiles


def main() -> None:
    # This file has the library's name, and would be found in its place.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    from chronos import Chronos2Pipeline

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=6000, help="per shape")
    parser.add_argument("--precisions", nargs="+", default={chosen_precision("cpu"), "int8"})
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    library = partial(theirs, Chronos2Pipeline.from_pretrained(chronos.WEIGHTS.fetch()))
    lean = {name: partial(ours, name) for name in sorted(options.precisions)}
    for name, forecast in {"library": library, **lean}.items():
        print(f"{name}: first forecast {timed(forecast, sample(1, 64, 1)[0])[0]:.0f} ms")

    ratios: dict[str, list[float]] = {name: [] for name in lean}
    for context, variates in SHAPES:
        count = max(options.tokens // (variates * (context // 16 + 3)), 1)
        panel, actual = sample(count, context, variates)
        slow, expected = timed(library, panel)
        error = np.abs(expected[..., 1] - actual).mean()
        line = f"{context:>5} x {variates}: library {slow:6.1f} ms"
        for name, forecast in lean.items():
            fast, found = timed(forecast, panel)
            ratios[name].append(slow / fast)
            distance = np.abs(found - expected)[..., 1].mean() / error
            line += (
                f" | {name} {fast:6.1f} ms, {slow / fast:.1f}x, {distance:.2%} of its error away"
            )
        print(line, flush=True)
    for name, values in ratios.items():
        print(f"{name}: {np.exp(np.log(values).mean()):.2f}x on geometric average")


if __name__ == "__main__":
    main()
