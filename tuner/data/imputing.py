"""Draws a covariate's missing values, so that they cannot be told from the given ones.

Each series is fitted with a simple process, and a path of that process is drawn through its given
values. Such a path has the same distribution whichever steps were given.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

BLOCK_CELLS = 2**20
PERSISTENCES = 1 - np.geomspace(1e-4, 1, 24)  # the candidates, from one step to the next
SCORES = np.linspace(-5, 5, 1001)
RANKS = np.array([NormalDist().cdf(score) for score in SCORES])
RARELY_REPEATS = 0.2


@dataclass(frozen=True)
class Given:
    """The values that are there, row by row."""

    shape: tuple[int, ...]
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.row)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Per row, the position of its first value."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def later(self) -> np.ndarray:
        """Positions of the values that follow another in their row."""
        return np.flatnonzero(np.diff(self.row) == 0) + 1

    @cached_property
    def gaps(self) -> np.ndarray:
        return self.column[self.later] - self.column[self.later - 1]

    def upcoming(self) -> np.ndarray:
        """Per cell, the position of the row's value at or after it; one past the last if none."""
        position = np.full(self.shape, len(self.row))
        position[self.row, self.column] = np.arange(len(self.row))
        return np.minimum.accumulate(position[:, ::-1], axis=1)[:, ::-1]


def impute(values: np.ndarray, rng: np.random.Generator, *, numeric: bool) -> np.ndarray:
    """(S, T) with NaN only in the rows that have no value at all."""
    blank, result = np.isnan(values), values.copy()
    rows = np.flatnonzero(blank.any(axis=1) & ~blank.all(axis=1))
    size = max(BLOCK_CELLS // values.shape[1], 1)
    for block in (rows[at : at + size] for at in range(0, len(rows), size)):
        row, column = np.nonzero(~blank[block])
        given = Given((len(block), values.shape[1]), row, column, values[block[row], column])
        result[block] = np.where(blank[block], _path(given, rng, numeric), values[block])
    return result


def _path(given: Given, rng: np.random.Generator, numeric: bool) -> np.ndarray:
    later = given.later
    alike = pd.Series(given.value).groupby([given.row, given.value]).transform("size").to_numpy()
    redrawn_alike = (alike[later] - 1) / (given.counts[given.row[later]] - 1)
    same = given.value[later] == given.value[later - 1]

    def likelihood(kept: np.ndarray) -> np.ndarray:
        return np.log(np.where(same, kept + (1 - kept) * redrawn_alike, 1 - kept))

    persistence = _persistence(given, likelihood, rng)
    if (
        numeric
        and len(later)
        and persistence.mean() < 0.5
        and redrawn_alike.mean() < RARELY_REPEATS
    ):
        return _drifting(given, rng, is_discrete=(alike > 1).mean() > 0.5)
    kept = persistence[given.row[later]] ** given.gaps
    unchanged = same & (rng.random(len(later)) * (kept + (1 - kept) * redrawn_alike) < kept)
    return _jumping(given, persistence, unchanged, rng)


def _persistence(
    given: Given, likelihood: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """One of PERSISTENCES per row, from its posterior under a prior that all rows shape.

    `likelihood` gives the log-likelihood of each later value, from the persistence over its gap.
    """
    rows, lags = given.row[given.later], np.arange(given.shape[1])
    each = (likelihood((value**lags)[given.gaps]) for value in PERSISTENCES)
    logs = np.stack([np.bincount(rows, terms, given.shape[0]) for terms in each], axis=1)
    evidence, prior = np.exp(logs - logs.max(axis=1, keepdims=True)), np.ones(len(PERSISTENCES))
    for _ in range(20):  # expectation-maximisation
        posterior = evidence * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        prior = posterior.mean(axis=0)
    return PERSISTENCES[(posterior.cumsum(axis=1) > rng.random((len(logs), 1))).argmax(axis=1)]


def _jumping(
    given: Given, persistence: np.ndarray, unchanged: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A value that holds, as a price or a flag does, until it is redrawn from the row's own."""
    later, columns = given.later, np.arange(given.shape[1])
    # A gap that has changed has a first redraw, after a geometric wait that is cut at its length.
    stay = np.maximum(persistence[given.row[later]], 1e-12)
    wait = np.log1p(-rng.random(len(later)) * (1 - stay**given.gaps)) // np.log(stay) + 1
    first = np.full(len(given.row) + 1, -1.0)
    first[later] = np.where(unchanged, np.inf, given.column[later - 1] + wait)
    first = first[given.upcoming()]
    by_chance = rng.random(given.shape) >= persistence[:, None]
    redrawn = (columns == 0) | (columns == first) | (by_chance & (columns > first))
    row = np.nonzero(redrawn)[0]
    runs = given.value[given.firsts[row] + rng.integers(given.counts[row])]
    run = redrawn.cumsum().reshape(given.shape) - 1
    runs[run[given.row, given.column]] = given.value
    return runs[run]


def _drifting(given: Given, rng: np.random.Generator, *, is_discrete: bool) -> np.ndarray:
    """A value that moves at every step, as a temperature does: AR(1) in its normal scores."""
    later, counts = given.later, given.counts
    ranks = pd.Series(given.value).groupby(given.row).rank().to_numpy()
    scores = np.interp((ranks - 0.5) / counts[given.row], RANKS, SCORES)
    now, before = scores[later], scores[later - 1]

    def likelihood(kept: np.ndarray) -> np.ndarray:
        return -0.5 * (np.log1p(-(kept**2)) + (now - kept * before) ** 2 / (1 - kept**2))

    persistence = _persistence(given, likelihood, rng)[:, None]
    # Each step follows from the one before, and is drawn toward the next given value.
    upcoming, columns = given.upcoming(), np.arange(given.shape[1])
    link = persistence ** (np.append(given.column, np.inf)[upcoming] - columns)
    carried = persistence * (columns > 0)
    variance = 1 - carried**2
    gain = variance * link / (link**2 * variance + 1 - link**2)
    free = np.maximum(1 - gain * link, 0)
    path = gain * np.append(scores, 0)[upcoming]
    path += np.sqrt(variance * free) * rng.standard_normal(given.shape)
    carried *= free
    for column in columns[1:]:
        path[:, column] += carried[:, column] * path[:, column - 1]
    position = np.clip(
        np.interp(path, SCORES, RANKS) * counts[:, None] - 0.5, 0, counts[:, None] - 1
    )
    position = position.round() if is_discrete else position
    in_order = given.value[np.lexsort((given.value, given.row))]
    return np.interp(given.firsts[:, None] + position, np.arange(len(in_order)), in_order)
