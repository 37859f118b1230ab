"""How long work will take, from the families' own estimates and the fits seen so far."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from tuner.evaluation.folds import Fold
from tuner.evaluation.layout import forecasts_in, outlook_size
from tuner.family import COSTLY_FORECAST, Params
from tuner.planning.plan import Plan
from tuner.store.events import Scored
from tuner.store.state import JobState, Trial

MEMORY = 15  # fits


class Parts(NamedTuple):
    """Of one fit and its scoring: seconds, or measured seconds over estimated ones."""

    fixed: float
    steps: float
    forecasts: float


class Pace:
    def __init__(self, plan: Plan, state: JobState) -> None:
        self.plan, self.size = plan, plan.size
        self._ratios: dict[str, deque[Parts]] = defaultdict(lambda: deque(maxlen=MEMORY))
        self._loading: dict[str, float] = {}
        for trial in state.trials.values():
            for result in trial.results:
                self.observe(trial, result)

    def observe(self, trial: Trial, result: Scored) -> None:
        self._ratios[trial.model].append(self._ratio(trial, result))
        loading = result.timing.loading if result.timing else 0
        self._loading[trial.model] = max(self._loading.get(trial.model, 0), loading)

    def loading(self, model: str) -> float:
        """Seconds that a worker spends before its first fit of a family."""
        return max(self._loading.get(model, 0), self.plan.family(model).traits.loading)

    def estimated(self, model: str, params: Params, steps: int | None = None) -> float:
        """Independent of any clock, so that decisions based on it repeat."""
        return sum(self._estimates(model, params, steps))

    def expected(self, model: str, params: Params, steps: int | None = None) -> float:
        """Seconds on this hardware."""
        return sum(_scaled(self._estimates(model, params, steps), self._of_family(model)))

    def refit(self, trial: Trial, fold: Fold) -> float:
        """Seconds for one more whole fit of a trial that has been seen, with its forecasts."""
        parts = self._parts(trial)
        each = parts.forecasts / self.size.forecasts
        count = forecasts_in(fold, self.size.series, self.size.horizon)
        count = count or min(outlook_size(each), self.size.series)
        return parts.fixed + parts.steps + each * count

    def finishing(self, trial: Trial) -> list[float]:
        """Seconds to fit it on all the data and, if there is a holdout, to test it there."""
        validation = self.plan.validation
        return [self.refit(trial, fold) for fold in (validation.final, validation.holdout) if fold]

    def is_costly(self, model: str, params: Params) -> bool:
        return self.plan.family(model).traits.cost(params, self.size).forecast >= COSTLY_FORECAST

    def forecast(self, trial: Trial) -> float:
        """Seconds to forecast one series from one origin."""
        return self._parts(trial).forecasts / self.size.forecasts

    def _parts(self, trial: Trial) -> Parts:
        own = [self._ratio(trial, result) for result in trial.results]
        ratios = own if len(own) > 1 else self._of_family(trial.model)
        return _scaled(self._estimates(trial.model, trial.params), ratios)

    def _of_family(self, model: str) -> list[Parts]:
        """The extra 1s outvote a first fit that compiled."""
        return [Parts(1, 1, 1), *self._ratios[model]]

    def _estimates(self, model: str, params: Params, steps: int | None = None) -> Parts:
        size, cost = self.size, self.plan.family(model).traits.cost(params, self.size)
        return Parts(
            cost.fit + 0.02 + 4e-8 * size.series * size.length * (1 + size.covariates),
            cost.step * (params.get("steps", 0) if steps is None else steps),
            (cost.forecast + 4e-7 * size.horizon) * size.forecasts,
        )

    def _ratio(self, trial: Trial, result: Scored) -> Parts:
        estimates, timing = (
            self._estimates(trial.model, trial.params, result.trained),
            result.timing,
        )
        if not timing:
            return Parts(*[result.seconds / sum(estimates)] * 3)
        fixed = result.seconds - timing.loading - timing.steps - timing.forecasts
        pairs = zip((fixed, timing.steps, timing.forecasts), estimates, strict=True)
        return Parts(*(taken / estimate if estimate else 1 for taken, estimate in pairs))


def _scaled(estimates: Parts, ratios: Sequence[Parts]) -> Parts:
    by_part = zip(estimates, zip(*ratios, strict=True), strict=True)
    return Parts(*(estimate * _typical(seen) for estimate, seen in by_part))


def _typical(ratios: Sequence[float]) -> float:
    return median(ratios) if len(ratios) > 2 else min(min(ratios) * 2, max(ratios))
