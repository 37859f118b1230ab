"""The autoregressive MLP: a window of lags in, the next value or the whole horizon out."""

from functools import partial

import torch
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.forecasting import NeuralForecaster
from tuner.models.network import Dense, Network
from tuner.models.noise import Noise
from tuner.models.training import NeuralTrainer
from tuner.models.windows import Batch, Scaled, Sizes, repeat_cycle

ID_WIDTH = 16


class Profiles(nn.Module):
    """The typical cycle over the latest, the recent and all of the last `count` periods."""

    CURVES, SUMMARIES = 4, 6

    def __init__(self, period: int, count: int) -> None:
        super().__init__()
        self.period, self.count = period, count
        back = torch.arange(count, 0, -1)
        self.spans = torch.stack([back <= span for span in (1, max(count // 4, 2), count)]).float()
        self.needed_age = (back > 1) * back * period

    def forward(self, scaled: Scaled, batch: Batch, steps: int) -> tuple[Tensor, Tensor]:
        """(B, CURVES, steps) and (B, SUMMARIES), in the units of the output."""
        history, base, unit = scaled.history, scaled.base[:, None], scaled.unit[:, None]
        self.spans, self.needed_age = self.spans.to(unit.device), self.needed_age.to(unit.device)
        cycles = history[:, -self.count * self.period :].unflatten(1, (self.count, self.period))
        weights = self.spans * (self.needed_age <= batch.age()[:, None, None])
        weights /= weights.sum(dim=2, keepdim=True)
        means = weights @ cycles
        spread = weights[:, 2:] @ (cycles - means[:, 2:]).abs_()
        curves = torch.cat([repeat_cycle(means, steps) - base, repeat_cycle(spread, steps)], dim=1)
        levels = means.mean(dim=2) - base.mean(dim=2)
        surprises = history[:, -1:] - means[:, 1:, -1]
        summaries = torch.cat([levels, surprises, spread.mean(dim=2)], dim=1)
        return curves / unit, (summaries / scaled.unit).clamp_(-20, 20)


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
        self.profiles = Profiles(period, periods) if periods else None
        embeds = params["embed_ids"] and any(size > 1 for size in sizes.groups)
        self.ids = nn.Parameter(torch.zeros(sum(sizes.groups) + 1, ID_WIDTH)) if embeds else None

        lags = self.lookback + (Profiles.SUMMARIES if periods else 0)
        curves = sizes.known + (Profiles.CURVES if periods else 0)
        inputs = lags + sizes.calendar + sizes.static + ID_WIDTH * embeds
        inputs += sizes.known * (self.recent + self.steps + 1) + sizes.past * self.recent
        self.first = Dense(inputs, width)
        self.hidden = nn.ModuleList(Dense(width, width) for _ in range(params["layers"] - 1))
        self.head = Dense(width, sizes.outputs * self.steps, gain=0.1)
        self.skip = Dense(lags, self.steps, bias=False, gain=0)
        self.gate = Dense(width, sizes.outputs * curves, gain=0.1) if curves else None

    def forward(self, scaled: Scaled, batch: Batch, noise: Noise) -> Tensor:
        lags, extras, curves, working = scaled.x, [], [], self.head.weight.dtype
        if self.profiles:
            profiles, summaries = self.profiles(scaled, batch, self.steps)
            lags = torch.cat([lags, summaries], dim=1)
            curves.append(profiles)
        if self.sizes.known:
            known = batch.known(-self.recent, self.steps)
            level = known[:, : self.recent].mean(dim=1, keepdim=True)
            extras += [known - level, level]
            curves.append(extras[0][:, self.recent :].mT)
        if self.sizes.past:
            extras.append(batch.past(self.recent))
        if self.sizes.calendar:
            extras.append(batch.calendar(0, 1))
        if self.sizes.static:
            extras.append(batch.static())
        if self.ids is not None:
            extras.append(batch.embedded_ids(self.ids))

        lags = lags.to(working)
        flat = [extra.flatten(1).to(working) for extra in extras]
        inputs = torch.cat([lags, *flat], dim=1) if flat else lags
        hidden = noise.drop(self.first(inputs).relu_())
        for layer in self.hidden:
            hidden = hidden + noise.drop(layer(hidden).relu_())
        shape = (len(lags), self.sizes.outputs, -1)
        output = self.head(hidden).view(shape) + self.skip(lags)[:, None]
        if self.gate:
            return output + self.gate(hidden).view(shape).float() @ torch.cat(curves, dim=1)
        return output


trainer = partial(NeuralTrainer, MLP)
forecaster = partial(NeuralForecaster, MLP)
