"""What the neural families have in common: their base class, outputs and flat weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from tuner.family import Params, Setup
from tuner.models.neural.dates import LAST_YEAR_AT_FIRST
from tuner.models.neural.noise import Noise
from tuner.models.neural.profiles import Profiles
from tuner.models.neural.scaling import Scaled, scale_window
from tuner.models.neural.statistics import Sizes
from tuner.models.neural.windows import Batch

Inputs = dict[str, Tensor]  # each has a row per window


class Network(nn.Module):
    """Maps B scaled windows to (B, outputs, steps): one row per knot, then perhaps the mean.

    `scale` and `inputs` use no weights, so they can serve several training steps at once.
    """

    steps: int  # forecast in one pass; fewer than the horizon makes the model recursive
    head: "Dense"
    bfloat16_from = 96  # in a narrower network, the conversions cost more than they save
    threads_from = 320  # and likewise a second thread

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.steps = sizes, sizes.horizon
        self.lookback, self.scaler = params["lookback"], params["scaler"]
        period, periods = params["period"], params["periods"]
        self.context = max(self.lookback, period * periods)
        self.profiles = Profiles(period, periods, sizes.device) if periods else None

    def scale(self, history: Tensor, batch: Batch) -> Scaled:
        if self.sizes.has_holidays:  # the lags are those of ordinary days
            history = history - batch.holidays(-self.context, 0)
        if self.sizes.last_year:  # or a yearly dip would look like the start of a trend
            level = batch.last_year(-self.context, self.steps)[:, 0, : self.context]
            history = history - LAST_YEAR_AT_FIRST * level
        how = (self.lookback, self.scaler, self.sizes.season, self.steps)
        if self.scaler != "adjusted" or not self.profiles:
            return scale_window(history, *how)
        past, future = self.profiles.seasonal_part(history, batch, self.steps)
        scaled = scale_window(torch.sub(history, past, out=past), *how)
        return scaled._replace(base=scaled.base + future)

    def joined(self, parts: list[Tensor]) -> Tensor:
        """One row per window, in the type of the weights."""
        return torch.cat([part.flatten(1) for part in parts], dim=1).to(self.head.weight.dtype)

    def inputs(self, scaled: Scaled, batch: Batch) -> Inputs:
        raise NotImplementedError

    def learned(self, inputs: Inputs, noise: Noise) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Inputs, noise: Noise) -> Tensor:
        output = self.learned(inputs, noise)
        return output + inputs["expected"] if "expected" in inputs else output


class Dense(nn.Module):
    """A linear layer that leaves torch's global generator alone: `initial_weights` fills it."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, gain: float = 1) -> None:
        super().__init__()
        self.bound = gain / max(inputs, 1) ** 0.5
        self.weight = nn.Parameter(torch.zeros(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight, self.bias)


def knots(setup: Setup) -> tuple[float, ...]:
    """The quantiles that a network learns. The others are interpolated, then calibrated."""
    return tuple(sorted({min(setup.levels[0], 0.1), 0.1, 0.5, 0.9, max(setup.levels[-1], 0.9)}))


def output_count(setup: Setup) -> int:
    return len(knots(setup)) + setup.wants_mean


def initial_weights(network: nn.Module, seed: int) -> Tensor:
    """All parameters as one vector, with the linear layers drawn from `seed`."""
    rng = np.random.default_rng(seed)
    for layer in network.modules():
        if isinstance(layer, Dense):
            drawn = rng.random(layer.weight.shape, dtype=np.float32)
            layer.weight.data = torch.from_numpy((2 * drawn - 1) * layer.bound)
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def bind(network: nn.Module, weights: Tensor) -> None:
    """Make the parameters views of one vector, so that one operation updates them all."""
    parameters = list(network.parameters())
    parts = weights.split([parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data = part.view(parameter.shape)


@contextmanager
def one_thread() -> Iterator[None]:
    """For operations too small to share: torch's threads spin while they wait for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
