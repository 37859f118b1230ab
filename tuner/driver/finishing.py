"""After the search: choose what to ship, test it on the holdout, and fit it on all the data."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from tuner import calibration
from tuner.bundle import Member, Model
from tuner.calibration import Finish
from tuner.data import Dataset
from tuner.driver.executor import Control, Executor
from tuner.driver.loop import timeout_of
from tuner.ensemble import blend, choose_weights
from tuner.errors import TunerError
from tuner.family import NAIVE_BASELINES
from tuner.files import replacing
from tuner.folds import Fold
from tuner.search.scheduler import MAX_LOSSES, Scheduler
from tuner.store.folder import JobFolder
from tuner.store.forecasts import ForecastStore, contenders
from tuner.store.state import Trial
from tuner.verdict import judge, on_the_edge
from tuner.worker import Outcome, Piece, Problem

SAFETY = 0.8  # of the workers' remaining time that refits are planned to fill
Fits = dict[tuple[int, Fold], Outcome]


@dataclass(frozen=True)
class Choice:
    weights: dict[int, float]  # by trial number
    finish: Finish
    metrics: dict[str, float]  # cross-validated


@dataclass(frozen=True)
class Finisher:
    folder: JobFolder
    dataset: Dataset
    problem: Problem
    scheduler: Scheduler
    executor: Executor
    control: Control

    def best(self) -> tuple[Model, dict[str, Any]]:
        """The model to ship, and the fields of the event that records it."""
        state, validation = self.scheduler.state, self.scheduler.plan.validation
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
            fits |= self.fit([(t, fold) for t, fold in wanted if (t.number, fold) not in fits])
            broken = {n: fit.reason for (n, _), fit in fits.items() if fit.status != "ok"}
            if not broken.keys() & choice.weights.keys():
                break
            notes = [f"{state.trial(n).label} failed its refit: {r}." for n, r in broken.items()]
            candidates = [trial for trial in candidates if trial.number not in broken]

        for trial, fold in wanted:
            if (done := fits[trial.number, fold].trained) < trial.params.get("steps", 0):
                notes.append(f"Time ran out: a refit of {trial.label} stopped at step {done}.")
        result = {
            "model": members[0].model if len(members) == 1 else "ensemble",
            "score": choice.metrics[self.problem.setup.metric],
            "metrics": choice.metrics,
            "members": [{"trial": n, "weight": w} for n, w in choice.weights.items()],
            "finish": asdict(choice.finish),
            "holdout": self._test(choice, fits, naive, holdout) if holdout else None,
            "notes": notes + self._edges(),
        }
        about = {key: result[key] for key in ("model", "score", "holdout")}
        return self._model(choice.weights, choice.finish, fits, about), result

    def single(self, trial: Trial) -> Model:
        """One trial, fitted on all the data and calibrated on whichever folds it has done."""
        final = self.scheduler.plan.validation.final
        fits = self.fit([(trial, final)])
        if (outcome := fits[trial.number, final]).status != "ok":
            raise TunerError(f"{trial.label} failed on all the data: {outcome.reason}")
        about = {"model": trial.model, "score": trial.score, "holdout": None}
        found = [result["widening"] for result in trial.folds.values()]
        origins = sum(self.scheduler.folds[fold].count for fold in trial.folds)
        finish = Finish(widening=calibration.pooled(found, origins) if found else ())
        return self._model({trial.number: 1}, finish, fits, about)

    def fit(self, wanted: Sequence[tuple[Trial, Fold]]) -> Fits:
        """Train whole fits, longest first. If time is short, each gets a fair part of it."""
        pace, executor = self.scheduler.pace, self.executor
        unique = {(trial.number, fold): (trial, fold) for trial, fold in wanted}
        queue = sorted(unique.values(), key=lambda pair: -pace.refit(pair[0]))
        fits, losses = Fits(), Counter[tuple[int, Fold]]()
        while queue or executor.flying:
            for trial, fold in list(queue):
                if executor.free(trial.model):
                    steps = trial.params.get("steps", 0)
                    piece = Piece(trial.number, trial.model, trial.params, fold, steps, refit=True)
                    piece = replace(piece, seconds=self._allowance(trial, [t for t, _ in queue]))
                    executor.submit(piece, None, timeout_of(piece, self.scheduler))
                    queue.remove((trial, fold))
            for piece, outcome in self.control.wait(executor):
                key = (piece.trial, piece.fold)
                losses[key] += outcome.status == "lost"
                if outcome.status == "lost" and losses[key] <= MAX_LOSSES:
                    queue.append(unique[key])
                else:
                    fits[key] = outcome
        return fits

    def _allowance(self, trial: Trial, waiting: list[Trial]) -> float | None:
        # Most limits have a margin of a tenth, which is better spent than a fit cut short.
        left = self.control.left() + 0.05 * (self.scheduler.state.time_limit or 0)
        if left == math.inf:
            return None
        own = self.scheduler.pace.refit(trial)
        part = self.executor.slots * own / sum(map(self.scheduler.pace.refit, waiting))
        return max(left * min(part, 1), 1.5 * own) + 2

    def _choose(self, candidates: list[Trial]) -> Choice:
        """The best single model, or an ensemble or rounding if it validates better."""
        setup, folds = self.problem.setup, self.scheduler.folds
        store, truths = ForecastStore(self.folder.forecasts), list(map(self.problem.truth, folds))
        forecasts = {
            t.number: [store.load(t.number, n) for n in range(len(folds))] for t in candidates
        }
        costs = {trial.number: 2 * self.scheduler.pace.refit(trial) for trial in candidates}
        budget = SAFETY * self.control.left() * self.executor.slots
        fixed = [trial.number for trial in candidates if trial.is_baseline or trial.is_start]
        ensemble = choose_weights(truths, forecasts, setup.metric, costs, budget, fixed)
        counts = calibration.is_whole(self.problem.panel.y[:, : truths[-1].origins.max()])

        single, options = {candidates[0].number: 1.0}, []
        for weights in [single] if ensemble == single else [single, ensemble]:
            blended = [
                blend([forecasts[number][fold] for number in weights], list(weights.values()))
                for fold in range(len(folds))
            ]
            pairs = list(zip(truths, blended, strict=True))
            found = [calibration.widening(*pair, setup.metric) for pair in pairs]
            widening = calibration.pooled(found, sum(fold.count for fold in folds))
            for whole in (False, True) if counts else (False,):
                finish = Finish(widening=widening, whole=whole)
                finished = [
                    self._finish(finish, *pair) for pair in zip(folds, blended, strict=True)
                ]
                score = fmean(
                    t.score(setup.metric, f) for t, f in zip(truths, finished, strict=True)
                )
                options.append((score, weights, finish, finished))
        _, weights, finish, finished = min(options, key=lambda option: option[0])
        scores = [truth.scores(forecast) for truth, forecast in zip(truths, finished, strict=True)]
        return Choice(weights, finish, {name: fmean(s[name] for s in scores) for name in scores[0]})

    def _finish(self, finish: Finish, fold: Fold, forecast: np.ndarray) -> np.ndarray:
        setup = self.problem.setup
        return self._rules(finish, fold).apply(forecast, setup.levels, setup.wants_mean)

    def _rules(self, finish: Finish, fold: Fold) -> Finish:
        """The finish, with only the rules that the data before the fold's cutoff obey."""
        whole = finish.whole and calibration.is_whole(self.problem.panel.y[:, : fold.cutoff])
        return replace(finish, nonnegative=self.problem.is_nonnegative(fold), whole=whole)

    def forecast_of(
        self, weights: dict[int, float], finish: Finish, fits: Fits, fold: Fold
    ) -> np.ndarray:
        parts: list[Any] = [fits[number, fold].forecast for number in weights]
        return self._finish(finish, fold, blend(parts, list(weights.values())))

    def _test(self, choice: Choice, fits: Fits, naive: list[Trial], fold: Fold) -> dict[str, Any]:
        setup, truth = self.problem.setup, self.problem.truth(fold)
        forecast = self.forecast_of(choice.weights, choice.finish, fits, fold)
        references: dict[str, Any] = {t.model: fits[t.number, fold].forecast for t in naive}
        judged = judge(truth, forecast, references, setup.metric, setup.horizon)
        looks = self.scheduler.state.looks + 1
        if looks > 1:
            judged["verdict"] += (
                f" This is look {looks} at the same holdout: if an earlier look prompted more "
                "search, the gain may be overstated."
            )
        with replacing(self.folder.holdout) as draft:
            arrays = {name: values for name, values in asdict(truth).items() if name != "levels"}
            np.savez(draft, forecast=forecast, baseline=references[judged["baseline"]], **arrays)
        metrics = truth.scores(forecast)
        return {"score": metrics[setup.metric], "metrics": metrics, "looks": looks, **judged}

    def _edges(self) -> list[str]:
        best = next((t for t in self.scheduler.state.ranked() if not t.is_baseline), None)
        edges = on_the_edge(best.params, self.scheduler.plan.spaces[best.model]) if best else []
        if not best or not edges:
            return []
        return [f"{best.label} is on the edge of its range in {', '.join(edges)}: see --space."]

    def _model(self, weights: dict[int, float], finish: Finish, fits: Fits, about: dict) -> Model:
        state, plan = self.scheduler.state, self.scheduler.plan
        trials = [state.trial(number) for number in weights]
        members = [
            Member(self.problem.family(t.model), t.params, weights[t.number], t.number)
            for t in trials
        ]
        refits = [fits[trial.number, plan.validation.final] for trial in trials]
        return Model(
            members,
            [refit.weights or {} for refit in refits],
            self._rules(finish, plan.validation.final),
            plan.setup,
            plan.spec.gap,
            self.dataset.tail(max(refit.context for refit in refits)),
            about | {"job": state.name, "digest": plan.data["digest"], "versions": state.versions},
        )
