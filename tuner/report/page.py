"""Puts a job's report together as one HTML file that loads nothing else."""

from collections import defaultdict
from importlib.resources import files
from itertools import cycle
from typing import Any

import jinja2

from tuner.data import Dataset
from tuner.planning.plan import Plan
from tuner.report import search, style
from tuner.report.file import first_line, path_of
from tuner.report.forecast import band_name
from tuner.report.holdout import Holdout
from tuner.report.importance import FEWEST_TRIALS, study
from tuner.store.folder import JobFolder
from tuner.store.state import ALL_FOLDS, BRIEF, ONE_FOLD, JobState
from tuner.system.files import replacing
from tuner.views import summary

LEADERS = 12
MOST_CAUSES = 20
STAGES = {BRIEF: "after brief training", ONE_FOLD: "on the newest fold", ALL_FOLDS: "on all folds"}

_environment = jinja2.Environment(
    autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, optimized=False
)
_environment.filters |= {
    "number": lambda value: (
        f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:#.4g}".rstrip(".")
    ),
    "thousands": "{:,}".format,
    "percent": "{:.0%}".format,
    "time": style.short_time,
    "value": search.show_value,
}
TEMPLATE = _environment.from_string((files("tuner.report") / "report.html").read_text("utf-8"))


def write_report(folder: JobFolder, state: JobState, dataset: Dataset) -> None:
    plan, status = state.plan, summary.status(folder, state)
    colours = dict(zip(plan.families, cycle(style.FAMILY_COLOURS)))
    with style.styled():
        page = TEMPLATE.render(
            job=status,
            plan=plan,
            style=style,
            colours=colours,
            is_chosen=state.result_is_current,
            notes=plan.notes + status["notes"],
            band=band_name(plan.setup.levels),
            holdout=_holdout(folder, plan, dataset) if status["holdout"] else None,
            leaderboard=_leaderboard(state),
            progress=search.progress_chart(state, colours, plan.setup.metric),
            best_baseline=min(
                status["baselines"], key=status["baselines"].__getitem__, default=None
            ),
            studies=_studies(state, plan, colours),
            fewest_trials=FEWEST_TRIALS,
            folds=_folds(state, plan, dataset.panel.length),
            failures=_failures(state),
            versions=state.versions,
        )
    with replacing(path_of(folder)) as draft:
        draft.write_text(first_line(state) + page, "utf-8", errors="replace")


def _holdout(folder: JobFolder, plan: Plan, dataset: Dataset) -> dict[str, Any]:
    holdout, names = Holdout.load(folder.holdout, plan.setup), dataset.series_names()
    return {
        "forecasts": holdout.forecasts_chart(dataset, names, plan.spec.gap),
        "steps": holdout.steps_chart(plan.spec.gap),
        "series": holdout.series_table(names),
        "calibration": holdout.calibration_chart(),
        "error_name": holdout.error_name,
    }


def _leaderboard(state: JobState) -> list[tuple[int, dict[str, Any]]]:
    """With their ranks: the leaders, each model's best, and whatever is in the best model."""
    rows, models = [], set()
    for rank, row in enumerate(summary.leaderboard(state), 1):
        if rank <= LEADERS or row["weight"] or row["model"] not in models:
            rows.append((rank, row))
        models.add(row["model"])
    return rows


def _studies(state: JobState, plan: Plan, colours: dict[str, str]) -> list[dict[str, Any]]:
    described = []
    for family, space in plan.spaces.items():
        found = study([trial for trial in state.trials.values() if trial.model == family], space)
        if found.effects:
            chart = search.parameters_chart(found, colours[family])
            described.append(
                {"family": family, "study": found, "stage": STAGES[found.rung], "chart": chart}
            )
    return described


def _folds(state: JobState, plan: Plan, length: int) -> list[dict[str, Any]]:
    """Each fold's dates, its place on the data's timeline, and the leader's score on it."""
    folds = filter(None, (*plan.validation.folds, plan.validation.holdout))
    leader = state.ranked()[0]
    return [
        {
            **dates,
            "offset": fold.first / length,
            "training": (fold.cutoff - fold.first) / length,
            "scored": (fold.origins[-1] + plan.setup.horizon - fold.cutoff) / length,
            "leader": leader.label,
            "score": leader.folds[number].score if number in leader.folds else None,
        }
        for number, (fold, dates) in enumerate(zip(folds, plan.fold_dates, strict=True))
    ]


def _failures(state: JobState) -> list[tuple[str, list[Any]]]:
    """By kind of cause, such as `diverged` or an exception's name; the commonest first."""
    causes = defaultdict(list)
    for trial in (*state.trials.values(), *state.baselines.values()):
        if trial.state == "failed":
            causes[trial.reason.partition(":")[0]].append(trial)
    return sorted(causes.items(), key=lambda cause: -len(cause[1]))[:MOST_CAUSES]
