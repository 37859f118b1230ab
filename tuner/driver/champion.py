"""Whether a job's model beats the champion's configuration, both fitted before the holdout."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tuner.evaluation.folds import Fold
from tuner.forecast.recipe import Recipe
from tuner.store.state import ALL_FOLDS, Trial

if TYPE_CHECKING:  # a first version has no contest, and should not wait for the search
    from tuner.driver.finishing import Finisher

TIE = 1e-6  # of the score: the same configuration must not beat itself through rounding


@dataclass(frozen=True)
class Contest:
    won: bool
    reason: str
    score: float | None = None  # on the holdout
    champion_score: float | None = None


class _IncomparableError(Exception):
    pass


def challenge(finisher: "Finisher", new: Recipe, score: float | None, champion: Recipe) -> Contest:
    """`score` is the new model's on the holdout, if known."""
    plan = finisher.state.plan
    if not (holdout := plan.validation.holdout):
        return Contest(False, "the job has no holdout to compare them on")
    try:
        theirs = _score(finisher, champion, holdout)
        ours = _score(finisher, new, holdout) if score is None else score
    except _IncomparableError as error:
        return Contest(False, str(error))
    reason = (
        f"on the holdout, {plan.setup.metric} is {ours:.5g} against {theirs:.5g} "
        "for the champion's configuration"
    )
    return Contest(ours < theirs * (1 - TIE), reason, ours, theirs)


def _score(finisher: "Finisher", recipe: Recipe, holdout: Fold) -> float:
    problem, trials = finisher.problem, dict[int, Trial]()
    for number, member in enumerate(recipe.members, len(finisher.state.trials)):
        name = member.family.name
        # Code in the registry is never run: a custom family is fitted with this job's own.
        if not member.family.is_built_in and name not in problem.families:
            raise _IncomparableError(f"the champion's custom model {name} is not in this job")
        trials[number] = Trial(number, name, member.params, ALL_FOLDS, started=0)
    fits = finisher.refitter.fit([(trial, holdout) for trial in trials.values()])
    for (number, _), fit in fits.items():
        if fit.status != "ok":
            raise _IncomparableError(f"refitting {trials[number].model} failed: {fit.reason}")

    weights = {n: member.weight for n, member in zip(trials, recipe.members, strict=True)}
    same_quantiles = recipe.setup.levels == problem.setup.levels
    finish = recipe.finish if same_quantiles else replace(recipe.finish, widening=())
    forecast = finisher.forecast_of(weights, finish, fits, holdout)
    return problem.truth(holdout).score(problem.setup.metric, forecast)
