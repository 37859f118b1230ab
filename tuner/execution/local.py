"""Fits a recipe's members in this process, one after another, with no search and no Ray."""

import time

from tuner.errors import TunerError
from tuner.evaluation.folds import Fold
from tuner.execution.worker import Outcome, Piece, Points, Problem, perform
from tuner.forecast.recipe import Recipe
from tuner.panel import Panel


def fit_members(
    recipe: Recipe,
    panel: Panel,
    fold: Fold,
    *,
    seconds: float | None = None,
    outlook: Points | None = None,
) -> list[Outcome]:
    """On a fold that scores nothing. Given `seconds`, each trains for at most its share of them."""
    families = {member.family.name: member.family for member in recipe.members}
    problem, fits = Problem(panel, recipe.setup, recipe.gap, families), list[Outcome]()
    started = time.monotonic()
    for member in recipe.members:
        waiting = [other for other in recipe.members[len(fits) :] if "steps" in other.params]
        share = seconds and max(started + seconds - time.monotonic(), 0) / max(len(waiting), 1)
        name, steps = member.family.name, member.params.get("steps", 0)
        piece = Piece(
            member.trial,
            name,
            member.params,
            fold,
            steps,
            seconds=share,
            refit=True,
            outlook=outlook,
        )
        fits.append(perform(problem, piece))
        if fits[-1].status != "ok":
            raise TunerError(f"{name} could not be fitted on these data: {fits[-1].reason}")
    return fits
