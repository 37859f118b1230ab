"""One piece of work: train a model on one fold for some steps, then score it."""

import gc
import importlib
import time
import traceback
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np

from tuner.evaluation.folds import Fold
from tuner.evaluation.layout import training_of, truth_of
from tuner.evaluation.metrics import Truth, carry_forward
from tuner.family import COSTLY_FORECAST, Family, Forecaster, Params, Setup, Trainer
from tuner.forecast import calibration
from tuner.forecast.choosing import Scoring
from tuner.forecast.pipeline import ordered, share_implausible
from tuner.forecast.repairs import repaired
from tuner.forecast.situation import Situation
from tuner.forecast.survey import survey
from tuner.panel import Arrays, Panel
from tuner.store.events import Timing

CURVE_POINTS = 10
FIRST_STEPS = 10  # before the pace is known
FIRST_FORECASTS = 32  # likewise
MOST_IMPLAUSIBLE = 0.25  # of the series

Points = tuple[np.ndarray, np.ndarray]  # the rows and origins of forecasts


@dataclass(frozen=True)
class Problem:
    """What every piece of a job shares. It is sent to each worker once."""

    panel: Panel
    setup: Setup
    gap: int = 0
    families: dict[str, Family] = field(default_factory=dict)  # the user's own

    @cached_property
    def _folds(self) -> dict[Fold, "FoldData"]:
        return {}

    def at(self, fold: Fold) -> "FoldData":
        return self._folds.setdefault(fold, FoldData(self, fold))

    def truth(self, fold: Fold) -> Truth:
        return self.at(fold).truth

    def scoring(self, fold: Fold) -> Scoring:
        return self.at(fold).scoring

    def family(self, name: str) -> Family:
        return self.families.get(name) or Family(name)


@dataclass(frozen=True)
class FoldData:
    """What all fits on one fold share. Each part is worked out once."""

    problem: Problem
    fold: Fold

    @cached_property
    def truth(self) -> Truth:
        panel, setup, gap = self.problem.panel, self.problem.setup, self.problem.gap
        return truth_of(panel, self.fold, setup.season, gap, setup.levels)

    @cached_property
    def training(self) -> Panel:
        return repaired(training_of(self.problem.panel, self.fold), self.problem.setup)

    @cached_property
    def situation(self) -> Situation:
        return self.situation_of(self.truth.rows, self.truth.origins)

    @cached_property
    def scoring(self) -> Scoring:
        is_whole = calibration.is_whole(self.problem.panel.y[:, : self.fold.cutoff])
        return Scoring(self.truth, self.situation.limits, is_whole)

    def situation_of(self, rows: np.ndarray, origins: np.ndarray) -> Situation:
        series, rows = np.unique(rows, return_inverse=True)
        visible = self.problem.panel.between(0, int(origins.max())).only(series)
        return Situation.of(visible, rows, origins, self.problem.setup, self._seen)

    @cached_property
    def _seen(self) -> Arrays:
        return survey(self.training, self.problem.setup)


@dataclass(frozen=True, eq=False)
class Piece:
    trial: int
    model: str
    params: Params
    fold: Fold
    steps: int  # to have done at the end
    resumes_at: int = 0  # the steps in the checkpoint that comes with the piece
    seconds: float | None = None  # stop after this long
    refit: bool = False  # deliver whatever has been trained by then
    forecast_seconds: float = 0  # expected, of one forecast
    # What a fit on all the data forecasts, since no score will test it.
    outlook: Points | None = None

    @property
    def pauses(self) -> bool:
        return self.steps < self.params.get("steps", 0)


@dataclass(frozen=True)
class Outcome:
    """`lost` is the machinery's fault and `failed` the configuration's; `late` ran out of time."""

    status: Literal["ok", "failed", "late", "lost"]
    reason: str = ""
    details: str = ""
    seconds: float = 0
    timing: Timing | None = None
    trained: int = 0  # steps
    curve: list[tuple[int, float]] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    forecast: np.ndarray | None = None
    weights: Arrays | None = None
    context: int = 0  # the history that those weights need
    checkpoint: Arrays | None = None


class DivergedError(Exception):
    pass


class _LateError(Exception):
    pass


def perform(problem: Problem, piece: Piece, checkpoint: Arrays | None = None) -> Outcome:
    """Never raises: an error in a model fails its trial, not the worker."""
    started = time.perf_counter()
    try:
        with np.errstate(all="ignore"):
            return _perform(problem, piece, checkpoint, started)
    except _LateError:
        return Outcome("late", "out of time", seconds=time.perf_counter() - started)
    except DivergedError as error:
        reason, details = f"diverged: {error}", ""
    except Exception as error:
        reason, details = f"{type(error).__name__}: {error}"[:500], traceback.format_exc()
        signs = ("out of memory", "can't allocate memory", "resource_exhausted")
        if isinstance(error, MemoryError) or any(sign in reason.lower() for sign in signs):
            reason = f"out of memory: {reason}"
    return Outcome("failed", reason, details, time.perf_counter() - started)


def _perform(problem: Problem, piece: Piece, checkpoint: Arrays | None, started: float) -> Outcome:
    setup, fold = problem.setup, piece.fold
    deadline = np.inf if piece.seconds is None else started + piece.seconds
    traits = problem.family(piece.model).traits
    _import((*traits.trains_with, *traits.preload))
    family = problem.family(piece.model).load()
    loading = time.perf_counter() - started

    data = problem.at(fold)
    trainer = family.trainer(data.training, piece.params, setup, checkpoint)
    before = time.perf_counter()
    done, curve = _train(trainer, piece.resumes_at, piece.steps, deadline)
    stepping, forecasting = time.perf_counter() - before, 0.0
    if done < piece.steps and not piece.refit:
        raise _LateError

    weights = trainer.weights()
    before = time.perf_counter()
    forecaster = family.forecaster(weights, piece.params, setup)
    loading += time.perf_counter() - before if traits.pretrained else 0
    scored: dict = {"weights": weights, "context": forecaster.context}
    if fold.count:
        truth, situation = data.truth, data.situation
        before = time.perf_counter()
        output = _forecast(forecaster, situation, piece, deadline)
        forecasting = time.perf_counter() - before
        forecast = ordered(output[:, problem.gap :], setup, situation.limits)
        metrics = truth.scores(forecast)
        if not np.isfinite(list(metrics.values())).all():
            raise DivergedError("its forecasts are not finite")
        scored = {"metrics": metrics, "checkpoint": trainer.state() if piece.pauses else None}
        scored["forecast"] = None if piece.pauses else forecast
    elif piece.outlook:
        situation = data.situation_of(*piece.outlook)
        held = replace(situation.panel, known=carry_forward(situation.panel.known))
        situation = replace(situation, panel=held)  # the future's may not be known yet
        output = _forecast(forecaster, situation, piece, deadline)[:, problem.gap :]
        if not np.isfinite(output).all():
            raise DivergedError("its forecasts are not finite")
        scored["forecast"] = ordered(output, setup, situation.limits)
        if share_implausible(scored["forecast"], situation.limits) > MOST_IMPLAUSIBLE:
            raise DivergedError("its forecasts lie far outside the range of the data")
    return Outcome(
        "ok",
        seconds=time.perf_counter() - started,
        timing=Timing(loading=loading, steps=stepping, forecasts=forecasting),
        trained=done - piece.resumes_at,
        curve=curve,
        **scored,
    )


@cache
def _import(modules: tuple[str, ...]) -> None:
    gc.disable()  # imports make many objects and little garbage
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def _forecast(
    forecaster: Forecaster, situation: Situation, piece: Piece, deadline: float
) -> np.ndarray:
    """Costly forecasts are made in growing batches, and given up once they cannot end in time."""
    visible, rows, origins = situation.panel, situation.rows, situation.origins
    if piece.refit or deadline == np.inf or piece.forecast_seconds < COSTLY_FORECAST:
        return forecaster.predict(visible, rows, origins)
    parts, done, size = [], 0, FIRST_FORECASTS
    while done < len(rows):
        before, batch = time.perf_counter(), slice(done, done + size)
        parts.append(forecaster.predict(visible, rows[batch], origins[batch]))
        now, done = time.perf_counter(), done + len(parts[-1])
        # The first batch may have paid for loading, so it says little about the pace.
        remaining = (len(rows) - done) * (now - before) / size if len(parts) > 1 else 0
        if done < len(rows) and now + remaining > deadline:
            raise _LateError
        size *= 2
    return np.concatenate(parts)


def _train(
    trainer: Trainer, done: int, goal: int, deadline: float
) -> tuple[int, list[tuple[int, float]]]:
    """Advance in strides, short enough to notice a deadline or a divergence."""
    curve: list[tuple[int, float]] = []
    longest = -(-(goal - done) // CURVE_POINTS)
    stride = longest if deadline == np.inf else min(longest, FIRST_STEPS)
    while done < goal and (not curve or time.perf_counter() < deadline):
        steps, before = min(stride, goal - done), time.perf_counter()
        loss = trainer.advance(steps)
        done += steps
        if not np.isfinite(loss):
            raise DivergedError(f"the loss was {loss} by step {done}")
        curve.append((done, float(loss)))
        now = time.perf_counter()
        stride = int(np.clip((deadline - now) / ((now - before) / steps + 1e-9), 1, longest))
    return done, curve
