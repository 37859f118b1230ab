"""After the search: choose what to ship, test it on the holdout, and fit it on all the data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tuner.data import Dataset
from tuner.driver.building import build_model
from tuner.driver.candidates import candidates_of, notes_on_choice
from tuner.driver.judging import judge_holdout
from tuner.driver.outlook import outlook_points, save_outlook
from tuner.driver.refitting import Fits, Refitter
from tuner.errors import TunerError
from tuner.evaluation.backtest import HOLDOUT, Backtest, Part
from tuner.evaluation.folds import Fold
from tuner.execution.worker import Points, Problem
from tuner.export.model import About, Model
from tuner.family import NAIVE_BASELINES
from tuner.forecast.choosing import Choice, choose
from tuner.forecast.ensemble import Candidate
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.search.pace import Pace
from tuner.store.events import Chosen, Share
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore, contenders
from tuner.store.state import JobState, Trial

SAFETY = 0.8  # of the workers' remaining time that refits are planned to fill


@dataclass(frozen=True)
class Finisher:
    folder: JobFolder
    dataset: Dataset
    problem: Problem
    refitter: Refitter

    @property
    def state(self) -> JobState:
        return self.refitter.scheduler.state

    @property
    def pace(self) -> Pace:
        return self.refitter.scheduler.pace

    def best(self) -> tuple[Model, Chosen]:
        """The model to ship, and the event that records it."""
        state, trials = self.state, contenders(self.state)
        outlook = outlook_points(self.dataset, max(map(self.pace.forecast, trials), default=1))
        choice, fits, notes = self._choose_and_refit(trials, outlook)
        members = [state.trial(number) for number in choice.weights]
        parts, tested = self._fold_parts(dict(enumerate(choice.forecasts))), None
        if (holdout := state.plan.validation.holdout) and (naive := self._naive(fits, holdout)):
            truth = self.problem.truth(holdout)
            forecast = self.forecast_of(choice.weights, choice.finish, fits, holdout)
            tested = judge_holdout(truth, forecast, naive, self.dataset, state)
            parts.append(Part(HOLDOUT, truth, forecast, naive[tested["baseline"]]))
        score = choice.metrics[self.problem.setup.metric]
        chosen = Chosen(
            model=members[0].model if len(members) == 1 else "ensemble",
            score=score,
            metrics=choice.metrics,
            members=[Share(trial=n, weight=weight) for n, weight in choice.weights.items()],
            finish=choice.finish,
            holdout=tested,
            notes=notes + notes_on_choice(members, score, state, self.pace),
        )
        backtest = Backtest(parts)
        backtest.save(self.folder.backtest())
        about = About(model=chosen.model, score=chosen.score, holdout=tested)
        model = self._model(choice.weights, choice.finish, fits, about, backtest)
        ahead = _forecasts(choice.weights, fits, state.plan.validation.final)
        save_outlook(self.folder.outlook, self.dataset, model.fitted, outlook, ahead)
        return model, chosen

    def single(self, trial: Trial) -> Model:
        """One trial, fitted on all the data and calibrated on whichever folds it has done."""
        validation, weights = self.state.plan.validation, {trial.number: 1.0}
        store = ForecastStore(self.folder.forecasts)
        swept = [fold for fold in trial.folds if not store.has(trial.number, fold)]
        folds = [validation.final, *(validation.folds[fold] for fold in swept)]
        folds += filter(None, [validation.holdout])
        outlook = outlook_points(self.dataset, self.pace.forecast(trial))
        fits = self.refitter.fit([(trial, fold) for fold in folds], outlook)
        if failed := [fit.reason for fit in fits.values() if fit.status != "ok"]:
            raise TunerError(f"{trial.label} failed its refit: {failed[0]}")
        done = {
            fold: _forecasts(weights, fits, validation.folds[fold])[0]
            if fold in swept
            else store.load(trial.number, fold)
            for fold in sorted(trial.folds)
        }
        finish, parts = Finish(), []
        if done:
            scorings = [self.problem.scoring(validation.folds[fold]) for fold in done]
            alone = Candidate(trial.number, list(done.values()))
            choice = choose([alone], scorings, self.problem.setup, math.inf)
            finish, parts = (
                choice.finish,
                self._fold_parts(dict(zip(done, choice.forecasts, strict=True))),
            )
        if holdout := validation.holdout:
            forecast = self.forecast_of(weights, finish, fits, holdout)
            parts.append(Part(HOLDOUT, self.problem.truth(holdout), forecast))
        if backtest := Backtest(parts) if parts else None:
            backtest.save(self.folder.backtest(trial.number))
        about = About(model=trial.model, score=trial.score, holdout=None)
        return self._model(weights, finish, fits, about, backtest)

    def forecast_of(
        self, weights: dict[int, float], finish: Finish, fits: Fits, fold: Fold
    ) -> np.ndarray:
        members, setup = _forecasts(weights, fits, fold), self.problem.setup
        return self.problem.scoring(fold).finished(members, list(weights.values()), finish, setup)

    def _choose_and_refit(
        self, trials: list[Trial], outlook: Points
    ) -> tuple[Choice, Fits, list[str]]:
        """A member whose refit fails is dropped, and the choice is made again."""
        state, validation, refitter = self.state, self.state.plan.validation, self.refitter
        store, scorings = (
            ForecastStore(self.folder.forecasts),
            [*map(self.problem.scoring, validation.folds)],
        )
        naive = [t for t in trials if t.is_baseline and t.model in NAIVE_BASELINES]
        fits, notes = Fits(), list[str]()
        while trials:
            budget = SAFETY * refitter.control.left() * refitter.executor.slots
            paid = {number for number, fold in fits if fold == validation.final}
            candidates = [
                replace(candidate, cost=0) if candidate.number in paid else candidate
                for candidate in candidates_of(trials, store, self.pace)
            ]
            choice = choose(candidates, scorings, self.problem.setup, budget)
            members = [state.trial(number) for number in choice.weights]
            wanted = [(trial, validation.final) for trial in members]
            wanted += [(t, validation.holdout) for t in (*members, *naive) if validation.holdout]
            fits |= refitter.fit([(t, f) for t, f in wanted if (t.number, f) not in fits], outlook)
            broken = {n: fit.reason for (n, _), fit in fits.items() if fit.status != "ok"}
            notes = [f"{state.trial(n).label} failed its refit: {r}." for n, r in broken.items()]
            if not broken.keys() & choice.weights.keys():
                return choice, fits, notes + _cut_short(wanted, fits)
            trials = [trial for trial in trials if trial.number not in broken]
        raise TunerError(f"no model could be fitted. {' '.join(notes)}")

    def _naive(self, fits: Fits, holdout: Fold) -> dict[str, np.ndarray]:
        """The naive forecasts of the holdout, but for any that failed."""
        trials = (t for t in self.state.baselines.values() if t.model in NAIVE_BASELINES)
        found = {trial.model: fits.get((trial.number, holdout)) for trial in trials}
        return {
            name: fit.forecast for name, fit in found.items() if fit and fit.forecast is not None
        }

    def _fold_parts(self, forecasts: dict[int, np.ndarray]) -> list[Part]:
        folds = self.state.plan.validation.folds
        return [
            Part(f"fold {n + 1}", self.problem.truth(folds[n]), f) for n, f in forecasts.items()
        ]

    def _model(
        self,
        weights: dict[int, float],
        finish: Finish,
        fits: Fits,
        about: About,
        backtest: Backtest | None,
    ) -> Model:
        state, plan = self.state, self.state.plan
        trials = [state.trial(number) for number in weights]
        members = [
            Member(plan.family(t.model), t.params, weights[t.number], t.number) for t in trials
        ]
        about |= About(job=state.name, digest=plan.data["digest"], versions=state.versions)
        about["window"] = plan.spec.window
        recipe = Recipe(members, finish, plan.setup, plan.spec.gap)
        refits = [fits[number, plan.validation.final] for number in weights]
        return build_model(self.dataset, recipe, refits, about, backtest)


def _forecasts(numbers: Iterable[int], fits: Fits, fold: Fold) -> list[np.ndarray]:
    return [np.asarray(fits[number, fold].forecast) for number in numbers]


def _cut_short(wanted: list[tuple[Trial, Fold]], fits: Fits) -> list[str]:
    return [
        f"Time ran out: a refit of {trial.label} stopped at step {done}."
        for trial, fold in wanted
        if (done := fits[trial.number, fold].trained) < trial.params.get("steps", 0)
    ]
