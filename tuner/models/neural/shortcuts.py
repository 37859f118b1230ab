"""What either network has beside its own layers: id vectors, a linear path and weighed curves."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.neural.dates import LAST_YEAR_AT_FIRST
from tuner.models.neural.network import Dense, Inputs
from tuner.models.neural.profiles import Profiles
from tuner.models.neural.scaling import Scaled
from tuner.models.neural.statistics import Sizes
from tuner.models.neural.windows import Batch


class Ids(nn.Module):
    """A learned vector for each value of each id column."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.width = 16 * (params["embed_ids"] and any(size > 1 for size in sizes.groups))
        if self.width:
            self.table = nn.Parameter(torch.zeros(sum(sizes.groups) + 1, self.width))

    def inputs(self, batch: Batch) -> Inputs:
        return {"ids": batch.id_codes()} if self.width else {}

    def forward(self, features: Tensor, inputs: Inputs) -> Tensor:
        """`features`, with each window's vector appended."""
        if not self.width:
            return features
        codes = inputs["ids"]
        vectors = self.table.index_select(0, codes.flatten())
        if codes.shape[1] > 1:
            vectors = vectors.view(*codes.shape, -1).sum(dim=1)
        return torch.cat([features, vectors], dim=1)


class Reading(NamedTuple):
    """Each list holds one tensor, or none if there is nothing to read."""

    inputs: Inputs  # the curves, and what to expect of the dates before any training
    summaries: list[Tensor]  # of the profiles; they join the lags
    changes: list[Tensor]  # (B, recent + steps, K): known covariates, less their recent levels
    levels: list[Tensor]


class Guide:
    """Reads curves that span the horizon from a window: profiles, known covariates and dates.

    A network weighs them into its forecast. One weight then serves every step, which takes far
    less data than one per step.
    """

    def __init__(self, profiles: Profiles | None, sizes: Sizes, lookback: int, steps: int) -> None:
        self.profiles, self.sizes, self.steps = profiles, sizes, steps
        self.recent = min(lookback, max(sizes.horizon, sizes.season))  # of the covariates
        self.summaries = Profiles.SUMMARIES if profiles else 0
        self.curves = (Profiles.CURVES if profiles else 0) + sizes.known + sizes.waves
        self.curves += sizes.has_holidays * (2 if profiles else 1) + 2 * bool(sizes.last_year)

    def read(self, scaled: Scaled, batch: Batch) -> Reading:
        reading, curves = Reading({}, [], [], []), []
        if self.profiles:
            profiles, summaries = self.profiles.curves(scaled, batch, self.steps)
            reading.summaries.append(summaries)
            curves.append(profiles)
        if self.sizes.known:
            known = batch.known(-self.recent, self.steps)
            reading.levels.append(known[:, : self.recent].mean(dim=1, keepdim=True))
            reading.changes.append(known - reading.levels[0])
            curves.append(reading.changes[0][:, self.recent :].mT)
        unit, expected = scaled.unit[:, None], []
        if self.sizes.waves:
            waves = batch.waves(-1, self.steps)
            curves.append((waves[:, 1:] - waves[:, :1]).mT / unit)
        if self.sizes.has_holidays:
            effect = batch.holidays(0, self.steps)[:, None]
            expected.append(effect / unit)
            curves.append(expected[0])
            if self.profiles:  # a holiday takes most from the busiest steps
                above = scaled.base - scaled.history.mean(dim=1, keepdim=True)
                curves.append(effect * (profiles[:, 2:3] + above[:, None] / unit))
        if self.sizes.last_year:
            last_year = batch.last_year(-1, self.steps)[..., 1:] / unit
            expected.append(LAST_YEAR_AT_FIRST * last_year[:, :1])
            curves.append(last_year.clamp(-20, 20))
        if curves:
            reading.inputs["curves"] = torch.cat(curves, dim=1)
        if expected:
            reading.inputs["expected"] = sum(expected[1:], expected[0])
        return reading


class Shortcuts(nn.Module):
    """Adds to a network's output a linear forecast from the lags, and the weighed curves."""

    def __init__(self, guide: Guide, lookback: int, width: int) -> None:
        super().__init__()
        self.lags = lookback + guide.summaries
        self.skip = Dense(self.lags, guide.steps, bias=False, gain=0)
        weights = guide.sizes.outputs * guide.curves
        self.gate = Dense(width, weights, gain=0.1) if weights else None

    def forward(self, output: Tensor, hidden: Tensor, inputs: Inputs) -> Tensor:
        """`output` is (B, outputs, steps), and `hidden` (B, width)."""
        output = output + self.skip(inputs["lags"])[:, None]
        if self.gate:
            weights = self.gate(hidden).view(*output.shape[:2], -1)
            return output + weights.float() @ inputs["curves"]
        return output
