"""The distribution of a sum of forecasts, over a block of steps and a group of series.

Means add. The variance adds that of each value, a covariance for each two steps of one series, and
one for each two values of different series. With the skewness, that gives a gamma distribution's
quantiles. Nothing is drawn at random, and the cost is linear in the values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from tuner.evaluation.metrics import normal_scores
from tuner.forecast.marginals import Corrections

ALL_SERIES = ""  # the grouping that holds them all
MOST_SKEW = 4.0  # past this, the cube of Wilson and Hilferty (1931) is no longer a gamma's
FEWEST_DEGREES = 3.0


@dataclass(frozen=True)
class Link:
    """How errors move together, by the length of the block that is summed."""

    lengths: tuple[int, ...]
    correlations: tuple[float, ...]
    evidence: tuple[float, ...]  # degrees of freedom

    def at(self, length: int) -> np.ndarray:
        """The correlation and its evidence."""
        curves = (self.correlations, self.evidence)
        return np.array([np.interp(np.log(length), np.log(self.lengths), c) for c in curves])


UNSEEN = Link((1,), (0.3,), (FEWEST_DEGREES,))  # where the backtest had no such pair of values


@dataclass(frozen=True)
class JointErrors:
    """What a backtest showed of a model's errors, beyond what its quantiles say."""

    corrections: Corrections
    steps: Link  # within a series
    series: dict[str, Link]  # between series that agree in this id or static column


@dataclass(frozen=True)
class Terms:
    """What adds up in a sum. Each is (sums, blocks)."""

    count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray  # if all values were independent
    third: np.ndarray
    deviation: np.ndarray  # the standard deviation if all moved as one
    in_step: np.ndarray  # the variance if each series' steps moved as one

    @classmethod
    def of_blocks(cls, cumulants: np.ndarray, counted: np.ndarray, length: int) -> "Terms":
        """Per series. `counted` marks the (N, H) values that take part."""
        mean, variance, third = cumulants
        parts = (1, mean, variance, third, np.sqrt(variance))
        sums = [block_sums(np.where(counted, part, 0), length) for part in parts]
        return cls(*sums, in_step=sums[-1] ** 2)  # type: ignore[misc]

    def grouped(self, groups: np.ndarray) -> "Terms":
        return Terms(*(group_sums(getattr(self, field.name), groups) for field in fields(self)))

    def only(self, chosen: np.ndarray) -> "Terms":
        """Flat, at these positions."""
        return Terms(*(getattr(self, field.name).ravel()[chosen] for field in fields(self)))

    def quantiles(
        self, scores: np.ndarray, steps: float | np.ndarray, series: float | np.ndarray
    ) -> np.ndarray:
        """At normal `scores`, along a new last axis, given the two correlations."""
        variance = self.variance + steps * (self.in_step - self.variance)
        variance = np.maximum(variance + series * (self.deviation**2 - self.in_step), 0)
        # Exact both for independent values and for equal ones that move as one.
        own = np.where(self.variance > 0, self.variance, 1)
        skew = (self.third / own * (np.sqrt(variance) / own)).clip(-MOST_SKEW, MOST_SKEW)[..., None]
        skew = np.where(np.abs(skew) < 1e-4, 1e-4, skew)
        root = np.maximum(1 + skew * (scores - skew / 6) / 6, 0)
        return self.mean[..., None] + np.sqrt(variance)[..., None] * 2 * (root**3 - 1) / skew


def block_sums(values: np.ndarray, length: int) -> np.ndarray:
    """(N, H) to (N, blocks). The last block may be shorter."""
    return np.add.reduceat(values, np.arange(0, values.shape[1], length), axis=1)


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of the rows. `groups` number them from 0, with no number unused."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.add.reduceat(values[order], starts, axis=0)


def sum_quantiles(
    terms: Terms,
    groups: np.ndarray,
    groupings: Mapping[str, np.ndarray],
    errors: JointErrors,
    length: int,
    levels: Sequence[float],
) -> np.ndarray:
    """(groups, blocks, levels) for the groups' `terms`. `groupings` code each series by column.

    A group's series move together as those of the closest grouping that holds them all.
    """
    within, evidence = errors.steps.at(length)
    links = np.tile(errors.series.get(ALL_SERIES, UNSEEN).at(length), (len(terms.mean), 1))
    member = np.unique(groups, return_index=True)[1]
    for name in (name for name in errors.series if name in groupings):
        codes, link = groupings[name], errors.series[name].at(length)
        is_inside = np.bincount(groups, codes != codes[member][groups]) == 0
        links[is_inside & (links[:, 0] < link[0])] = link
    degrees = np.where(np.bincount(groups) > 1, links[:, 1], evidence)
    return terms.quantiles(_student(levels, degrees)[:, None], within, links[:, :1])


def _student(levels: Sequence[float], degrees: np.ndarray) -> np.ndarray:
    """Student's t by Fisher's expansion: a spread learned from few sums may be too small."""
    z, degrees = normal_scores(levels), np.maximum(degrees, FEWEST_DEGREES)[:, None]
    return z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
