"""Chooses what to ship, from out-of-fold forecasts: one model, or a weighted mean of several."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import PROBABILISTIC, Truth

ROUNDS = 12
FIXED_SHARES = (0.5, 0.3, 0.15, 0)
MAX_MEMBERS = 10
LEAST_WEIGHT = 0.03
SAMPLE_VALUES = 40_000  # per fold; choosing weights must take a moment, not minutes


@dataclass(frozen=True)
class Block:
    """Some out-of-fold points, and every candidate's forecasts of them."""

    truth: Truth
    forecasts: np.ndarray  # (candidates, N, H, columns)

    def score(self, metric: str, weights: np.ndarray) -> float:
        used = np.flatnonzero(weights)
        return self.truth.score(metric, np.tensordot(weights[used], self.forecasts[used], 1))


def choose_weights(
    truths: Sequence[Truth],
    forecasts: Mapping[int, Sequence[np.ndarray]],
    metric: str,
    costs: Mapping[int, float],
    budget: float,
    fixed: Collection[int] = (),
) -> dict[int, float]:
    """Weights by candidate, whose refits together cost at most `budget`. Candidates: best first.

    A search flatters its winners on the folds that it saw. So part of the weight is chosen among
    the `fixed` candidates alone, which no search picked, as far as the best one is still beaten.
    """
    numbers = np.array(list(forecasts))
    prices = np.array([costs[number] for number in numbers])
    blocks = _blocks(truths, list(forecasts.values()), metric)
    if len(blocks) < 2:
        return {int(numbers[0]): 1.0}

    def loss(weights: np.ndarray) -> float:
        return sum(block.score(metric, weights) for block in blocks)

    among_all = among_fixed = _selected(blocks, metric, np.arange(len(numbers)), prices, budget)
    if 0 < len(pool := np.flatnonzero(np.isin(numbers, list(fixed)))) < len(numbers):
        among_fixed = _selected(blocks, metric, pool, prices, budget)
    best = np.eye(len(numbers))[0]
    mixes = (share * among_fixed + (1 - share) * among_all for share in FIXED_SHARES)
    options = (_trimmed(mix, prices, budget) for mix in mixes)
    weights = next((option for option in options if loss(option) < loss(best)), best)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return dict(zip(numbers[order].tolist(), weights[order].tolist(), strict=True))


def _trimmed(weights: np.ndarray, prices: np.ndarray, budget: float) -> np.ndarray:
    """Only the heaviest members that the budget pays for."""
    kept: list[int] = []
    for position in np.argsort(-weights, kind="stable"):
        affordable = prices[[*kept, position]].sum() <= budget and len(kept) < MAX_MEMBERS
        if not kept or (weights[position] >= LEAST_WEIGHT and affordable):
            kept.append(int(position))
    weights = weights * np.isin(np.arange(len(weights)), kept)
    return weights / weights.sum()


def _blocks(
    truths: Sequence[Truth], forecasts: list[Sequence[np.ndarray]], metric: str
) -> list[Block]:
    """One block per fold. A lone fold is cut in two, by time if it has several origins."""
    columns = slice(None) if metric in PROBABILISTIC else slice(1)
    blocks = []
    for fold, truth in enumerate(truths):
        size = max(SAMPLE_VALUES // forecasts[0][fold][0, :, columns].size, 2)
        sample = np.random.default_rng(0).permutation(len(truth.y))[:size]
        sample = sample[np.argsort(truth.origins[sample], kind="stable")]
        for part in filter(len, np.array_split(sample, 2 if len(truths) == 1 else 1)):
            stacked = np.stack([forecast[fold][part][..., columns] for forecast in forecasts])
            blocks.append(Block(truth.only(part), stacked))
    return blocks


def _selected(
    blocks: list[Block], metric: str, pool: np.ndarray, prices: np.ndarray, budget: float
) -> np.ndarray:
    """The mean of the greedy selections that each leave out one block: steadier than any one."""
    parts = ([block for block in blocks if block is not held] for held in blocks)
    return np.mean([_greedy(part, metric, pool, prices, budget) for part in parts], axis=0)


def _greedy(
    blocks: list[Block], metric: str, pool: np.ndarray, prices: np.ndarray, budget: float
) -> np.ndarray:
    """Each round adds the candidate that helps most, with replacement (Caruana et al., 2004)."""
    counts, totals = np.zeros(len(prices)), [np.zeros(b.forecasts.shape[1:]) for b in blocks]

    def loss_with(candidate: int) -> float:
        size = counts.sum() + 1
        return sum(
            block.truth.score(metric, (total + block.forecasts[candidate]) / size)
            for block, total in zip(blocks, totals, strict=True)
        )

    for done in range(ROUNDS):
        left = budget - prices[counts > 0].sum() if done else np.inf
        chosen = min((c for c in pool if counts[c] or prices[c] <= left), key=loss_with)
        counts[chosen] += 1
        for block, total in zip(blocks, totals, strict=True):
            total += block.forecasts[chosen]
    return counts / ROUNDS
