"""What the last few periods before a window say about its season."""

import torch
from torch import Tensor

from tuner.models.neural.scaling import Scaled, repeat_cycle
from tuner.models.neural.windows import Batch

FADE = 0.85  # a period's weight in the seasonal shape, against that of the period after it


class Profiles:
    """Reads the last `count` periods of each window, less those that are only padding."""

    CURVES, SUMMARIES = 4, 6

    def __init__(self, period: int, count: int, device: str) -> None:
        self.period, self.count = period, count
        back = torch.arange(count, 0, -1, device=device)
        self.spans = torch.stack([back <= span for span in (1, max(count // 4, 2), count)]).float()
        self.needed_age = (back > 1) * back * period
        self.fading = FADE**back
        self.ramp = torch.arange(period, device=device) - (period - 1) / 2

    def curves(self, scaled: Scaled, batch: Batch, steps: int) -> tuple[Tensor, Tensor]:
        """The mean cycle of the latest, the recent and all the periods, and the spread about it.

        Returns (B, CURVES, steps) and (B, SUMMARIES), in the units of the output.
        """
        history, base, unit = scaled.history, scaled.base[:, None], scaled.unit[:, None]
        cycles, real = self._cycles(history, batch)
        weights = self.spans * real[:, None]
        weights /= weights.sum(dim=2, keepdim=True)
        means = weights @ cycles
        spread = weights[:, 2:] @ (cycles - means[:, 2:]).abs_()
        curves = torch.cat([repeat_cycle(means, steps) - base, repeat_cycle(spread, steps)], dim=1)
        levels = means.mean(dim=2) - base.mean(dim=2)
        surprises = history[:, -1:] - means[:, 1:, -1]
        summaries = torch.cat([levels, surprises, spread.mean(dim=2)], dim=1)
        return curves / unit, (summaries / scaled.unit).clamp_(-20, 20)

    def seasonal_part(self, history: Tensor, batch: Batch, steps: int) -> tuple[Tensor, Tensor]:
        """The season alone, over the history and over the steps after it."""
        cycles, real = self._cycles(history, batch)
        levels, count = cycles.mean(dim=2), real.sum(dim=1, keepdim=True)
        rise = levels[:, -1:] - levels.gather(1, self.count - count)
        trend = rise / ((count - 1).clamp(min=1) * self.period) * self.ramp
        deviations = (cycles - levels[..., None]).sub_(trend[:, None])
        weights = real * self.fading
        weights /= weights.sum(dim=1, keepdim=True)
        shape = (weights[:, None] @ deviations)[:, 0]

        # A shape that is mostly noise shrinks towards none (James and Stein, 1961).
        power = shape.square().mean(dim=1, keepdim=True)
        variances = torch.linalg.vector_norm(deviations, dim=2).square_() / self.period
        total = (weights * variances).sum(dim=1, keepdim=True)
        share = weights.square().sum(dim=1, keepdim=True)
        noise = (total - power) * share / (1 - share).clamp(min=0.1)
        shape *= (1 - noise / (power + 1e-9)).clamp_(0, 1)

        # 1 where a step is real and 0 before, as floats: a mask of this size costs far more.
        length = history.shape[1]
        times = -(-length // self.period)
        back = torch.arange(times * self.period, 0, -1.0, device=shape.device)
        past = ((batch.age()[:, None] + 1).float() - back).clamp_(0, 1)
        past.unflatten(1, (times, self.period)).mul_(shape[:, None])
        return past[:, -length:], repeat_cycle(shape, steps)

    def _cycles(self, history: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """(B, count, period) values, and (B, count) whether each period is real."""
        cycles = history[:, -self.count * self.period :].unflatten(1, (self.count, self.period))
        return cycles, self.needed_age <= batch.age()[:, None]
