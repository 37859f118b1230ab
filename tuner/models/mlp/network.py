"""The MLP's layers."""

import torch
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.mlp.decoder import Decoder
from tuner.models.neural.network import Dense, Inputs, Network
from tuner.models.neural.noise import Noise
from tuner.models.neural.scaling import Scaled
from tuner.models.neural.shortcuts import Guide, Ids, Shortcuts
from tuner.models.neural.statistics import Sizes
from tuner.models.neural.windows import Batch


class MLP(Network):
    """Residual ReLU layers, beside the shortcuts, and perhaps a decoder after both."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__(params, sizes)
        width = params["width"]
        self.steps = 1 if params["strategy"] == "recursive" else sizes.horizon
        self.guide = guide = Guide(self.profiles, sizes, self.lookback, self.steps)
        self.ids = Ids(params, sizes)
        known = 3 if params.get("decoder") else guide.recent + self.steps + 1
        inputs = self.lookback + guide.summaries + sizes.of_origin + self.ids.width
        inputs += sizes.known * known + sizes.past * guide.recent
        self.first = Dense(inputs, width)
        self.hidden = nn.ModuleList(Dense(width, width) for _ in range(params["layers"] - 1))
        self.head = Dense(width, sizes.outputs * self.steps, gain=0.1)
        self.shortcuts = Shortcuts(guide, self.lookback, width)
        self.decoder = Decoder(guide, width) if params.get("decoder") else None
        self.context = max(self.context, self.decoder.context if self.decoder else 0)

    def inputs(self, scaled: Scaled, batch: Batch) -> Inputs:
        inputs, summaries, changes, levels = self.guide.read(scaled, batch)
        if self.decoder:  # it reads each step's covariates, so the layers need only an outline
            inputs |= self.decoder.inputs(scaled, batch, inputs)
            last = self.guide.recent - 1
            changes = [torch.cat([c[:, last], c[:, last + 1 :].mean(dim=1)], 1) for c in changes]
        past = [batch.past(self.guide.recent)] if self.sizes.past else []
        features = self.joined([scaled.x, *summaries, *changes, *levels, *past, *batch.at_origin()])
        lags = features[:, : self.shortcuts.lags]
        return inputs | self.ids.inputs(batch) | {"features": features, "lags": lags}

    def learned(self, inputs: Inputs, noise: Noise) -> Tensor:
        hidden = noise.drop(self.first(self.ids(inputs["features"], inputs)).relu_())
        for layer in self.hidden:
            hidden = hidden + noise.drop(layer(hidden).relu_())
        output = self.head(hidden).view(len(hidden), self.sizes.outputs, -1)
        output = self.shortcuts(output, hidden, inputs)
        return self.decoder(output, hidden, inputs) if self.decoder else output
