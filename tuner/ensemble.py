"""Chooses what to ship, from out-of-fold forecasts: one model, or a weighted mean of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tuner.metrics import PROBABILISTIC, Truth

ROUNDS = 12
MAX_MEMBERS = 8
LEAST_WEIGHT = 0.04
SAMPLE_VALUES = 40_000  # per fold; choosing weights must take a moment, not minutes


def blend(forecasts: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Averaging ordered quantiles keeps them ordered."""
    total = np.zeros(forecasts[0].shape)
    for forecast, weight in zip(forecasts, weights, strict=True):
        total += weight * forecast
    return total


@dataclass(frozen=True)
class Block:
    """Some out-of-fold points, and every candidate's forecasts of them."""

    truth: Truth
    forecasts: np.ndarray  # (candidates, N, H, columns)

    def score(self, metric: str, weights: np.ndarray) -> float:
        return self.truth.score(metric, np.tensordot(weights, self.forecasts, 1))


def choose_weights(
    truths: Sequence[Truth],
    forecasts: Mapping[int, Sequence[np.ndarray]],
    metric: str,
    costs: Mapping[int, float],
    budget: float,
) -> dict[int, float]:
    """Weights by candidate, whose refits together cost at most `budget`. Candidates: best first.

    Greedy selection (Caruana et al., 2004) is repeated with each fold left out. An ensemble is
    returned only if, on the folds left out, it beats picking the single best in the same way.
    """
    numbers = list(forecasts)
    prices = np.array([costs[number] for number in numbers])
    blocks = _blocks(truths, list(forecasts.values()), metric)
    if len(blocks) < 2:
        return {numbers[0]: 1.0}

    gain, selections = 0.0, []
    for held in blocks:
        path = _greedy([block for block in blocks if block is not held], metric, prices, budget)
        gain += held.score(metric, path[0]) - held.score(metric, path[-1])
        selections.append(path[-1])
    if gain <= 0:
        return {numbers[0]: 1.0}

    # The mean of the selections is steadier than any one of them.
    weights, kept = np.mean(selections, axis=0), list[int]()
    for position in np.argsort(-weights, kind="stable")[:MAX_MEMBERS]:
        affordable = prices[[*kept, position]].sum() <= budget
        if not kept or (weights[position] >= LEAST_WEIGHT and affordable):
            kept.append(int(position))
    return {numbers[position]: float(weights[position] / weights[kept].sum()) for position in kept}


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


def _greedy(
    blocks: list[Block], metric: str, prices: np.ndarray, budget: float
) -> list[np.ndarray]:
    """The weights after each round of adding the candidate that helps most, with replacement."""
    counts, path = np.zeros(len(prices)), list[np.ndarray]()
    for done in range(ROUNDS):
        options = [(counts + one) / (done + 1) for one in np.eye(len(prices))]
        allowed = max(budget, prices[counts > 0].sum()) if done else np.inf
        options = [weights for weights in options if prices[weights > 0].sum() <= allowed]
        path.append(min(options, key=lambda w: sum(block.score(metric, w) for block in blocks)))
        counts = np.round(path[-1] * (done + 1))
    return path
