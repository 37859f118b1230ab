"""The autoregressive MLP: a window of lags in, the next value or the whole horizon out."""

from functools import partial

import torch
from torch import Tensor, nn

from tuner.family import Params, Setup
from tuner.models.forecasting import NeuralForecaster
from tuner.models.network import Dense, Network
from tuner.models.noise import Noise
from tuner.models.training import NeuralTrainer
from tuner.models.windows import Batch, Sizes
from tuner.panel import Arrays, Panel

ID_WIDTH = 16


class MLP(Network):
    """Residual ReLU layers beside a linear path from the lags."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__(params, sizes)
        lookback, width = params["lookback"], params["width"]
        self.steps = 1 if params["strategy"] == "recursive" else sizes.horizon
        self.recent = min(lookback, max(sizes.horizon, sizes.season))  # covariate steps looked at
        embeds = params["embed_ids"] and any(size > 1 for size in sizes.groups)
        self.ids = nn.Parameter(torch.zeros(sum(sizes.groups) + 1, ID_WIDTH)) if embeds else None
        inputs = lookback + sizes.calendar + sizes.static + ID_WIDTH * embeds
        inputs += sizes.known * (self.recent + self.steps + 1) + sizes.past * self.recent
        self.first = Dense(inputs, width)
        self.hidden = nn.ModuleList(Dense(width, width) for _ in range(params["layers"] - 1))
        self.head = Dense(width, sizes.outputs * self.steps, gain=0.1)
        self.skip = Dense(lookback, self.steps, bias=False, gain=0)
        self.effect = Dense(sizes.known, 1, bias=False, gain=0) if sizes.known else None

    def forward(self, x: Tensor, batch: Batch, noise: Noise) -> Tensor:
        linear, extras = self.skip(x), []
        if self.effect:
            known = batch.known(-self.recent, self.steps)
            level = known[:, : self.recent].mean(dim=1, keepdim=True)
            known = (known - level).to(x.dtype)
            extras += [known, level]
            linear = linear + self.effect(known[:, self.recent :])[..., 0]
        if self.sizes.past:
            extras.append(batch.past(self.recent))
        if self.sizes.calendar:
            extras.append(batch.calendar(0, 1))
        if self.sizes.static:
            extras.append(batch.static())
        if self.ids is not None:
            extras.append(batch.embedded_ids(self.ids))
        inputs = torch.cat([x, *(extra.flatten(1).to(x.dtype) for extra in extras)], dim=1)
        hidden = noise.drop(self.first(inputs).relu_())
        for layer in self.hidden:
            hidden = hidden + noise.drop(layer(hidden).relu_())
        return self.head(hidden).view(len(x), -1, self.steps) + linear[:, None]


def trainer(
    panel: Panel, params: Params, setup: Setup, state: Arrays | None = None
) -> NeuralTrainer:
    return NeuralTrainer(MLP, panel, params, setup, state)


forecaster = partial(NeuralForecaster, MLP)
