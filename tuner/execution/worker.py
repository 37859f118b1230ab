"""One piece of work: train a model on one fold for some steps, then score it."""

import importlib
import time
import traceback
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from tuner.evaluation.folds import Fold
from tuner.evaluation.layout import truth_of
from tuner.evaluation.metrics import Truth
from tuner.family import Family, FamilyModule, Forecaster, Params, Setup, Trainer
from tuner.forecast import calibration
from tuner.forecast.choosing import Scoring
from tuner.forecast.pipeline import ordered
from tuner.panel import Arrays, Panel
from tuner.store.events import Timing

CURVE_POINTS = 10
FIRST_STEPS = 10  # before the pace is known
FIRST_FORECASTS = 32  # likewise
COSTLY_FORECAST = 1e-3  # seconds; cheaper ones are made all at once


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

    def scoring(self, fold: Fold) -> Scoring:
        is_whole = calibration.is_whole(self.panel.y[:, : fold.cutoff])
        return Scoring(self.truth(fold), self.floor(fold), is_whole)

    def floor(self, fold: Fold) -> np.ndarray:
        return np.full(len(self.truth(fold).y), 0 if self.is_nonnegative(fold) else -np.inf)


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
    widening: tuple[float, ...] = ()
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
    family = _loaded(problem.family(piece.model))
    loading = time.perf_counter() - started

    training = problem.panel.between(fold.first, fold.cutoff)
    trainer = family.trainer(training, piece.params, setup, checkpoint)
    before = time.perf_counter()
    done, curve = _train(trainer, piece.resumes_at, piece.steps, deadline)
    stepping, forecasting = time.perf_counter() - before, 0.0
    if done < piece.steps and not piece.refit:
        raise _LateError

    weights = trainer.weights()
    forecaster = family.forecaster(weights, piece.params, setup)
    scored: dict = {"weights": weights, "context": forecaster.context}
    if fold.count:
        truth, before = problem.truth(fold), time.perf_counter()
        output = _forecast(forecaster, problem, piece, deadline)
        forecasting = time.perf_counter() - before
        forecast = ordered(output[:, problem.gap :], setup, problem.floor(fold))
        metrics = truth.scores(forecast)
        if not np.isfinite(list(metrics.values())).all():
            raise DivergedError("its forecasts are not finite")
        scored = {"metrics": metrics, "checkpoint": trainer.state() if piece.pauses else None}
        if not piece.pauses:
            widening = calibration.widening(truth, forecast, setup.metric)
            scored |= {"forecast": forecast, "widening": widening}
    return Outcome(
        "ok",
        seconds=time.perf_counter() - started,
        timing=Timing(loading=loading, steps=stepping, forecasts=forecasting),
        trained=done - piece.resumes_at,
        curve=curve,
        **scored,
    )


def _loaded(family: Family) -> FamilyModule:
    for module in (*family.traits.trains_with, *family.traits.preload):
        importlib.import_module(module)
    return family.load()


def _forecast(
    forecaster: Forecaster, problem: Problem, piece: Piece, deadline: float
) -> np.ndarray:
    """Costly forecasts are made in growing batches, and given up once they cannot end in time."""
    truth = problem.truth(piece.fold)
    series, rows = np.unique(truth.rows, return_inverse=True)
    visible = problem.panel.between(0, int(truth.origins.max())).only(series)
    if piece.refit or deadline == np.inf or piece.forecast_seconds < COSTLY_FORECAST:
        return forecaster.predict(visible, rows, truth.origins)
    parts, done, size = [], 0, FIRST_FORECASTS
    while done < len(rows):
        before, batch = time.perf_counter(), slice(done, done + size)
        parts.append(forecaster.predict(visible, rows[batch], truth.origins[batch]))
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
