"""Hyperopt's TPE for one family, as a function of that family's trials so far."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tuner.planning.space import Config, Space
from tuner.store.state import Trial

if TYPE_CHECKING:  # it takes most of a second to import, and the first trials do without it
    from hyperopt import Domain, Trials

STARTUP = 5  # scored trials before TPE replaces random draws; Hyperopt's own default is 20
GOOD_SHARE = 0.2
# Suggestion time grows with the history, so only the best and the latest are shown to TPE.
BEST_SHOWN, LATEST_SHOWN = 25, 125
TPE_DRAWS, RANDOM_DRAWS = 3, 60
ENUMERABLE = 20_000


def losses(trials: Sequence[Trial]) -> dict[int, float]:
    """Ranks by rung reached, then by the score at that rung: rungs are never mixed.

    A trial that failed by its own fault is worst. One without a score yet is left out.
    """
    failed = {t.number: math.inf for t in trials if t.state == "failed" and not t.blameless}
    standings = sorted(
        (-known[0], known[1], trial.number)
        for trial in trials
        if trial.state != "failed" and trial.is_comparable and (known := trial.best_known)
    )
    return failed | {number: float(rank) for rank, (*_, number) in enumerate(standings)}


class Search:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.searched = {name: d for name, d in space.dimensions.items() if d.size > 1}
        self._encodings: dict[int, dict] = {}

    @cached_property
    def domain(self) -> "Domain":
        from hyperopt import Domain, hp

        # Ordered values are searched by position, so that neighbours inform each other.
        expression = {
            name: hp.uniform(name, 0, 1) if d.is_ordered else hp.choice(name, range(len(d.values)))
            for name, d in self.searched.items()
        }
        return Domain(None, expression)

    def candidates(self, trials: Sequence[Trial], seed: Sequence[int]) -> Iterator[Config]:
        """Suggestions, best first, for the caller to take the first that is new and affordable."""
        rng, known = np.random.default_rng(seed), losses(trials)
        if self.searched and sum(map(math.isfinite, known.values())) >= STARTUP:
            history = self._history([trial for trial in trials if trial.number in known], known)
            for _ in range(TPE_DRAWS):
                yield self._suggest(history, int(rng.integers(2**31)))
        for _ in range(RANDOM_DRAWS):
            yield {name: d.at(rng.random()) for name, d in self.space.dimensions.items()}
        if self.space.size <= ENUMERABLE:
            yield from self.space.enumerate()

    def _history(self, trials: list[Trial], known: dict[int, float]) -> "Trials":
        from hyperopt import Trials

        best = sorted(trials, key=lambda trial: known[trial.number])[:BEST_SHOWN]
        shown = {trial.number: trial for trial in (*best, *trials[-LATEST_SHOWN:])}
        history = Trials()
        # `suggest` reads only this list; inserting documents would validate and copy each one.
        history.trials.extend(
            {"tid": number, "result": {"loss": known[number]}, "misc": self._encoded(trial)}
            for number, trial in shown.items()
        )
        return history

    def _encoded(self, trial: Trial) -> dict:
        if trial.number not in self._encodings:
            values = {
                name: [(d.position if d.is_ordered else d.values.index)(trial.params[name])]
                for name, d in self.searched.items()
            }
            active = {name: [trial.number] for name in values}
            self._encodings[trial.number] = {"tid": trial.number, "idxs": active, "vals": values}
        return self._encodings[trial.number]

    def _suggest(self, history: "Trials", seed: int) -> Config:
        from hyperopt import tpe

        number = max(document["tid"] for document in history.trials) + 1
        # Hyperopt's good set holds gamma * sqrt(n) trials; this makes it a share of n.
        gamma = GOOD_SHARE * math.sqrt(len(history.trials))
        (document,) = tpe.suggest(
            [number], self.domain, history, seed, n_startup_jobs=0, gamma=gamma, verbose=False
        )
        drawn = {name: values[0] for name, values in document["misc"]["vals"].items()}
        return {
            name: d.at(float(drawn.get(name, 0))) if d.is_ordered else d.values[drawn.get(name, 0)]
            for name, d in self.space.dimensions.items()
        }
