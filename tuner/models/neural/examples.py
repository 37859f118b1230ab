"""Training examples: all that a step needs which does not depend on the weights."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tuner.family import Setup
from tuner.forecast.calibration import is_nonnegative
from tuner.models.history import OriginSampler
from tuner.models.neural.network import Inputs, Network
from tuner.models.neural.windows import WindowSource
from tuner.panel import Arrays, Panel

Examples = Callable[[Tensor, Tensor], Inputs]  # of the windows at these rows and origins

VALUES_AT_ONCE = 300_000  # in the windows that a CPU prepares together
LARGEST_TABLE = 100e6  # bytes
MANY_ZEROS = 0.1


def windows_at_once(network: Network) -> int:
    return max(VALUES_AT_ONCE // (network.context + network.steps), 1)


def prepared(
    network: Network, panel: Panel, stats: Arrays, setup: Setup, batch_size: int
) -> Examples:
    scale, context, steps = stats["target_scale"], network.context, network.steps
    source = WindowSource(panel, scale, stats, context, setup)
    loss_weights, is_censored = source.loss_weights(panel, scale[1], setup), _piles_up(panel.y)

    def prepare(rows: Tensor, origins: Tensor) -> Inputs:
        batch = source.batch(rows, origins)
        history, target = batch.take(source.y, -context, steps).split([context, steps], 1)
        _, base, unit, _ = scaled = network.scale(history, batch)
        weight = batch.take(loss_weights, 0, steps).mul_(unit)[:, None]
        examples = network.inputs(scaled, batch) | {
            "target": (target - base).div_(unit)[:, None],
            "weight": weight * (0.5 / (batch_size * steps)),
        }
        if is_censored:
            examples["floor"] = (batch.zero() - target).div_(unit)[:, None]
        if setup.wants_mean:
            examples["mean_weight"] = 2 * weight
        return examples

    return prepare


def tabled(prepare: Examples, sampler: OriginSampler, at_once: int) -> Examples:
    """Prepares once each window that can be drawn, if there is room for them all."""
    stops = np.cumsum(sampler.counts)
    first = prepare(torch.from_numpy(sampler.rows[:1]), torch.from_numpy(sampler.ends[:1] - 1))
    if stops[-1] * sum(values.nbytes for values in first.values()) > LARGEST_TABLE:
        return prepare
    shifts = torch.zeros(sampler.rows.max() + 1, dtype=torch.int64)  # from an origin to its place
    shifts[sampler.rows] = torch.from_numpy(stops - sampler.ends)
    rows = torch.from_numpy(sampler.rows.repeat(sampler.counts))
    origins = torch.arange(len(rows)) - shifts[rows]
    table = {name: v.new_empty(len(rows), *v.shape[1:]) for name, v in first.items()}
    for start in range(0, len(rows), at_once):
        part = slice(start, start + at_once)
        for name, values in prepare(rows[part], origins[part]).items():
            table[name][part] = values

    def look_up(rows: Tensor, origins: Tensor) -> Inputs:
        places = origins + shifts.index_select(0, rows)
        return {name: values.index_select(0, places) for name, values in table.items()}

    return look_up


def _piles_up(y: np.ndarray) -> bool:
    """At zero, as intermittent demand does."""
    return is_nonnegative(y) and bool((y == 0).sum() >= MANY_ZEROS * (y > 0).sum())
