"""Cheap forecasters that every job scores, and that its ensemble may use.

Each maps a window of history to a point forecast. Its quantiles are those of its own in-sample
errors, measured in units of the window's variation, so a new series needs no fitted state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Params, Setup, Stepless, Traits
from tuner.models.baselines import ridge, rules, yearly
from tuner.models.baselines.windows import Windows
from tuner.models.history import OriginSampler, fill_targets, gather
from tuner.panel import Arrays, Panel

TRAITS = Traits(runs_on="cpu", trust=0.015)

SAMPLE_CELLS = 3_000_000  # values in all the training windows together
MOST_WINDOWS = {"local_trend": 3000, "yearly": 600}  # these are slow, and have little to learn
FEWEST_WINDOWS = 20
LEAST_YEARS = 1.25


POINTS: dict[str, Callable[[Windows, Arrays], np.ndarray]] = {
    "naive": rules.naive,
    "seasonal_naive": rules.seasonal_naive,
    "seasonal_median": rules.seasonal_median,
    "smoothing": rules.smoothing,
    "ridge": ridge.forecast,
    "local_trend": rules.damped_trend,
    "recent_average": rules.recent_average,
    "last_week": rules.last_week,
    "last_year": rules.last_year,
    "yearly": yearly.forecast,
}
# Candidates for each number in a baseline's setting, tried one number at a time.
SETTINGS: dict[str, list[tuple[float, ...]]] = {
    "seasonal_median": [(8, 3, 5, 12, 24)],
    "smoothing": [(0.2, 0.005, 0.02, 0.06, 0.12, 0.35, 0.6, 1), (0.2, 0.02, 0.5, 0.9), (0, 0.5, 1)],
    "local_trend": [(0, 1), (0.85, 0.95, 0.6, 0.3), (0.5, 0, 1), (0.9, 0.7, 0.97)],
    "yearly": [(0.8, 0, 0.3, 0.6, 1), (2, 0, 1, 4), (0.85, 0.3, 0.97)],
}


def suited(setup: Setup, length: int) -> list[str]:
    """The baselines that differ from one another on data of this length."""
    has_a_year = 1 < setup.year < length
    applies = {
        "last_week": setup.week not in (0, setup.season) and setup.week < length,
        "last_year": has_a_year and setup.year != setup.season,
        "yearly": has_a_year and setup.year >= yearly.MOST_WEEKS,
    }
    return [name for name in POINTS if applies.get(name, True)]


def _memory(kind: str, setup: Setup) -> int:
    """Steps that a baseline reads beyond its window."""
    spans = {"recent_average": 4 * setup.week + setup.season, "last_week": setup.week}
    return (spans | {"last_year": setup.year, "yearly": yearly.memory(setup)}).get(kind, 0)


def _fit_setting(kind: str, windows: Windows, target: np.ndarray) -> Arrays:
    @cache
    def loss(setting: tuple[float, ...]) -> float:
        point = POINTS[kind](windows, {"setting": np.array(setting)})
        error = np.abs(windows.scaled(target - point))
        return float(observed_mean(error**2 if windows.setup.wants_mean else error))

    best = tuple(candidates[0] for candidates in SETTINGS[kind])
    for position, candidates in enumerate(SETTINGS[kind]):
        best = min(((*best[:position], v, *best[position + 1 :]) for v in candidates), key=loss)
    return {"setting": np.array(best)}


def _context(setup: Setup, length: int) -> int:
    """Whole seasons: 14 or more where the data allow, and never fewer than two."""
    wanted = min(max(14 * setup.season, 4 * setup.horizon, 32), length * 2 // 3, 4096)
    return max(wanted // setup.season, 2) * setup.season


def _fit(panel: Panel, kind: str, setup: Setup) -> Arrays:
    context = _context(setup, panel.length)
    cells = SAMPLE_CELLS if kind == "ridge" else SAMPLE_CELLS // 8
    size = min(max(cells // (context + setup.horizon), 200), 4 * panel.y.size)
    size = min(size, MOST_WINDOWS.get(kind, size))
    rows, origins = OriginSampler.of(panel, context).draw(np.random.default_rng(0), size, 1)
    # What reads last year is judged where there was one, if that spans enough of this year.
    has_a_year = origins >= setup.year * (kind in ("last_year", "yearly"))
    is_testable = has_a_year.sum() >= FEWEST_WINDOWS and (
        has_a_year.all() or panel.length >= LEAST_YEARS * setup.year
    )
    if is_testable:
        rows, origins = rows[has_a_year], origins[has_a_year]
    windows = Windows(panel, rows, origins, context, setup)
    target = gather(panel.y, rows, origins, 0, setup.horizon)
    target[origins[:, None] + np.arange(setup.horizon) >= panel.length] = np.nan

    weights = {"context": np.array(context)}
    if kind == "ridge":
        weights |= ridge.fit(windows, target)
    elif kind in SETTINGS:
        usual = {"setting": np.array([candidates[0] for candidates in SETTINGS[kind]])}
        is_guess = kind == "yearly" and not is_testable
        weights |= usual if is_guess else _fit_setting(kind, windows, target)
    errors = windows.scaled(target - POINTS[kind](windows, weights))[:2000]
    # A step with no error to measure takes the errors of the step before it.
    errors = np.where(np.isnan(errors).all(axis=0), fill_targets(errors), errors)
    spread = np.nanquantile(errors, (0.5, *setup.levels), axis=0).T
    return weights | {"spread": spread - spread[:, :1]}


@dataclass(frozen=True)
class BaselineForecaster:
    weights: Arrays
    kind: str
    setup: Setup

    @property
    def context(self) -> int:
        return max(int(self.weights["context"]), _memory(self.kind, self.setup))

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        windows = Windows(panel, rows, origins, int(self.weights["context"]), self.setup)
        point = POINTS[self.kind](windows, self.weights)
        return point[..., None] + windows.unit[..., None] * self.weights["spread"]


def trainer(panel: Panel, params: Params, setup: Setup, state: Arrays | None = None) -> Stepless:
    return Stepless(lambda: _fit(panel, params["kind"], setup))


def forecaster(weights: Arrays, params: Params, setup: Setup) -> BaselineForecaster:
    return BaselineForecaster(weights, params["kind"], setup)
