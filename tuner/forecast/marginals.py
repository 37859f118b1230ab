"""The whole distribution of each forecast value, from its few quantiles.

Between the quantiles it is linear in the normal score, so a normal forecast stays normal. Beyond
the outermost ones it has exponential tails, whose weight a backtest sets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from tuner.evaluation.metrics import naive_error, normal_scores
from tuner.family import Setup
from tuner.forecast.pipeline import median
from tuner.forecast.situation import Situation

RECENT_STEPS = 56
NODE_WIDTH = 0.025  # in probability, of the midpoint rule
# Where the quantiles hardly differ, as for rare sales, they say nothing of the tail. Such a value
# belongs to a series that is quiet throughout, or to a lull (a Sunday) of one that is not.
SPREAD, QUIET, LULL = range(3)
NARROW = 0.1  # of a series' mean change per step
FLAT_EXCESS = np.array([0, 0.5, 0.05])  # likewise, by kind


@dataclass(frozen=True)
class Corrections:
    """What a backtest adds to the quantiles."""

    below: tuple[float, ...] = (1.0, 1.0, 1.0)  # by kind, a factor on the weight of the tail
    above: tuple[float, ...] = (1.0, 1.0, 1.0)
    # Of the mean, in standard deviations: where the median is above the floor, and where it is not.
    shifts: tuple[float, ...] = (0.0, 0.0)


def recent_steps(season: int) -> int:
    """How much history shows the size of a series' changes."""
    return max(RECENT_STEPS, season)


@dataclass(frozen=True)
class Tail:
    """Beyond `edge`, with probability `mass`, lies an exponential distance of mean `scale`."""

    sign: int
    edge: np.ndarray
    kind: np.ndarray
    mass: np.ndarray
    scale: np.ndarray

    def quantile(self, beyond: float) -> np.ndarray:
        return self.edge + self.sign * self.scale * np.log(np.maximum(self.mass / beyond, 1))


@dataclass(frozen=True, eq=False)
class Marginals:
    forecast: np.ndarray  # (N, H, 1 + Q), finished
    setup: Setup
    situation: Situation
    corrections: Corrections = Corrections()

    @property
    def low(self) -> np.ndarray:
        return self.situation.limits.floor[:, None]

    @property
    def high(self) -> np.ndarray:
        return self.situation.limits.cap[:, None]

    @cached_property
    def changes(self) -> np.ndarray:
        """(2, N, 1) the mean absolute and the mean squared change per step, before the origin."""
        y, rows, origins = self.situation.panel.y, self.situation.rows, self.situation.origins
        columns = origins[:, None] - np.arange(recent_steps(self.setup.season), 0, -1)
        recent = np.where(columns >= 0, y[rows[:, None], columns.clip(0, y.shape[1] - 1)], np.nan)
        return np.stack([naive_error(recent, 1, power) for power in (1, 2)])[..., None]

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """(N, H, levels). Those that the forecast has come back unchanged."""
        below, above = self.tails
        found = []
        for level, weights in zip(levels, self._interpolation(levels), strict=True):
            if level < self._levels[0]:
                found.append(below.quantile(level).clip(self.low, None))
            elif level > self._levels[-1]:
                found.append(above.quantile(1 - level).clip(None, self.high))
            else:
                found.append(self._knots @ weights)
        return np.stack(found, axis=-1)

    def cumulants(self) -> np.ndarray:
        """(3, N, H) the mean, the variance and the third central moment."""
        first, last = self._levels[0], self._levels[-1]
        count = int(np.ceil((last - first) / NODE_WIDTH))
        moments = np.zeros((3, *self._centre.shape))  # about the median
        for weights in self._interpolation(np.linspace(first, last, 2 * count + 1)[1::2]):
            _add_powers(moments, self._knots @ weights - self._centre, (last - first) / count)
        for tail, beyond in zip(self.tails, (first, 1 - last), strict=True):
            edge, step = tail.edge - self._centre, tail.sign * tail.scale
            _add_powers(moments, edge, beyond)
            moments[0] += tail.mass * step
            moments[1] += tail.mass * 2 * step * (edge + step)
            moments[2] += tail.mass * 3 * step * (edge**2 + 2 * step * (edge + step))
        shift, second, third = moments
        variance = np.maximum(second - shift**2, 0)
        mean = self.forecast[..., 0]
        if not self.setup.wants_mean:
            correction = np.take(self.corrections.shifts, self.is_on_floor) * np.sqrt(variance)
            mean = np.clip(self._centre + shift + correction, self.low, self.high)
        return np.stack([mean, variance, third - shift * (3 * second - 2 * shift**2)])

    @property
    def is_on_floor(self) -> np.ndarray:
        return self._centre <= self.low + NARROW * self.changes[0]

    @cached_property
    def tails(self) -> tuple[Tail, Tail]:
        return self._tail(-1, self.corrections.below), self._tail(1, self.corrections.above)

    def _tail(self, sign: int, factors: Sequence[float]) -> Tail:
        end, (change, squared) = -(sign > 0), self.changes
        edge, beyond = self._knots[..., end], min(self._levels[end], 1 - self._levels[end])
        spread = np.abs(edge - self._centre)
        is_quiet = np.ptp(self._centre, axis=1, keepdims=True) <= NARROW * change
        kind = np.where(spread > NARROW * change, SPREAD, np.where(is_quiet, QUIET, LULL))
        # The expected distance past the edge. With factors of 1, that of a normal distribution.
        z = -NormalDist().inv_cdf(beyond)
        excess = spread * (NormalDist().pdf(z) / z - beyond if z else 0)
        excess = (excess + FLAT_EXCESS[kind] * change) * np.array(factors)[kind]
        room = np.maximum(self.high - edge if sign > 0 else edge - self.low, 0)
        excess = np.minimum(excess, beyond * room / 2)
        if self.setup.wants_mean and sign > 0:  # a series that has died has no tail left
            excess = np.minimum(excess, np.maximum(self.forecast[..., 0] - self.low, 0))
        # What is rare comes in jumps of the size that the series has shown.
        jump = np.where(kind == SPREAD, 0, squared / np.where(change > 0, change, 1))
        scale = np.maximum(excess / beyond, np.minimum(jump, room) / 2)
        return Tail(sign, edge, kind, excess / np.where(scale > 0, scale, 1), scale)

    @cached_property
    def _levels(self) -> list[float]:
        return sorted({*self.setup.levels, 0.5})

    @cached_property
    def _centre(self) -> np.ndarray:
        return median(self.forecast, self.setup.levels)[..., 0]

    @cached_property
    def _knots(self) -> np.ndarray:
        """(N, H, levels), the median among them."""
        if 0.5 in self.setup.levels:
            return self.forecast[..., 1:]
        return np.insert(self.forecast[..., 1:], self._levels.index(0.5), self._centre, axis=-1)

    def _interpolation(self, levels: Sequence[float] | np.ndarray) -> np.ndarray:
        """Per level, the weight of each knot."""
        wanted, known = normal_scores(levels), normal_scores(self._levels)
        return np.array([np.interp(wanted, known, knot) for knot in np.eye(len(known))]).T


def _add_powers(moments: np.ndarray, values: np.ndarray, mass: float) -> None:
    term = mass * values
    for moment in moments:
        moment += term
        term *= values
