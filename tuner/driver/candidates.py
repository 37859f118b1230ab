"""A job's trials as candidates for the model that ships, and what to tell of the one chosen."""

from collections.abc import Sequence

from tuner.family import YEARLY_BASELINE
from tuner.forecast.ensemble import Candidate
from tuner.planning.narrowing import SHIPPED_SECONDS
from tuner.planning.plan import Plan
from tuner.planning.space import on_the_edge
from tuner.search.pace import Pace
from tuner.store.forecasts import ForecastStore
from tuner.store.state import JobState, Trial

YEARLY_WEIGHT = 0.6  # for a horizon of a quarter or more, if no fold can show the year's worth
NOTABLE_SECONDS = 5
FEW_VALUES, PRETRAINED_EDGE = 1000, 3  # with so many values, half of that edge is left


def candidates_of(trials: Sequence[Trial], store: ForecastStore, pace: Pace) -> list[Candidate]:
    """Unless the user named the families, none that would be slow to forecast every series."""
    plan = pace.plan
    # Twice the limit, since the plan kept to it by estimates alone.
    quick = [t for t in trials if pace.forecast(t) * plan.size.series <= 2 * SHIPPED_SECONDS]
    return [
        Candidate(
            trial.number,
            [store.load(trial.number, fold) for fold in range(len(plan.validation.folds))],
            family=trial.model,
            trust=_trust(plan, trial.model),
            cost=sum(pace.finishing(trial)),
            is_fixed=trial.is_baseline or trial.is_start,
            least_weight=_owed_to_the_year(plan) if _is_yearly(trial) else 0,
        )
        for trial in (trials if plan.spec.models else quick or trials)
    ]


def notes_on_choice(
    members: Sequence[Trial], score: float, state: JobState, pace: Pace
) -> list[str]:
    notes, series = [], state.plan.size.series
    if (seconds := series * sum(map(pace.forecast, members))) > NOTABLE_SECONDS:
        notes.append(f"Forecasting all {series:,} series takes about {seconds:,.0f} s on one core.")
    if len(members) > 1 and (first := state.ranked()[0]).score and first.score < score:
        notes.append(
            f"{first.label} alone scores better on the folds, but they are too few to rely on "
            "that, so the ensemble is shipped."
        )
    best = next((trial for trial in state.ranked() if not trial.is_baseline), None)
    if not best:
        notes.append("No trial was completed: give the job more time, with `tuner resume`.")
    elif edges := on_the_edge(best.params, state.plan.spaces[best.model]):
        notes.append(
            f"{best.label} is on the edge of its range in {', '.join(edges)}: see --space."
        )
    return notes


def _trust(plan: Plan, model: str) -> float:
    """What learned from few values may fail in a new season, where a pretrained model does not."""
    traits, scarcity = plan.family(model).traits, 1 / (1 + plan.data["observations"] / FEW_VALUES)
    return traits.trust * (1 + PRETRAINED_EDGE * scarcity if traits.pretrained else 1)


def _is_yearly(trial: Trial) -> bool:
    return trial.is_baseline and trial.model == YEARLY_BASELINE


def _owed_to_the_year(plan: Plan) -> float:
    """A fold shows the year's worth only if it trained on well over one, as the final fit may."""
    year, reach = plan.setup.year, plan.setup.horizon
    needed = year + max(reach, year // 4)
    blind = [fold.cutoff - fold.first < needed for fold in plan.validation.folds]
    weight = YEARLY_WEIGHT * sum(blind) / len(blind) * min(4 * reach / year, 1)
    return weight if weight >= 0.1 else 0
