"""Weights for a blend, from out-of-fold forecasts and from what each family usually deserves.

A few folds cannot tell good candidates apart, and a search flatters its winners on them. So each
round of greedy selection (Caruana et al., 2004) is shared among the candidates by their prior
weight and by how much they help. The less evidence there is, the more the prior counts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import PROBABILISTIC, Truth

ROUNDS = 10
# A candidate that helps less than another by this share of the loss gets 1/e of its part, if
# there is one origin to go by.
TEMPERATURE = 0.5
# The best candidate is flattered by chance, so a blend may trail it by this share, likewise.
TOLERANCE = 0.15
COOLING = (1, 1 / 2, 1 / 4, 1 / 10, 1 / 50)
SEARCHED_SHARE = 0.5  # of a family's prior weight, for all the trials that its search picked
MAX_MEMBERS = 10
LEAST_WEIGHT = 0.03
SAMPLE_VALUES = 40_000  # per fold; choosing weights must take a moment, not minutes


@dataclass(frozen=True)
class Candidate:
    number: int
    forecasts: Sequence[np.ndarray]  # per fold
    family: str = ""
    trust: float = 1  # its family's prior weight
    cost: float = 0  # seconds to refit it
    is_fixed: bool = True  # no search picked it, so its score is not flattered
    least_weight: float = 0  # if the folds are too short to show its worth


@dataclass(frozen=True)
class _Block:
    """Some of a fold's points, and every candidate's forecasts of them."""

    truth: Truth
    forecasts: np.ndarray  # (candidates, N, H, columns)

    def blend(self, weights: np.ndarray) -> np.ndarray:
        return np.tensordot(weights, self.forecasts, 1)


def choose_weights(
    truths: Sequence[Truth], candidates: Sequence[Candidate], metric: str, budget: float
) -> dict[int, float]:
    """By candidate, heaviest first. Their refits together cost at most `budget`.

    Candidates come best first. The prior counts as far as the blend keeps up with that one.
    """
    blocks = [_block(truth, candidates, fold, metric) for fold, truth in enumerate(truths)]

    def loss(weights: np.ndarray) -> float:
        return sum(block.truth.score(metric, block.blend(weights)) for block in blocks)

    weights = best = np.eye(len(candidates))[0]
    if len(candidates) > 1 and (least := loss(best)) > 0:
        prior, doubt = _prior(candidates), least / _evidence(truths) ** 0.5
        tried = (_selected(blocks, metric, prior, doubt * TEMPERATURE * c) for c in COOLING)
        trimmed = (_trimmed(found, candidates, budget) for found in tried)
        weights = next(
            (found for found in trimmed if loss(found) < least + doubt * TOLERANCE), best
        )
    for position, candidate in enumerate(candidates):
        if candidate.least_weight > weights[position]:
            weights = weights * (1 - candidate.least_weight) / (1 - weights[position])
            weights[position] = candidate.least_weight
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return {candidates[position].number: float(weights[position]) for position in order}


def _block(truth: Truth, candidates: Sequence[Candidate], fold: int, metric: str) -> _Block:
    columns = slice(None) if metric in PROBABILISTIC else slice(1)
    size = max(SAMPLE_VALUES // candidates[0].forecasts[fold][0, :, columns].size, 2)
    sample = np.sort(np.random.default_rng(0).permutation(len(truth.y))[:size])
    stacked = np.stack([c.forecasts[fold][sample][..., columns] for c in candidates])
    return _Block(truth.only(sample), stacked)


def _evidence(truths: Sequence[Truth]) -> float:
    """In origins. Series share their shocks, so more of them add little."""
    origins = sum(len(np.unique(truth.origins)) for truth in truths)
    return float(origins * (sum(len(truth.y) for truth in truths) / origins) ** 0.25)


def _prior(candidates: Sequence[Candidate]) -> np.ndarray:
    sizes = Counter((candidate.family, candidate.is_fixed) for candidate in candidates)

    def share(family: str, is_fixed: bool) -> float:
        part = 1 - SEARCHED_SHARE if is_fixed else SEARCHED_SHARE
        return (part if sizes[family, not is_fixed] else 1) / sizes[family, is_fixed]

    return np.array([c.trust * share(c.family, c.is_fixed) for c in candidates])


def _selected(
    blocks: Sequence[_Block], metric: str, prior: np.ndarray, temperature: float
) -> np.ndarray:
    weights = np.zeros(len(prior))
    for part in 1 / np.arange(1, ROUNDS + 1):
        losses = np.zeros(len(prior))
        for block in blocks:
            rest = (1 - part) * block.blend(weights)
            losses += [block.truth.score(metric, rest + part * own) for own in block.forecasts]
        shares = prior * np.exp((losses.min() - losses) / (part * temperature))
        weights = (1 - part) * weights + part * shares / shares.sum()
    return weights


def _trimmed(weights: np.ndarray, candidates: Sequence[Candidate], budget: float) -> np.ndarray:
    """The members that the budget pays for. Those of a family inherit their relatives' weight."""
    families = np.unique([candidate.family for candidate in candidates], return_inverse=True)[1]
    totals = np.bincount(families, weights)[families]
    # A family's best claims all of its weight, and each further one what is left after those.
    claims = np.zeros(len(weights))
    for family in np.unique(families):
        own = np.flatnonzero(families == family)
        own = own[np.argsort(weights[own], kind="stable")]
        claims[own] = np.cumsum(weights[own]) / np.arange(len(own), 0, -1)
    kept, spent = np.zeros(len(weights), bool), 0.0
    for position in np.argsort(-claims, kind="stable"):
        cost = candidates[position].cost
        has_room = spent + cost <= budget and kept.sum() < MAX_MEMBERS
        if not kept.any() or (claims[position] >= LEAST_WEIGHT and has_room):
            kept[position], spent = True, spent + cost
    shares = weights * kept / np.maximum(np.bincount(families, weights * kept)[families], 1e-300)
    return shares * totals / (shares * totals).sum()
