"""How long work will take, from the cost estimates and the fits seen so far."""

from collections import defaultdict, deque
from statistics import median

from tuner.costs import DataSize, estimate
from tuner.family import Params
from tuner.store.state import Event, JobState, Trial

MEMORY = 15  # fits


class Pace:
    def __init__(self, size: DataSize, state: JobState) -> None:
        self.size = size
        self._ratios: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MEMORY))
        for trial in state.trials.values():
            for result in trial.results:
                self.observe(trial, result)

    def observe(self, trial: Trial, result: Event) -> None:
        self._ratios[trial.model].append(self._ratio(trial, result))

    def estimated(self, model: str, params: Params, steps: int | None = None) -> float:
        """Independent of any clock, so that decisions based on it repeat."""
        return estimate(
            model, params, self.size, params.get("steps", 0) if steps is None else steps
        )

    def expected(self, model: str, params: Params, steps: int | None = None) -> float:
        """Seconds on this hardware. The extra 1 outvotes a first fit that imported and compiled."""
        return self.estimated(model, params, steps) * _typical([1, *self._ratios[model]])

    def refit(self, trial: Trial) -> float:
        """Seconds for one more whole fit of a trial that has been seen."""
        ratios = [self._ratio(trial, result) for result in trial.results]
        if len(ratios) < 2:
            return self.expected(trial.model, trial.params)
        return self.estimated(trial.model, trial.params) * _typical(ratios)

    def _ratio(self, trial: Trial, result: Event) -> float:
        return float(
            result["seconds"] / self.estimated(trial.model, trial.params, result["trained"])
        )


def _typical(ratios: list[float]) -> float:
    return median(ratios) if len(ratios) > 2 else min(min(ratios) * 2, max(ratios))
