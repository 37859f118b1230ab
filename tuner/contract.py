"""The contract that every model family must keep, as checks that you can run on your own.

python -m tuner.contract my_model.py
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tuner.data import Dataset
from tuner.driver.building import build_model
from tuner.errors import InputError
from tuner.evaluation.folds import Fold
from tuner.execution.worker import Piece, Problem, perform
from tuner.export.format import load, save
from tuner.family import BASELINES, BUILT_IN_MODELS, Family, Params, Setup, Trainer
from tuner.forecast.fitted import Fitted
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.forecast.repairs import repaired
from tuner.jobs.submit import prepare, resolve
from tuner.panel import Arrays, Panel

HORIZON, CUTOFF, STEPS = 6, 150, 60
FOLD = Fold(first=0, cutoff=CUTOFF, count=3, step=HORIZON)
TOLERANCE = 1e-4  # float32 sums depend a little on the size of the batch


def sample_table() -> pd.DataFrame:
    """Six daily series with two ids, every kind of covariate, gaps, and one that starts late."""
    rng, days = np.random.default_rng(0), np.arange(200)
    frames = []
    for number in range(6):
        offer, weather = rng.random(len(days)) < 0.2, rng.normal(size=len(days))
        y = 10 + 3 * number + 2 * np.sin(2 * np.pi * days / 7) + 3 * offer
        y += rng.normal(0, 0.5, len(days))
        y[(rng.random(len(days)) < 0.05) & (days % HORIZON != (CUTOFF - 1) % HORIZON)] = np.nan
        keys = {"from": "ab"[number % 2], "to": "xyz"[number // 2], "size": number % 3}
        dates = pd.date_range("2024-01-01", periods=len(days))
        frames.append(
            pd.DataFrame({**keys, "ds": dates, "y": y, "offer": offer, "weather": weather})
        )
    frames[-1] = frames[-1][60:]
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True)
class Subject:
    """A family with one configuration, and the data to try it on."""

    family: Family
    params: Params
    setup: Setup
    dataset: Dataset

    @classmethod
    def of(cls, reference: str, metric: str = "mase", **params: object) -> "Subject":
        """`reference` is what --models takes. Its first starting configuration is tried briefly."""
        options = {"id": ["from", "to"], "known": "offer", "past": "weather", "static": "size"}
        model = BUILT_IN_MODELS[0] if reference in BASELINES else reference
        spec = resolve(options | {"horizon": HORIZON, "models": [model], "metric": metric})
        dataset, plan = prepare(sample_table(), spec)
        if reference in BASELINES:
            return cls(Family(reference), {"kind": reference}, plan.setup, dataset)
        ((name, family),) = plan.families.items()
        start = plan.spaces[name].starts[0]
        short = {"steps": STEPS} if "steps" in start else {}
        return cls(family, start | short | params, plan.setup, dataset)

    @property
    def steps(self) -> int:
        return int(self.params.get("steps", 0))

    def trainer(self, panel: Panel, state: Arrays | None = None) -> Trainer:
        return self.family.load().trainer(panel.between(0, CUTOFF), self.params, self.setup, state)

    def fit(self, panel: Panel) -> Arrays:
        trainer = self.trainer(panel)
        if self.steps:
            trainer.advance(self.steps)
        return trainer.weights()

    @cached_property
    def weights(self) -> Arrays:
        return self.fit(self.dataset.panel)

    def predict(self, weights: Arrays, panel: Panel, origin: int = CUTOFF) -> np.ndarray:
        rows = np.arange(len(panel.y))
        forecaster = self.family.load().forecaster(weights, self.params, self.setup)
        return forecaster.predict(panel, rows, np.full(len(rows), origin))

    def shipped(self, training: Panel, history: Panel) -> np.ndarray:
        """From the end of `history`. `training` is the sample up to CUTOFF, perhaps with spikes."""
        mended = repaired(training, self.setup)
        weights = self.weights if mended is training else self.fit(mended)
        recipe = Recipe([Member(self.family, self.params, 1.0, 0)], Finish(), self.setup)
        rows = np.arange(len(history.y))
        return Fitted.of(recipe, [weights], training).forecast(
            history, rows, 0 * rows + history.length
        )


def forecasts_have_the_right_shape_and_are_finite(subject: Subject) -> None:
    forecast = subject.predict(subject.weights, subject.dataset.panel)
    np.testing.assert_equal(forecast.shape, (6, HORIZON, 1 + len(subject.setup.levels)))
    np.testing.assert_equal(np.isfinite(forecast).all(), True)


def quantiles_come_in_order(subject: Subject) -> None:
    """Small crossings are sorted out later, but that would hide columns in the wrong order."""
    quantiles = subject.predict(subject.weights, subject.dataset.panel)[..., 1:]
    crossing = np.maximum(-np.diff(quantiles), 0).sum()
    if crossing > TOLERANCE + 0.05 * np.ptp(quantiles, axis=-1).sum():
        raise AssertionError("a lower quantile lies above a higher one")


def nothing_after_an_origin_reaches_its_forecast(subject: Subject) -> None:
    panel = subject.dataset.panel
    for origin in (CUTOFF, CUTOFF + 2 * HORIZON):
        y, past, known = panel.y.copy(), panel.past.copy(), panel.known.copy()
        y[:, origin:], past[:, origin:], known[:, origin + HORIZON :] = -1e3, 1e3, 1e3
        changed = replace(panel, y=y, past=past, known=known)
        np.testing.assert_array_equal(
            subject.predict(subject.fit(changed), changed, origin),
            subject.predict(subject.weights, panel, origin),
        )


def pausing_changes_nothing(subject: Subject) -> None:
    """n + m steps equal n steps, save, restore, m steps. With no steps, it still restores."""
    panel, first = subject.dataset.panel, subject.steps // 3
    before = subject.trainer(panel)
    if first:
        before.advance(first)
    after = subject.trainer(panel, before.state())
    if subject.steps:
        after.advance(subject.steps - first)
    np.testing.assert_array_equal(
        subject.predict(after.weights(), panel), subject.predict(subject.weights, panel)
    )


def a_forecast_is_the_same_alone_in_a_batch_and_twice(subject: Subject) -> None:
    panel, origin = subject.dataset.panel, CUTOFF + HORIZON
    together = subject.predict(subject.weights, panel, origin)
    np.testing.assert_array_equal(subject.predict(subject.weights, panel, origin), together)
    for row in (0, 5):
        alone = subject.predict(subject.weights, panel.only(np.array([row])), origin)
        np.testing.assert_allclose(alone[0], together[row], TOLERANCE, TOLERANCE)


def new_short_and_constant_series_get_finite_forecasts(subject: Subject) -> None:
    panel = subject.dataset.panel.between(CUTOFF - 1, CUTOFF)
    new = replace(
        panel, series=np.full_like(panel.series, -1), groups=np.full_like(panel.groups, -1)
    )
    constant = replace(subject.dataset.panel, y=0 * subject.dataset.panel.y)
    for forecast in (
        subject.predict(subject.weights, new, 1),
        subject.predict(subject.fit(constant), constant),
    ):
        np.testing.assert_equal(np.isfinite(forecast).all(), True)


def a_spike_does_not_drive_the_forecast(subject: Subject) -> None:
    """As shipped, whether the spike came before the fit or after it."""
    clean = subject.dataset.panel.between(0, CUTOFF)
    y = clean.y.copy()
    y[0, -1], y[1, -4] = 1e3 * y[0, -1], -1e3 * y[1, -1]
    spiked, usual = replace(clean, y=y), subject.shipped(clean, clean)
    for training in (clean, spiked):
        np.testing.assert_allclose(subject.shipped(training, spiked)[..., 0], usual[..., 0], 0.3)


def an_effect_stops_growing_beyond_the_range_seen(subject: Subject) -> None:
    """As shipped. The known covariate was 0 or 1 in training."""
    panel = subject.dataset.panel.between(0, CUTOFF)

    def with_offer(size: float) -> np.ndarray:
        known = panel.known.copy()
        known[:, CUTOFF:] = size
        return subject.shipped(panel, replace(panel, known=known))

    np.testing.assert_array_equal(with_offer(50), with_offer(1))


def one_value_gives_no_false_certainty(subject: Subject) -> None:
    """As shipped."""
    panel = subject.dataset.panel.between(0, CUTOFF)
    new = replace(panel.between(CUTOFF - 1, CUTOFF), series=np.full_like(panel.series, -1))
    widths = np.ptp(subject.shipped(panel, new)[..., 1:], axis=-1)
    np.testing.assert_array_less(0.1 * new.y + 0 * widths, widths)


def the_export_gives_what_was_scored(subject: Subject) -> None:
    dataset, family = subject.dataset, subject.family
    problem = Problem(dataset.panel, subject.setup, 0, {family.name: family})
    scored = perform(problem, Piece(0, family.name, subject.params, FOLD, subject.steps))
    if scored.forecast is None:
        raise AssertionError(f"{scored.reason}\n{scored.details}")
    history = replace(dataset, panel=dataset.panel.between(0, CUTOFF))
    fit = perform(
        problem, Piece(0, family.name, subject.params, replace(FOLD, count=0), subject.steps)
    )
    recipe = Recipe([Member(family, subject.params, 1.0, 0)], Finish(), subject.setup)
    model = build_model(history, recipe, [fit], {})
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder))
        values = load(folder, trust_code=True).predict().loc[:, "forecast":].to_numpy()
    first = scored.forecast[problem.truth(FOLD).origins == CUTOFF]
    np.testing.assert_allclose(values, first.reshape(values.shape), TOLERANCE, TOLERANCE)


CHECKS: tuple[Callable[[Subject], None], ...] = (
    forecasts_have_the_right_shape_and_are_finite,
    quantiles_come_in_order,
    nothing_after_an_origin_reaches_its_forecast,
    pausing_changes_nothing,
    a_forecast_is_the_same_alone_in_a_batch_and_twice,
    new_short_and_constant_series_get_finite_forecasts,
    a_spike_does_not_drive_the_forecast,
    an_effect_stops_growing_beyond_the_range_seen,
    one_value_gives_no_false_certainty,
    the_export_gives_what_was_scored,
)


def main(reference: str) -> int:
    """Print each check's outcome, and return how many failed."""
    subject, failures = Subject.of(reference), 0
    for check in CHECKS:
        name = check.__name__.replace("_", " ")
        try:
            check(subject)
            print(f"ok      {name}")
        except Exception as error:
            failures += 1
            print(f"FAILED  {name}: {type(error).__name__}: {str(error).strip()[:400]}")
    return failures


if __name__ == "__main__":
    try:
        sys.exit(min(main(sys.argv[1]), 1) if len(sys.argv) == 2 else __doc__)
    except InputError as problem:
        sys.exit(f"error: {problem}")
