"""The MLP's layers."""

import torch
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.mlp.profiles import Profiles
from tuner.models.neural.network import Dense, Inputs, Network
from tuner.models.neural.noise import Noise
from tuner.models.neural.windows import Batch, Scaled, Sizes

ID_WIDTH = 16


class MLP(Network):
    """Residual ReLU layers beside a linear path from the lags.

    The layers also weigh curves that span the horizon: seasonal profiles and known covariates.
    One weight then serves every step, which takes far less data than one per step.
    """

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__(params, sizes)
        width, period, periods = params["width"], params["period"], params["periods"]
        self.steps = 1 if params["strategy"] == "recursive" else sizes.horizon
        self.context = max(self.lookback, period * periods)
        self.recent = min(self.lookback, max(sizes.horizon, sizes.season))  # of the covariates
        self.profiles = Profiles(period, periods, sizes.device) if periods else None
        embeds = params["embed_ids"] and any(size > 1 for size in sizes.groups)
        self.ids = nn.Parameter(torch.zeros(sum(sizes.groups) + 1, ID_WIDTH)) if embeds else None

        self.lags = self.lookback + (Profiles.SUMMARIES if periods else 0)
        curves = sizes.known + (Profiles.CURVES if periods else 0)
        inputs = self.lags + sizes.calendar + sizes.static + ID_WIDTH * embeds
        inputs += sizes.known * (self.recent + self.steps + 1) + sizes.past * self.recent
        self.first = Dense(inputs, width)
        self.hidden = nn.ModuleList(Dense(width, width) for _ in range(params["layers"] - 1))
        self.head = Dense(width, sizes.outputs * self.steps, gain=0.1)
        self.skip = Dense(self.lags, self.steps, bias=False, gain=0)
        self.gate = Dense(width, sizes.outputs * curves, gain=0.1) if curves else None

    def scale(self, history: Tensor, batch: Batch) -> Scaled:
        if self.scaler != "adjusted" or not self.profiles:
            return super().scale(history, batch)
        past, future = self.profiles.seasonal_part(history, batch, self.steps)
        scaled = super().scale(history - past, batch)
        return scaled._replace(base=scaled.base + future)

    def inputs(self, scaled: Scaled, batch: Batch) -> Inputs:
        features, curves = [scaled.x], []
        if self.profiles:
            profiles, summaries = self.profiles.curves(scaled, batch, self.steps)
            features.append(summaries)
            curves.append(profiles)
        if self.sizes.known:
            known = batch.known(-self.recent, self.steps)
            level = known[:, : self.recent].mean(dim=1, keepdim=True)
            known = known - level
            features += [known, level]
            curves.append(known[:, self.recent :].mT)
        if self.sizes.past:
            features.append(batch.past(self.recent))
        if self.sizes.calendar:
            features.append(batch.calendar(0, 1))
        if self.sizes.static:
            features.append(batch.static())
        flat = [feature.flatten(1).to(self.head.weight.dtype) for feature in features]
        inputs = {"features": torch.cat(flat, dim=1)}
        if curves:
            inputs["curves"] = torch.cat(curves, dim=1)
        if self.ids is not None:
            inputs["ids"] = batch.id_codes()
        return inputs

    def forward(self, inputs: Inputs, noise: Noise) -> Tensor:
        features = inputs["features"]
        linear = self.skip(features[:, : self.lags])
        if self.ids is not None:
            codes = inputs["ids"]
            embedded = self.ids.index_select(0, codes.flatten()).view(*codes.shape, -1).sum(dim=1)
            features = torch.cat([features, embedded], dim=1)
        hidden = noise.drop(self.first(features).relu_())
        for layer in self.hidden:
            hidden = hidden + noise.drop(layer(hidden).relu_())
        shape = (len(hidden), self.sizes.outputs, -1)
        output = self.head(hidden).view(shape) + linear[:, None]
        if self.gate:
            return output + self.gate(hidden).view(shape).float() @ inputs["curves"]
        return output
