"""One piece of work: train a model on one fold for some steps, then score it."""

import time
import traceback
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from tuner import calibration
from tuner.family import Family, Params, Setup, Trainer
from tuner.folds import Fold, truth_of
from tuner.metrics import Truth
from tuner.panel import Arrays, Panel

CURVE_POINTS = 10
FIRST_STEPS = 10  # before the pace is known


@dataclass(frozen=True)
class Problem:
    """What every piece of a job shares. It is sent to each worker once."""

    panel: Panel
    setup: Setup
    gap: int = 0
    families: dict[str, Family] = field(default_factory=dict)  # the user's own

    @cached_property
    def _truths(self) -> dict[Fold, Truth]:
        return {}

    def truth(self, fold: Fold) -> Truth:
        if fold not in self._truths:
            season, levels = self.setup.season, self.setup.levels
            self._truths[fold] = truth_of(self.panel, fold, season, self.gap, levels)
        return self._truths[fold]

    def family(self, name: str) -> Family:
        return self.families.get(name) or Family(name)

    def is_nonnegative(self, fold: Fold) -> bool:
        return calibration.is_nonnegative(self.panel.y[:, : fold.cutoff])


@dataclass(frozen=True, eq=False)
class Piece:
    trial: int
    model: str
    params: Params
    fold: Fold
    steps: int  # to have done at the end
    resumes_at: int = 0  # the steps in the checkpoint that comes with the piece
    seconds: float | None = None  # stop training after this long
    refit: bool = False  # deliver whatever has been trained by then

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
    trained: int = 0  # steps
    curve: list[tuple[int, float]] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    widening: tuple[float, ...] = ()
    forecast: np.ndarray | None = None
    weights: Arrays | None = None
    context: int = 0  # the history that those weights need
    checkpoint: Arrays | None = None


class DivergedError(Exception):
    pass


def perform(problem: Problem, piece: Piece, checkpoint: Arrays | None = None) -> Outcome:
    """Never raises: an error in a model fails its trial, not the worker."""
    started = time.perf_counter()
    try:
        with np.errstate(all="ignore"):
            return _perform(problem, piece, checkpoint, started)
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
    family = problem.family(piece.model).load()
    training = problem.panel.between(fold.first, fold.cutoff)
    trainer = family.trainer(training, piece.params, setup, checkpoint)
    deadline = np.inf if piece.seconds is None else started + piece.seconds
    done, curve = _train(trainer, piece.resumes_at, piece.steps, deadline)
    if done < piece.steps and not piece.refit:
        return Outcome("late", "out of time", seconds=time.perf_counter() - started)

    weights = trainer.weights()
    forecaster = family.forecaster(weights, piece.params, setup)
    scored: dict = {"weights": weights, "context": forecaster.context}
    if fold.count:
        truth = problem.truth(fold)
        series, rows = np.unique(truth.rows, return_inverse=True)
        visible = problem.panel.between(0, int(truth.origins.max())).only(series)
        forecast = forecaster.predict(visible, rows, truth.origins)
        finish = calibration.Finish(problem.is_nonnegative(fold))
        forecast = finish.apply(forecast[:, problem.gap :], setup.levels, setup.wants_mean)
        metrics = truth.scores(forecast)
        if not np.isfinite(list(metrics.values())).all():
            raise DivergedError("its forecasts are not finite")
        scored = {"metrics": metrics, "checkpoint": trainer.state() if piece.pauses else None}
        if not piece.pauses:
            widening = calibration.widening(truth, forecast, setup.metric)
            scored |= {"forecast": forecast, "widening": widening}
    seconds = time.perf_counter() - started
    return Outcome("ok", seconds=seconds, trained=done - piece.resumes_at, curve=curve, **scored)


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
