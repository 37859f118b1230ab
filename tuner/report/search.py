"""The views of the search: its leaderboard, scores, hyperparameters, folds and failures."""

from collections import defaultdict
from typing import Any

import numpy as np

from tuner.planning.space import Dimension
from tuner.report.chart import Axis, Chart, Plane, Tick, thinned
from tuner.report.importance import Effect, study
from tuner.report.wording import setting
from tuner.store.state import ALL_FOLDS, BRIEF, ONE_FOLD, JobState, Trial
from tuner.views import summary

LEADERS = 12
MOST_TRIALS = 250  # in the chart of one hyperparameter
MOST_CAUSES = 20
MOST_CHOICES = 3  # that the axis of an ordered hyperparameter names
STAGES = {BRIEF: "after brief training", ONE_FOLD: "on the newest fold", ALL_FOLDS: "on all folds"}


def leaderboard(state: JobState) -> list[tuple[int, dict[str, Any]]]:
    """With their ranks: the leaders, each model's best, and whatever is in the best model."""
    rows, models = [], set()
    for rank, row in enumerate(summary.leaderboard(state), 1):
        if rank <= LEADERS or row["weight"] or row["model"] not in models:
            rows.append((rank, row))
        models.add(row["model"])
    return rows


def colours(state: JobState) -> dict[str, str]:
    """Each family's CSS class."""
    return {family: f"c{number % 6}" for number, family in enumerate(state.plan.families)}


def progress_chart(state: JobState) -> Chart | None:
    """Complete trials against time, with the best so far and the best baseline."""
    trials = [trial for trial in state.trials.values() if trial.score is not None]
    if not trials:
        return None
    trials.sort(key=lambda trial: trial.elapsed or 0)
    times, scores = np.array([(trial.elapsed, trial.score) for trial in trials], float).T
    end, best = max(state.elapsed, times[-1], 1), np.minimum.accumulate(scores)
    gains = np.flatnonzero(np.diff(best, prepend=np.inf))
    scores = np.minimum(scores, max(_ceiling(scores), scores[0]))
    baselines = [trial.score or 0 for trial in state.ranked() if trial.is_baseline][:1]
    plane = Plane(Axis(0, 1.03 * end), Axis.around(scores, baselines))
    shapes = [plane.line("reference", np.array([0, end]), np.full(2, b)) for b in baselines]
    corners = np.append(times[gains], end).repeat(2)[1:-1]
    shapes.append(plane.line("actual", corners, best[gains].repeat(2)))
    shown = np.union1d(thinned(len(trials)), gains)
    for family, colour in colours(state).items():
        own = shown[[trials[position].model == family for position in shown]]
        shapes.append(plane.dots(f"large {colour}", times[own], scores[own]))
    return Chart(shapes, plane.x.round_ticks(" s"), plane.y.round_ticks())


def studies(state: JobState) -> list[dict[str, Any]]:
    """Per family, a chart of the scores against each hyperparameter."""
    described = []
    for family, colour in colours(state).items():
        trials = [trial for trial in state.trials.values() if trial.model == family]
        found = study(trials, state.plan.spaces[family])
        charts = [(effect, _effect_chart(effect, found.scores, colour)) for effect in found.effects]
        if charts:
            count, stage = len(found.scores), STAGES[found.rung]
            described.append({"family": family, "trials": count, "stage": stage, "charts": charts})
    return described


def folds(state: JobState, length: int) -> list[dict[str, Any]]:
    """Each fold's dates, and its place on the data's timeline."""
    plan = state.plan
    spans = filter(None, (*plan.validation.folds, plan.validation.holdout))
    return [
        {
            **dates,
            "offset": fold.first / length,
            "training": (fold.cutoff - fold.first) / length,
            "scored": (fold.origins[-1] + plan.setup.horizon - fold.cutoff) / length,
        }
        for fold, dates in zip(spans, plan.fold_dates, strict=True)
    ]


def failures(state: JobState) -> list[tuple[str, list[Trial]]]:
    """By kind of cause, such as `diverged` or an exception's name; the commonest first."""
    causes = defaultdict(list)
    for trial in (*state.trials.values(), *state.baselines.values()):
        if trial.state == "failed":
            causes[trial.reason.partition(":")[0]].append(trial)
    return sorted(causes.items(), key=lambda cause: -len(cause[1]))[:MOST_CAUSES]


def _ceiling(scores: np.ndarray) -> float:
    """The top of a score axis, so that one diverged trial does not flatten the others."""
    best, middle = scores.min(), np.median(scores)
    return float(min(scores.max(), max(best + 4 * (middle - best), 1.5 * best) or np.inf))


def _effect_chart(effect: Effect, scores: np.ndarray, colour: str) -> Chart:
    heights = np.minimum(scores, _ceiling(scores))
    plane = Plane(Axis(-0.05, 1.05), Axis.around(heights, margin=0.1))
    shown, leader = thinned(len(scores), MOST_TRIALS), [scores.argmin()]
    shapes = [
        plane.dots("large actual", effect.positions[leader], heights[leader]),
        plane.dots(colour, effect.positions[shown], heights[shown]),
    ]
    return Chart(shapes, _marks(effect.dimension, plane.x), plane.y.round_ticks()[::2])


def _marks(dimension: Dimension, axis: Axis) -> list[Tick]:
    """Each choice if there is room, or else the two ends."""
    values = dimension.values
    if not values or (dimension.size > MOST_CHOICES and dimension.is_ordered):
        values = (dimension.at(0), dimension.at(1))
    places = np.array([dimension.position(value) for value in values])
    return axis.ticks(places, [setting(value) for value in values])
