"""A small layer that all steps share, after TiDE's temporal decoder (Das et al., 2023).

The curves are only weighed. This layer can also bend a covariate's effect, and make it depend on
the hour and the weekday that are forecast.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softsign

from tuner.models.neural.network import Dense, Inputs
from tuner.models.neural.profiles import Profiles
from tuner.models.neural.scaling import Scaled
from tuner.models.neural.shortcuts import Guide
from tuner.models.neural.windows import Batch

WIDTH = 32
REACH = 4  # of a curve, in a window's units; larger values are squeezed into it
CYCLES = 4  # in the profile of a period that the guide does not read
LONGEST_PERIOD = 1024


class Decoder(nn.Module):
    def __init__(self, guide: Guide, hidden: int) -> None:
        super().__init__()
        sizes, self.guide = guide.sizes, guide
        others = {sizes.season, sizes.week} - {guide.profiles.period if guide.profiles else 0}
        periods = [period for period in sorted(others) if 1 < period <= LONGEST_PERIOD]
        self.profiles = [Profiles(period, CYCLES, sizes.device) for period in periods]
        self.context = CYCLES * max(periods, default=0)
        inputs = guide.curves + Profiles.CURVES * len(periods) + 3 * sizes.known + sizes.calendar
        self.read = Dense(inputs, WIDTH, bias=False)
        self.read_output = Dense(sizes.outputs, WIDTH, bias=False, gain=0.3)
        self.modulate = Dense(hidden, 2 * WIDTH, gain=0.3)
        self.position = nn.Parameter(torch.zeros(guide.steps, WIDTH))
        self.write = Dense(WIDTH, sizes.outputs, gain=0.1)

    def inputs(self, scaled: Scaled, batch: Batch, guided: Inputs) -> Inputs:
        """(B, steps, features), of which the guide's curves are the first."""
        sizes, steps, recent = self.guide.sizes, self.guide.steps, self.guide.recent
        curves = [guided["curves"]] if "curves" in guided else []
        curves += [profiles.curves(scaled, batch, steps)[0] for profiles in self.profiles]
        parts = [REACH * softsign(torch.cat(curves, dim=1).div_(REACH)).mT] if curves else []
        if sizes.known:
            known, span = batch.known(-recent, steps), max(recent // 6, 1)
            ahead, sums = known[:, recent:], known.cumsum(dim=1)
            lately = (sums[:, recent:] - sums[:, recent - span : -span]) / span
            parts += [ahead, lately, ahead - known[:, :steps]]
        parts.append(batch.calendar(0, steps))
        return {"steps": torch.cat(parts, dim=2).to(self.read.weight.dtype)}

    def forward(self, output: Tensor, hidden: Tensor, inputs: Inputs) -> Tensor:
        """Corrects `output`, (B, outputs, steps), given the (B, width) `hidden` of each window."""
        features = self.read(inputs["steps"]) + self.read_output(output.mT.to(hidden.dtype))
        gain, shift = self.modulate(hidden)[:, None].chunk(2, dim=2)
        units = torch.addcmul(shift + self.position, features, 1 + gain)
        return output + self.write(units.relu_()).mT
