"""The test of a chosen model on the holdout, and all that its reader must be told."""

from collections.abc import Iterator, Mapping

import numpy as np

from tuner.data import Dataset
from tuner.evaluation.layout import benchmark_on, has_room_for_holdout
from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import HoldoutResult
from tuner.evaluation.verdict import judge, judge_band, origins_for_an_interval
from tuner.forecast.repairs import extremes
from tuner.store.state import JobState


def judge_holdout(
    truth: Truth,
    forecast: np.ndarray,
    naive: Mapping[str, np.ndarray],
    dataset: Dataset,
    state: JobState,
) -> HoldoutResult:
    plan, metrics = state.plan, truth.scores(forecast)
    metric, reach = plan.setup.metric, plan.setup.horizon
    result: HoldoutResult = {
        "score": metrics[metric],
        "metrics": metrics,
        "looks": state.looks + 1,
        **judge(truth, forecast, naive, metric, reach),
    }
    sentences = [result["verdict"]]
    if result["conclusion"] == "too little data":
        sentences.append(_advice(dataset, state))
    if dataset.benchmark is not None:
        shared, theirs = benchmark_on(dataset.benchmark, truth, plan.spec.gap)
        if len(used := np.flatnonzero(shared.seen.any(axis=1))):
            named = {plan.benchmark_name: theirs[used]}
            result["benchmark"] = judge(shared.only(used), forecast[used], named, metric, reach)
            sentences.append(result["benchmark"]["verdict"])
        else:
            sentences.append(f"{plan.benchmark_name} has no value in the holdout to compare with.")
    sentences += [judge_band(truth, forecast), _spikes(truth, dataset, state), *_caveats(state)]
    result["verdict"] = " ".join(filter(None, sentences))
    return result


def _advice(dataset: Dataset, state: JobState) -> str:
    spec = state.plan.spec
    needed = origins_for_an_interval(spec.step or spec.horizon, state.plan.setup.horizon)
    holdout = state.plan.validation.holdout
    if holdout and holdout.count < needed and has_room_for_holdout(dataset.panel, spec, needed):
        return f"A job with --holdout {needed} would have enough."
    return "That takes a longer history or a shorter horizon."


def _spikes(truth: Truth, dataset: Dataset, state: JobState) -> str:
    series, rows = np.unique(truth.rows, return_inverse=True)
    found = extremes(dataset.panel.only(series), state.plan.setup)
    firsts = {row: truth.origins[rows == row].min() for row in found}
    count = sum(column >= firsts[row] for row in found for column in found[row])
    return f"The score includes {count:,} isolated extreme value(s)." if count else ""


def _caveats(state: JobState) -> Iterator[str]:
    if not any(trial.state == "complete" for trial in state.trials.values()):
        yield "No trial was completed, so the model is made of baselines alone."
    if state.looks:
        yield (
            f"This is look {state.looks + 1} at the same holdout: if an earlier look prompted more "
            "search, the gain may be overstated."
        )
    picked = any(space.inherited for space in state.plan.spaces.values())
    if state.plan.holdout_was_seen and picked:
        yield (
            "The earlier job that --from names chose its winners on data up to "
            f"{state.plan.chosen_until}, which is inside this holdout: the gain may be overstated."
        )
