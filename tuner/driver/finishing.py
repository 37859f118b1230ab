"""After the search: choose what to ship, test it on the holdout, and fit it on all the data."""

from dataclasses import dataclass

import numpy as np

from tuner.data import Dataset
from tuner.driver.building import build_model
from tuner.driver.judging import judge_holdout
from tuner.driver.refitting import Fits, Refitter
from tuner.errors import TunerError
from tuner.evaluation.backtest import HOLDOUT, Backtest, Part
from tuner.evaluation.folds import Fold
from tuner.execution.worker import Problem
from tuner.export.model import About, Model
from tuner.family import NAIVE_BASELINES
from tuner.forecast import calibration
from tuner.forecast.choosing import Candidate, Choice, choose
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.planning.space import on_the_edge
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

    def best(self) -> tuple[Model, Chosen]:
        """The model to ship, and the event that records it."""
        state, validation = self.state, self.state.plan.validation
        holdout, candidates, notes = validation.holdout, contenders(state), list[str]()
        naive = [t for t in candidates if t.model in NAIVE_BASELINES] if holdout else []
        fits: Fits = {}
        while True:
            if not candidates:
                raise TunerError(f"no model could be fitted. {' '.join(notes)}")
            choice = self._choose(candidates)
            members = [state.trial(number) for number in choice.weights]
            wanted = [(trial, validation.final) for trial in members]
            wanted += [(trial, holdout) for trial in (*members, *naive) if holdout]
            fits |= self.refitter.fit([(t, f) for t, f in wanted if (t.number, f) not in fits])
            broken = {n: fit.reason for (n, _), fit in fits.items() if fit.status != "ok"}
            if not broken.keys() & choice.weights.keys():
                break
            notes = [f"{state.trial(n).label} failed its refit: {r}." for n, r in broken.items()]
            candidates = [trial for trial in candidates if trial.number not in broken]

        for trial, fold in wanted:
            if (done := fits[trial.number, fold].trained) < trial.params.get("steps", 0):
                notes.append(f"Time ran out: a refit of {trial.label} stopped at step {done}.")
        tested, parts = None, []
        for number, (fold, forecast) in enumerate(
            zip(validation.folds, choice.forecasts, strict=True), 1
        ):
            parts.append(Part(f"fold {number}", self.problem.truth(fold), forecast))
        if holdout:
            forecast = self.forecast_of(choice.weights, choice.finish, fits, holdout)
            references = {t.model: np.asarray(fits[t.number, holdout].forecast) for t in naive}
            truth, setup = self.problem.truth(holdout), self.problem.setup
            file = self.folder.holdout
            tested = judge_holdout(truth, forecast, references, setup, state.looks + 1, file)
            parts.append(Part(HOLDOUT, truth, forecast, references[tested["baseline"]]))
        backtest = Backtest(parts)
        backtest.save(self.folder.backtest())
        chosen = Chosen(
            model=members[0].model if len(members) == 1 else "ensemble",
            score=choice.metrics[self.problem.setup.metric],
            metrics=choice.metrics,
            members=[Share(trial=n, weight=weight) for n, weight in choice.weights.items()],
            finish=choice.finish,
            holdout=tested,
            notes=notes + self._edges(),
        )
        about = About(model=chosen.model, score=chosen.score, holdout=tested)
        return self._model(choice.weights, choice.finish, fits, about, backtest), chosen

    def single(self, trial: Trial) -> Model:
        """One trial, fitted on all the data and calibrated on whichever folds it has done."""
        validation = self.state.plan.validation
        fits = self.refitter.fit([(trial, validation.final)])
        if (outcome := fits[trial.number, validation.final]).status != "ok":
            raise TunerError(f"{trial.label} failed on all the data: {outcome.reason}")
        found = [result.widening for result in trial.folds.values()]
        origins = sum(validation.folds[fold].count for fold in trial.folds)
        finish = Finish(widening=calibration.pooled(found, origins) if found else ())
        about = About(model=trial.model, score=trial.score, holdout=None)
        return self._model({trial.number: 1}, finish, fits, about, None)

    def forecast_of(
        self, weights: dict[int, float], finish: Finish, fits: Fits, fold: Fold
    ) -> np.ndarray:
        members = [np.asarray(fits[number, fold].forecast) for number in weights]
        scoring = self.problem.scoring(fold)
        return scoring.finished(members, list(weights.values()), finish, self.problem.setup)

    def _choose(self, trials: list[Trial]) -> Choice:
        folds, refitter = self.state.plan.validation.folds, self.refitter
        store = ForecastStore(self.folder.forecasts)
        candidates = [
            Candidate(
                trial.number,
                [store.load(trial.number, fold) for fold in range(len(folds))],
                cost=2 * refitter.scheduler.pace.refit(trial),
                is_fixed=trial.is_baseline or trial.is_start,
            )
            for trial in trials
        ]
        budget = SAFETY * refitter.control.left() * refitter.executor.slots
        return choose(
            candidates, list(map(self.problem.scoring, folds)), self.problem.setup, budget
        )

    def _edges(self) -> list[str]:
        best = next((t for t in self.state.ranked() if not t.is_baseline), None)
        edges = on_the_edge(best.params, self.state.plan.spaces[best.model]) if best else []
        if not best or not edges:
            return []
        return [f"{best.label} is on the edge of its range in {', '.join(edges)}: see --space."]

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
        recipe = Recipe(members, finish, plan.setup, plan.spec.gap)
        refits = [fits[number, plan.validation.final] for number in weights]
        return build_model(self.dataset, recipe, refits, about, backtest)
