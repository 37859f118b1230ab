"""What a job found out about its model: how accurate it is, and what drives it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.analysis.backtests import backtest_of
from tuner.analysis.explaining import Explanation, Response, stored_explanation
from tuner.data import Dataset
from tuner.evaluation.backtest import Backtest
from tuner.evaluation.results import Metrics
from tuner.report.chart import Axis, Chart, Plane, thinned
from tuner.report.holdout import Holdout
from tuner.store.folder import JobFolder
from tuner.store.state import JobState

MOST_RESPONSES = 9
MOST_CATEGORIES = 4  # that an axis names


@dataclass(frozen=True)
class Findings:
    """Of the chosen model or, until there is one, of the leader."""

    folder: JobFolder
    state: JobState
    dataset: Dataset

    @property
    def is_chosen(self) -> bool:
        return self.state.result_is_current

    @cached_property
    def backtest(self) -> Backtest | None:
        return backtest_of(self.folder, self.state) if self.is_chosen else None

    @cached_property
    def latest(self) -> Holdout | None:
        """The backtest's last part. A fold has no baseline, so its own forecast stands in."""
        if not self.backtest:
            return None
        plan, part = self.state.plan, self.backtest.parts[-1]
        baseline = part.forecast if part.baseline is None else part.baseline
        metric, gap = plan.setup.metric, plan.spec.gap
        return Holdout(part.truth, part.forecast, baseline, self.dataset, metric, gap)

    @property
    def holdout(self) -> Holdout | None:
        return self.latest if self.backtest and self.backtest.holdout else None

    @property
    def metrics(self) -> Metrics:
        """On the holdout if there is one, or else on the folds."""
        if not (result := self.state.current_result):
            return self.state.ranked()[0].metrics
        stored = result.holdout["metrics"] if result.holdout else result.metrics
        if "bias" not in stored and self.holdout:  # a job of 0.2.0
            return self.holdout.truth.scores(self.holdout.forecast) | stored
        return stored

    @property
    def baseline_error(self) -> float | None:
        holdout = self.holdout
        return holdout.truth.score("mae", holdout.baseline) if holdout else None

    @property
    def fold_scores(self) -> dict[str, float]:
        if self.is_chosen:
            metric, parts = (
                self.state.plan.setup.metric,
                self.backtest.parts if self.backtest else [],
            )
            return {part.name: part.truth.score(metric, part.forecast) for part in parts}
        dates, done = self.state.plan.fold_dates, self.state.ranked()[0].folds
        return {dates[fold]["name"]: result.score for fold, result in done.items()}

    @cached_property
    def explanation(self) -> Explanation | None:
        return stored_explanation(self.folder, self.state)

    @property
    def responses(self) -> list[tuple[str, Chart]]:
        found = self.explanation["responses"][:MOST_RESPONSES] if self.explanation else []
        return [(response["input"], _response_chart(response)) for response in found]


def _response_chart(response: Response) -> Chart:
    values, forecast = response["values"], np.array(response["forecast"], float)
    if any(isinstance(value, str) for value in values):
        x, named = np.arange(len(values)), thinned(len(values), MOST_CATEGORIES)
        plane = Plane(Axis(-0.5, len(x) - 0.5), Axis.around(forecast, margin=0.15))
        shapes, ticks = [], plane.x.ticks(named, [f"{values[at]!s:.12}" for at in named])
    else:
        x = np.array(values, float)
        plane = Plane(Axis.around(x), Axis.around(forecast, margin=0.15))
        shapes, ticks = [plane.line("forecast", x, forecast)], plane.x.round_ticks()
    return Chart([*shapes, plane.dots("forecast", x, forecast)], ticks, plane.y.round_ticks())
