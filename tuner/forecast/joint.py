"""Learns from a backtest what sums need: the weight of the tails, and how errors move together."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tuner.forecast.calibration import NARROWEST
from tuner.forecast.marginals import Corrections, Marginals, Tail, normal_scores
from tuner.forecast.sums import (
    ALL_SERIES,
    UNSEEN,
    JointErrors,
    Link,
    Terms,
    block_sums,
    group_sums,
)

PRIOR_VALUES = 100  # the weight of a normal tail against those seen
LARGEST_MISS = 10  # in a forecast's own spreads, so that one typing error does not set a tail
LEVELS = np.array([0.05, 0.1, 0.25, 0.75, 0.9, 0.95])  # at which a correlation is judged
# Above 1, a correlation also makes up for quantiles that are too narrow.
CORRELATIONS = np.append(0, np.geomspace(1e-5, 2, 40))
SAMPLE_SUMS = 1000
MOST_GROUPINGS = 8
FEWEST_ORIGINS = 3


def learn(
    marginals: Marginals, y: np.ndarray, origins: np.ndarray, groupings: Mapping[str, np.ndarray]
) -> JointErrors:
    """From N forecasts of `y`. `groupings` code each one's series by an id or static column."""
    seen = ~np.isnan(y)
    corrections = _corrections(marginals, y, origins)
    cumulants = replace(marginals, corrections=corrections).cumulants()
    y = _at_full_size(y, *cumulants[:2])

    named = {ALL_SERIES: np.zeros(len(y), int), **groupings}
    groups = {name: _numbered(origins, codes) for name, codes in named.items()}
    several = [name for name, found in groups.items() if found.max() + 1 < len(y)]
    times, horizon = np.unique(origins, return_inverse=True)[1], y.shape[1]
    steps, series = [], {name: list[tuple]() for name in several[: MOST_GROUPINGS + 1]}
    for length in sorted({min(2**power, horizon) for power in range(horizon.bit_length() + 1)}):
        terms, actual = (
            Terms.of_blocks(cumulants, seen, length),
            block_sums(np.where(seen, y, 0), length),
        )
        steps.append((length, *_fitted(terms, actual, times, None)))
        for name, found in series.items():
            together = terms.grouped(groups[name]), group_sums(actual, groups[name])
            member = np.unique(groups[name], return_index=True)[1]
            found.append((length, *_fitted(*together, times[member], steps[-1][1])))
    links = {name: Link(*zip(*found, strict=True)) for name, found in series.items()}
    return JointErrors(corrections, Link(*zip(*steps, strict=True)), links)


def _at_full_size(y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Errors that were smaller than forecast are enlarged, or calm times would hide their links."""
    total = np.where(np.isnan(y), 0, variance).sum(axis=1)
    squares = np.nansum((y - mean) ** 2, axis=1)[total > 0] / total[total > 0]
    size = np.sqrt(squares.clip(0, LARGEST_MISS).mean()) if squares.any() else 1
    return mean + (y - mean) / np.clip(size, NARROWEST, 1)


def _numbered(origins: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.unique(origins * (codes.max() + 1) + codes, return_inverse=True)[1]


def _corrections(marginals: Marginals, y: np.ndarray, origins: np.ndarray) -> Corrections:
    spread = np.ptp(marginals.forecast, axis=2).mean(axis=1, keepdims=True)
    size = spread + np.sqrt(marginals.changes[1])
    tails = Corrections(*(_tail_factors(tail, y, size) for tail in marginals.tails))
    mean, variance, _ = replace(marginals, corrections=tails).cumulants()
    unit, used = np.where(size > 0, size, np.inf), ~np.isnan(y) & (variance > 0)
    miss, deviation = (
        ((y - mean) / unit).clip(-LARGEST_MISS, LARGEST_MISS),
        np.sqrt(variance) / unit,
    )
    groups, shifts = np.unique(origins, return_inverse=True)[1], []
    for part in (used & ~marginals.is_on_floor, used & marginals.is_on_floor):
        by_origin = (
            np.bincount(groups, np.where(part, v, 0).sum(axis=1)) for v in (miss, deviation)
        )
        shifts.append(_lasting_ratio(*by_origin))
    return replace(tails, shifts=tuple(shifts))


def _lasting_ratio(misses: np.ndarray, deviations: np.ndarray) -> float:
    """Their ratio, less what two standard errors explain. One good month is no bias."""
    if (count := np.count_nonzero(deviations)) < FEWEST_ORIGINS or not misses.sum():
        return 0.0
    ratio = misses.sum() / deviations.sum()
    noise = ((misses - ratio * deviations) ** 2).sum() * count / (count - 1) / deviations.sum() ** 2
    return float(ratio * max(1 - 4 * noise / ratio**2, 0))


def _tail_factors(tail: Tail, y: np.ndarray, size: np.ndarray) -> tuple[float, ...]:
    """By kind, how far values went past the edge, against how far they were expected to."""
    used = ~np.isnan(y) & (size > 0) & (tail.mass > 0)
    size, kind = np.broadcast_to(size, y.shape)[used], tail.kind[used]
    past = (tail.sign * (y - tail.edge)[used] / size).clip(0, LARGEST_MISS)
    count, seen, expected = (
        np.bincount(kind, values, len(Corrections.below))
        for values in (None, past, (tail.mass * tail.scale)[used] / size)
    )
    ratio = seen / np.where(expected > 0, expected, 1)
    return tuple(((count * ratio + PRIOR_VALUES) / (count + PRIOR_VALUES)).tolist())


def _fitted(
    terms: Terms, actual: np.ndarray, times: np.ndarray, steps: float | None
) -> tuple[float, float]:
    """A correlation, judged by the pinball loss of its quantiles, and the evidence for it.

    It is that between series if the one between `steps` is given. `times` number the rows' origins.
    """
    usable = np.flatnonzero(terms.deviation > 0)
    if not len(usable):
        return UNSEEN.correlations[0], UNSEEN.evidence[0]
    chosen = np.random.default_rng(0).choice(usable, min(len(usable), SAMPLE_SUMS), replace=False)
    terms, tried = terms.only(chosen), CORRELATIONS[:, None]
    both = (tried, 0.0) if steps is None else (steps, tried)
    miss = actual.ravel()[chosen, None] - terms.quantiles(normal_scores(LEVELS), *both)
    loss = (miss * (LEVELS - (miss < 0)) / terms.deviation[:, None]).sum(axis=2)
    origins = np.unique(times[chosen // actual.shape[1]], return_inverse=True)[1]
    best = _largest_plausible(group_sums(loss.T, origins))
    # Sums from one origin share their shocks, so together they count for two at most.
    count = origins.max() + 1
    return float(CORRELATIONS[best]), float(min(np.sqrt(count * len(usable)), 2 * count))


def _largest_plausible(losses: np.ndarray) -> int:
    """Of (origins, correlations), the last column within one standard error of the best.

    The folds chose the model, and calm ones say little of rough times, so doubt widens a sum.
    """
    best = int(losses.sum(axis=0).argmin())
    if len(losses) < 2:
        return best
    extra = losses[:, best:] - losses[:, best, None]
    is_worse = extra.mean(axis=0) > extra.std(axis=0, ddof=1) / np.sqrt(len(losses))
    return best + int(np.append(is_worse, True).argmax()) - 1 if extra.any() else best
