"""Compares two jobs' models on the holdout points that both forecast from the same cutoff."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict

from tuner.analysis.backtests import backtest_of
from tuner.data import Dataset
from tuner.data.labels import positions, series_keys
from tuner.errors import ConflictError, InputError
from tuner.evaluation.backtest import Part
from tuner.evaluation.metrics import PROBABILISTIC, Truth
from tuner.evaluation.results import Conclusion, Metrics
from tuner.evaluation.verdict import judge
from tuner.planning.plan import Plan
from tuner.store.folder import JobFolder


class Comparison(TypedDict):
    """`gain`, its `interval` and the `conclusion` are those of the first job over the second."""

    jobs: list[str]
    metric: str
    points: int
    scores: list[float]
    metrics: list[Metrics]
    gain: float
    interval: list[float] | None
    conclusion: Conclusion
    verdict: str
    notes: list[str]


@dataclass(frozen=True)
class _Holdout:
    name: str
    plan: Plan
    part: Part
    keys: list[tuple]  # each forecast's series and first unseen time

    @classmethod
    def of(cls, folder: JobFolder) -> "_Holdout":
        state = folder.state()
        if not state.plan.validation.holdout:
            raise InputError(f"job {folder.name} has no holdout; run it again with --holdout 3")
        backtest = backtest_of(folder, state) if state.result_is_current else None
        if not backtest or not (part := backtest.holdout):
            raise ConflictError(f"job {folder.name} has not scored its holdout; resume it first")
        dataset = Dataset.load(folder.data)
        series = series_keys(dataset.ids, len(dataset.panel.y))
        times = dataset.schema.grid.times(part.truth.origins + dataset.panel.start)
        keys = [(series[row], time) for row, time in zip(part.truth.rows, times, strict=True)]
        return cls(folder.name, state.plan, part, keys)

    def cut(self, chosen: np.ndarray, ahead: range, levels: tuple[float, ...]) -> Part:
        """Some of the forecasts, steps ahead and quantiles."""
        steps = slice(ahead.start - self.plan.spec.gap, ahead.stop - self.plan.spec.gap)
        columns = [0, *(1 + self.plan.setup.levels.index(level) for level in levels)]
        forecast = self.part.forecast[chosen, steps][..., columns if levels else [0, 0]]
        truth = replace(self.part.truth.only(chosen).steps(steps), levels=levels or (0.5,))
        return Part(self.name, truth, forecast)

    def __str__(self) -> str:
        dates, spec = self.plan.fold_dates[-1], self.plan.spec
        return (
            f"{self.name} forecasts {spec.horizon} steps of {self.plan.data['freq']} at a time, "
            f"from {dates['test_start']} to {dates['test_end']}"
        )


def compare(a: JobFolder, b: JobFolder) -> Comparison:
    """By the first job's metric, scales and weights."""
    first, second, notes = _Holdout.of(a), _Holdout.of(b), list[str]()
    setups, metric = (first.plan.setup, second.plan.setup), first.plan.setup.metric
    levels = tuple(level for level in setups[0].levels if level in setups[1].levels)
    if metric in PROBABILISTIC and not levels:
        metric = "mae"
        notes.append("The jobs share no quantile, so they are compared by mae.")
    elif metric != setups[1].metric:
        notes.append(f"{b.name} was tuned for {setups[1].metric}, but is compared by {metric}.")
    truth, ours, theirs = _shared(first, second, levels, notes)
    judged = judge(truth, ours, {b.name: theirs}, metric, min(setup.horizon for setup in setups))
    left_out = set() if levels else {*PROBABILISTIC, "coverage"}
    metrics = [
        {name: value for name, value in truth.scores(forecast).items() if name not in left_out}
        for forecast in (ours, theirs)
    ]
    return {
        "jobs": [a.name, b.name],
        "metric": metric,
        "points": int(truth.seen.sum()),
        "scores": [found[metric] for found in metrics],
        "metrics": metrics,
        "gain": judged["gain"],
        "interval": judged["interval"],
        "conclusion": judged["conclusion"],
        "verdict": f"{a.name}: {judged['verdict']}",
        "notes": notes,
    }


def _shared(
    first: _Holdout, second: _Holdout, levels: tuple[float, ...], notes: list[str]
) -> tuple[Truth, np.ndarray, np.ndarray]:
    plans, found = (first.plan, second.plan), positions(first.keys, second.keys)
    ahead = range(max(plan.spec.gap for plan in plans), min(plan.setup.horizon for plan in plans))
    if not (ahead and (found >= 0).any() and plans[0].data["freq"] == plans[1].data["freq"]):
        raise InputError(
            f"The holdouts share no forecast of the same series from the same cutoff: {first}; "
            f"{second}. Run both on the same data, with the same --horizon and --step."
        )
    ours = first.cut(np.flatnonzero(found >= 0), ahead, levels)
    theirs = second.cut(found[found >= 0], ahead, levels)
    agree = np.isclose(ours.truth.y, theirs.truth.y, rtol=1e-6, atol=0)
    differing = int((ours.truth.seen & theirs.truth.seen & ~agree).sum())
    if differing >= agree.sum():
        raise InputError(
            f"{first.name} and {second.name} do not forecast the same thing: their data differ at "
            f"{differing:,} of the holdout points that they share. Run both on the same --target."
        )
    if differing:
        notes.append(f"Left out {differing:,} points whose actual value differs between the jobs.")
    truth, kept = replace(ours.truth, y=np.where(agree, ours.truth.y, np.nan)), agree.any(axis=1)
    return truth.only(kept), ours.forecast[kept], theirs.forecast[kept]
