"""How one budget is shared among the families."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from tuner.store.state import Trial

GAP_SCALE = 0.04  # a family this far behind the leader gets 1/e of the leader's share
LEAST_SHARE = 0.04  # so that no family is shut out of a long job
BENEFIT_OF_DOUBT = 3  # trials; a family's gap counts for less until it has had about this many


def share(trials: Sequence[Trial], leader: float | None, cost: Callable[[Trial], float]) -> float:
    """A family's claim: larger near the lead, and while its seconds still buy improvements."""
    best, spent, productive = math.inf, 0.0, 0.0
    for trial in trials:
        spent += cost(trial)
        if trial.score is not None and trial.score < best:
            best, productive = trial.score, spent
    if leader is None or best == math.inf:
        return LEAST_SHARE if any(trial.state != "running" for trial in trials) else 0.5
    gap = (best - leader) / (abs(leader) or 1) * len(trials) / (len(trials) + BENEFIT_OF_DOUBT)
    return max(math.exp(-max(gap, 0) / GAP_SCALE) * (0.5 + 0.5 * productive / spent), LEAST_SHARE)


def by_claim(
    families: dict[str, list[Trial]],
    cost: Callable[[Trial], float],
    least: Mapping[str, float],
    aside: Collection[str] = (),
) -> list[str]:
    """Families with the most unspent share first. The price of a typical trial counts as spent.

    `least` are shares that hold whatever the scores. Families set `aside` do not count as the
    leader, since a blend needs the best of the others too.
    """
    rivals = (trials for name, trials in families.items() if name not in aside)
    scores = (trial.score for trials in rivals for trial in trials if trial.score is not None)
    leader = min(scores, default=None)

    def used(name: str) -> float:
        trials = families[name]
        if not trials:
            return 0
        claim = max(share(trials, leader, cost), least.get(name, 0))
        return sum(map(cost, trials)) * (1 + 0.5 / len(trials)) / claim

    return sorted(families, key=used)
